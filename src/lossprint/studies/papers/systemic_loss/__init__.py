"""On a path that loses packets without congestion, are parallel streams effective, fair and efficient?"""
