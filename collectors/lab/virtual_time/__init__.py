"""The lab in virtual time: Linux itself, as a process whose clock jumps to the next timer."""
