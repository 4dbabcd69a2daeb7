"""Emulated networks that carry real TCP and log every drop: their description here, and what runs one below."""
