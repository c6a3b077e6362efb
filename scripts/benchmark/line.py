from dataclasses import dataclass


@dataclass(frozen=True)
class Line:
    text: str
    met: bool | None = None
    """None for a figure that has no target."""

    def __str__(self) -> str:
        return {None: "      ", True: "met   ", False: "MISSED"}[self.met] + " " + self.text
