//! Finds lost segments in a stream of TCP segments.
