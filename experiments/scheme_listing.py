"""Implements `pqttlb schemes`: the catalogue's schemes, with their times on this host."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from ..testbed.hosts.host import cpu_model
from ..testbed.peers.scheme_times import measured_in_liboqs, scaled_to_host
from ..testbed.schemes.catalogue import CatalogueEntry, read_catalogue
from ..testbed.schemes.liboqs import VERSION
from .errors import InputError
from .sweeps.schemes import catalogue_entry
from .values.quantities import quote_input


def list_schemes(names: Sequence[str], *, in_liboqs: bool) -> pd.DataFrame:
    """Returns a row for each named scheme, or for all. With `in_liboqs`, liboqs's code is measured."""
    catalogue = read_catalogue()
    if in_liboqs and not names:
        raise InputError("--liboqs builds each scheme's code, so name those to time, as in FN-DSA-512")
    entries = [_named_entry(name, in_liboqs) for name in names] or list(catalogue.entries.values())
    if in_liboqs:
        schemes = measured_in_liboqs([replace(entry.scheme, liboqs_id=entry.liboqs_id) for entry in entries])
    else:
        schemes = [scaled_to_host(entry.scheme) for entry in entries]
    by_name = {scheme.name: scheme for scheme in schemes}
    rows = [
        {
            "name": name,
            "kind": "KEM" if scheme.is_kem else "signature",
            "level": entry.level,
            "status": entry.status,
        }
        | {"in_liboqs": bool(entry.liboqs_id), "public_key_bytes": scheme.public_key_bytes}
        | {
            "source": f"liboqs {VERSION}" if in_liboqs else entry.source,
            "processor": cpu_model() if in_liboqs else catalogue.processor,
        }
        | {f"{scheme.output_name}_bytes": scheme.output_bytes}
        | {
            f"{operation}_ms": ns / 1e6
            for operation, ns in zip(scheme.operations, scheme.times_ns, strict=True)
        }
        for name, scheme in by_name.items()
        for entry in [catalogue.entries[name]]
    ]
    frame = pd.DataFrame(rows)
    return frame.astype({name: "Int64" for name in frame.columns if name.endswith("_bytes")})


def _named_entry(name: str, needs_liboqs: bool) -> CatalogueEntry:
    if (entry := catalogue_entry(name)) is None:
        raise InputError(
            f"the catalogue has no {quote_input(name)}: `pqttlb schemes` lists what it has, and "
            "`pqttlb bench` "
            "times the TLS libraries' own algorithms"
        )
    if needs_liboqs and not entry.liboqs_id:
        raise InputError(f"liboqs has no {entry.scheme.name}: `pqttlb schemes` marks those that it has")
    return entry
