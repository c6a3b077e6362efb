"""Certificate chains, minted by the endpoint. Their keys live in memory and in pipes, never in a file."""

import json
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from .errors import InstrumentError
from .trial import Tls

HOST_NAME = "pqttlb.test"
# s2n-tls takes handshake messages of up to 64 KiB, and framing two certificates takes 14 bytes.
LARGEST_CHAIN_BYTES = 65_522


@dataclass(frozen=True)
class Chain:
    chain_bytes: int
    chain_pem: str = field(repr=False)
    key_pem: str = field(repr=False)
    root_pem: str = field(repr=False)


class ChainTooSmallError(Exception):
    def __init__(self, tls: Tls, smallest_bytes: int) -> None:
        super().__init__(f"the smallest {tls.signature} chain has {smallest_bytes} bytes")
        self.tls = tls
        self.smallest_bytes = smallest_bytes


def mint(endpoint: Path, wanted: Iterable[Tls]) -> dict[Tls, Chain]:
    distinct = list(dict.fromkeys(wanted))
    requests = "".join(
        json.dumps({"signature": tls.signature, "host": HOST_NAME, "chain_bytes": tls.chain_bytes}) + "\n"
        for tls in distinct
    )
    minted = subprocess.run([endpoint, "mint"], input=requests, capture_output=True, text=True)
    if minted.returncode != 0:
        raise InstrumentError(f"could not mint the chains: {minted.stderr.strip()}")
    chains: dict[Tls, Chain] = {}
    for tls, reply in zip(distinct, map(json.loads, minted.stdout.splitlines()), strict=True):
        if "smallest_bytes" in reply:
            raise ChainTooSmallError(tls, reply["smallest_bytes"])
        chains[tls] = Chain(**reply)
    return chains
