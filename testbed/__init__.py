"""This package builds the network namespaces and lanes, shapes the link, and runs the TLS client and server
for one sample.

It knows nothing of sweeps or statistics. Nothing in it is public, and importing it needs no privilege and
starts nothing.
"""

__all__: list[str] = []
