"""This package reads TLS, TCP and QUIC from the bytes of a connection, which is all that a user's program
shows.
"""
