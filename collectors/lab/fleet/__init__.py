"""A lab whose hosts run sshd, so that campaigns can be tried on one machine."""
