"""How do TCP flows share a packet-switched ring under four ways of queueing?"""
