"""How much of a link do N identical TCP flows use, and does it matter which of them a full queue hits?"""
