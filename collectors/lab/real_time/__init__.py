"""A lab on this machine's kernel: network namespaces around a link in user space. Start at `network`."""
