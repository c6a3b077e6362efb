"""This package translates cells to what the testbed takes: trials, certificate chains, timeouts
and programs.
"""
