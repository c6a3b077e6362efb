"""One quantity of a link, as another program measured it."""

from dataclasses import dataclass

# So many standard errors are passed by chance once in a thousand times.
SIGMAS = 3.3


@dataclass(frozen=True)
class Reading:
    name: str
    expected: float
    measured: float
    allowed: float

    @property
    def passes(self) -> bool:
        return abs(self.measured - self.expected) <= self.allowed
