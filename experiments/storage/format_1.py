"""Migrates results and JSON baselines of format 1 to the current format, as they are read.

Format 1 has no `cell_id` and no checksums. It holds whole commands and paths, host names, and in some errors
the names in a certificate. This module removes all of those.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any, cast

import pyarrow as pa

from ..cells.cell_ids import cell_id
from ..cells.variants import format_variant, parse_variant, variant_with_public_names
from ..values.axes import COMMAND_AND_PATH_AXES
from .columns import IDENTITY_COLUMNS

# Every stored sample has these columns. The list never grows, because a column that was added later may be
# missing.
FORMAT_1_COLUMNS = frozenset(
    """
    profile variant link group signature chain_bytes issuers chain_file key_file handshake fallback_group
    client_signature client_chain_bytes certificate_compression stack x25519 endpoint server_command
    rtt_ms jitter_ms jitter_distribution bandwidth_bps uplink_bps loss loss_burst queue mtu
    congestion_control initcwnd client_initcwnd client_initrwnd payload_bytes sample batch redone outcome
    connect_ms handshake_ms ttfb_ms ttlb_ms handshake_bytes_up handshake_bytes_down handshake_segments_up
    handshake_segments_down handshake_round_trips retransmits queue_drops client_cpu_ms server_cpu_ms
    client_handshake_cpu_ms server_handshake_cpu_ms yardstick_ms distortion_ms x25519_backend error host
    capture
    """.split()  # noqa: SIM905
)

_IDENTITY_COLUMNS = [name for name in IDENTITY_COLUMNS if name in FORMAT_1_COLUMNS]
# The `link` column holds a link's name. For an unnamed link it holds a description, which begins with the RTT
# and includes the bandwidth.
_UNNAMED_LINK = re.compile(r"[\d.]+m?s (.* )?[\d.]+[kMG]?bit( .*)?")
_COMMAND_OR_PATH_AXIS_BY_KEY = {axis.key: axis for axis in COMMAND_AND_PATH_AXES}


def migrated_manifest(manifest: Mapping[str, Any], parts: Sequence[str]) -> dict[str, Any]:
    """Migrates a manifest, except for its hosts, which the caller makes anonymous just as it does
    new ones.
    """
    chains = [
        item | {"variant": {a.key: a.format(value) for a, value in parse_variant(item["variant"]).items()}}
        for item in manifest["chains"]
    ]
    return {
        **manifest,
        "sweep": _with_public_names("", manifest["sweep"]),
        "earlier_sweeps": _with_public_names("", manifest["earlier_sweeps"]),
        "chains": chains,
        "format_1_parts": list(parts),
    }


def _with_public_names(key: str, value: Any) -> Any:  # noqa: ANN401
    """Replaces commands and paths by their public names, in profiles, grids, and the conditions of figures
    and budgets.
    """
    if isinstance(value, dict):
        return {name: _with_public_names(name, item) for name, item in cast(dict[str, Any], value).items()}
    if isinstance(value, list):
        return [_with_public_names(key, item) for item in cast(list[Any], value)]
    if axis := _COMMAND_OR_PATH_AXIS_BY_KEY.get(key):
        return axis.format(axis.parse(value))
    return variant_with_public_names(value) if key == "variant" else value


def migrated_part(table: pa.Table, link_names: Collection[str], label_of: Callable[[str], str]) -> pa.Table:
    """Adds `cell_id` to a part's samples, replaces host names by labels, and removes certificate names from
    errors.
    """
    identities = zip(*(table[name].to_pylist() for name in _IDENTITY_COLUMNS), strict=True)
    changed = {
        "cell_id": [_cell_id_of(identity, identity[2] in link_names) for identity in identities],
        "host": [name and label_of(name) for name in table["host"].to_pylist()],
        "error": [
            text and re.sub(r"(?<=not valid for name).*", "", text) for text in table["error"].to_pylist()
        ],
    }
    table = table.drop_columns([name for name in changed if name in table.column_names])
    for name, values in changed.items():
        table = table.append_column(name, pa.array(values, pa.string()))
    return table


def migrated_row(row: Mapping[str, Any]) -> dict[str, Any]:
    """Migrates one row of a summary that was saved as JSON."""
    is_named = not _UNNAMED_LINK.fullmatch(row["link"])
    return {
        **row,
        **{key: _with_public_names(key, row[key]) for key in _COMMAND_OR_PATH_AXIS_BY_KEY},
        "variant": format_variant(parse_variant(row["variant"])),
        "cell_id": _cell_id_of(tuple(row[name] for name in _IDENTITY_COLUMNS), is_named),
    }


@lru_cache(maxsize=4096)
def _cell_id_of(identity: tuple[Any, ...], is_link_named: bool) -> str:
    row = dict(zip(_IDENTITY_COLUMNS, identity, strict=True))
    variant = {axis.column: axis.to_column(value) for axis, value in parse_variant(row["variant"]).items()}
    return cell_id(row["profile"], row["link"] if is_link_named else "", row, variant)
