"""This package reads and writes the sweep file, applies flags to it, and expands it to cells."""
