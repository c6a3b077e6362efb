"""Namespaces, lanes, the link and the endpoint processes. Knows nothing of sweeps or statistics.

Nothing here is public, and importing it needs no privilege and starts nothing.
"""

__all__: list[str] = []
