"""This package declares the keys of a sweep, and parses their values as people type them."""
