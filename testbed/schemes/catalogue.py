"""Reads `catalogue.toml`, which lists published schemes with their sizes, times and sources."""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from .scheme import Scheme


@dataclass(frozen=True)
class CatalogueEntry:
    """A published scheme, with the times of the catalogue's own processor."""

    scheme: Scheme
    aliases: tuple[str, ...]
    level: int
    status: str
    source: str
    liboqs_id: str | None


@dataclass(frozen=True)
class Catalogue:
    """All published schemes, and what is needed to scale their times to another processor."""

    entries: dict[str, CatalogueEntry]
    processor: str
    reference_ns: float
    """That processor's time to verify with ML-DSA-44."""


@cache
def read_catalogue() -> Catalogue:
    content = tomllib.loads(files(__package__ or "").joinpath("catalogue.toml").read_text())
    entries = {
        row["name"]: CatalogueEntry(
            Scheme(
                row["name"], row["bytes"][0], row["bytes"][1], tuple(round(1000 * us) for us in row["us"])
            ),
            (row["alias"],) if "alias" in row else (),
            row["level"],
            family["status"],
            content["sources"][family["source"]],
            row.get("liboqs"),
        )
        for family in content["family"]
        for row in family["schemes"]
    }
    return Catalogue(entries, content["processor"], 1000 * content["reference_us"])
