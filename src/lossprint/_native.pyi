"""The Rust core."""

__version__: str
