"""Losses that users recorded themselves: tables of times, 0/1 series and ping logs. Start at `read`."""
