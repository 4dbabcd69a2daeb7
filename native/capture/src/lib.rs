//! Reads captures and decodes the TCP segments in them.
