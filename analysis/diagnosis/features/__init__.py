"""Measurements of a path that several causes need. They judge nothing."""
