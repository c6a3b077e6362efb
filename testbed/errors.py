"""The two ways in which the testbed itself can fail. A connection that fails is a result instead."""


class HostError(Exception):
    """This host cannot do what was asked. The message gives the remedy."""


class InstrumentError(Exception):
    """A part of the testbed died or misbehaved, so no further sample could be trusted."""
