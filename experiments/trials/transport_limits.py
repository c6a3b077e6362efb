"""Refuses a cell that asks of its transport what that cannot do."""

from collections.abc import Iterator
from typing import Any

from ...testbed.transports import quic
from ..cells.cell import Cell
from ..errors import InputError
from ..sweeps.sweep import Sweep
from ..values import axes


def check_transports_support_cells(sweep: Sweep) -> None:
    for cell in sweep.cells:
        faults = _quic_faults(cell) if cell[axes.TRANSPORT] == quic.QuicSettings.name else _tcp_faults(cell)
        for axis, fault in faults:
            raise InputError(f"{sweep.where_value_was_set(cell, axis)}: {fault}")


def _tcp_faults(cell: Cell) -> Iterator[tuple[axes.Axis[Any], str]]:
    if cell[axes.HANDSHAKE] == "0-rtt":
        yield (
            axes.HANDSHAKE,
            '0-rtt is measured only over QUIC: set transport = "quic", in a [[grid]] if need be',
        )


def _quic_faults(cell: Cell) -> Iterator[tuple[axes.Axis[Any], str]]:
    if cell[axes.HANDSHAKE] == "0-rtt" and not cell[axes.PAYLOAD]:
        yield (
            axes.HANDSHAKE,
            '0-rtt needs a request to send early, and payload 0 has none: set payload = "1B" or more',
        )
    if cell[axes.MTU] < (least := quic.DATAGRAM_BYTES + quic.IP_AND_UDP_HEADER_BYTES):
        yield (
            axes.MTU,
            f"QUIC needs a path that carries datagrams of {quic.DATAGRAM_BYTES:,} bytes: use {least} or more",
        )
    if (name := cell[axes.CONGESTION_CONTROL]) not in quic.CONGESTION_CONTROLS:
        yield (
            axes.CONGESTION_CONTROL,
            f"{name} is not measured over QUIC: use {' or '.join(quic.CONGESTION_CONTROLS)}",
        )
    for axis in (axes.INITCWND, axes.CLIENT_INITCWND):
        if cell[axis] < quic.MIN_INITCWND:
            yield axis, f"QUIC's window is never below {quic.MIN_INITCWND} datagrams: use that or more"
    if cell[axes.SERVER_COMMAND] and cell[axes.INITCWND] != axes.INITCWND.default:
        yield (
            axes.INITCWND,
            "a server_command sets its own window over QUIC: leave initcwnd out, and set it in the server",
        )
