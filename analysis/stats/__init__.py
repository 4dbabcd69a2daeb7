"""Laws, intervals and tests. Nothing here knows of networks.

statsmodels and `scipy.stats` are imported where they are called. They take half a second to load, and commands that
only read a model import this package for its laws.
"""
