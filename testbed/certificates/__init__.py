"""This package builds the certificate chains that a profile asks for: generated test chains, or chains from a
user's files.
"""
