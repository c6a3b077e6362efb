"""Defines the ways in which the testbed can fail. A connection that fails is not an error, but a sample with
that outcome.
"""

from errno import EAGAIN, EDQUOT, EMFILE, ENFILE, ENOBUFS, ENOMEM, ENOSPC

# An OSError with one of these numbers means that the host ran out of a resource, and is not a bug in pqttlb.
RESOURCE_ERRNOS = (ENOSPC, EDQUOT, EMFILE, ENFILE, ENOMEM, ENOBUFS, EAGAIN)


class HostError(Exception):
    """This host cannot do what was asked. The message gives the remedy."""


class InstrumentError(Exception):
    """A process of the testbed died or misbehaved, so no further sample could be trusted."""


class ProgramError(Exception):
    """A user's server died or never listened, or their client could not connect at all. The message includes
    the end of its output.
    """


class ProfileError(Exception):
    """A profile asks for something impossible. `key` names the profile's key that is at fault."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key
