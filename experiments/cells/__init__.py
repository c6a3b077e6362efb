"""This package defines the cell, which is one combination of a sweep's values, and selects cells for
`--where`.
"""
