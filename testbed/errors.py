"""The ways in which the testbed can fail. A connection that fails is a result instead."""

import errno

RESOURCE_ERRNOS = (
    errno.ENOSPC,
    errno.EDQUOT,
    errno.EMFILE,
    errno.ENFILE,
    errno.ENOMEM,
    errno.ENOBUFS,
    errno.EAGAIN,
)
"""An OSError with one of these is the host's, and no fault of ours."""


class HostError(Exception):
    """This host cannot do what was asked. The message gives the remedy."""


class InstrumentError(Exception):
    """A part of the testbed died or misbehaved, so no further sample could be trusted."""


class ServerError(Exception):
    """A user's server died, or never listened. The message has its output."""


class ProfileError(Exception):
    """A profile asks for what cannot be, under the key that this names."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key
