"""Refuses a cell that asks of its transport, of a user's program or of liboqs what that cannot do."""

from collections.abc import Iterator
from typing import Any

from ...testbed.transports import quic
from ..cells.cell import Cell
from ..errors import InputError
from ..sweeps.sweep import Sweep
from ..values import axes
from .from_cells import MAX_TRACED_PAYLOAD_BYTES, schemes_of


def check_cells_are_possible(sweep: Sweep) -> None:
    for cell in sweep.sampled_cells:
        faults = _quic_faults(cell) if cell.is_quic else _tcp_faults(cell)
        for axis, fault in (
            *faults,
            *_workload_faults(cell),
            *_users_client_faults(sweep, cell),
            *_computing_faults(sweep, cell),
        ):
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


def _workload_faults(cell: Cell) -> Iterator[tuple[axes.Axis[Any], str]]:
    remedy = "leave one of the two out, in a [[grid]] if need be"
    if cell[axes.CLIENT_COMMAND] and (cell.page or cell[axes.REQUESTS] > 1):
        yield axes.PAGE if cell.page else axes.REQUESTS, f"a client_command fetches one URL: {remedy}"
    if cell[axes.SERVER_COMMAND] and cell.page:
        yield axes.PAGE, f"a page needs a port for each connection, which a server_command lacks: {remedy}"


def _users_client_faults(sweep: Sweep, cell: Cell) -> Iterator[tuple[axes.Axis[Any], str]]:
    if not cell[axes.CLIENT_COMMAND]:
        return
    own: list[axes.Axis[Any]] = [axes.HANDSHAKE, axes.FALLBACK_GROUP, axes.CLIENT_HELLO]
    own += [axes.CLIENT_INITCWND] * (cell.is_quic)
    for axis in own:
        if cell[axis] != axes.AXIS_DEFAULTS[axis]:
            yield axis, f"a client_command decides that itself: leave {axis.key} out of its cells"
    if cell[axes.ADDRESS_VALIDATION] == "token":
        yield axes.ADDRESS_VALIDATION, "a client_command starts anew for each sample, and so has no token"
    if cell[axes.PAYLOAD] > MAX_TRACED_PAYLOAD_BYTES:
        most = axes.PAYLOAD.format(MAX_TRACED_PAYLOAD_BYTES)
        yield axes.PAYLOAD, f"a client_command is timed from a capture, which takes payloads of up to {most}"
    if sweep.placement == "sender":
        yield (
            axes.CLIENT_COMMAND,
            'it is timed from its packets, which placement "sender" hides: use "router"',
        )


def _computing_faults(sweep: Sweep, cell: Cell) -> Iterator[tuple[axes.Axis[Any], str]]:
    private = [*cell.scheme_names, *[cell[axes.GROUP]] * ("+" in cell[axes.GROUP])]
    for command, slowdown in zip(axes.COMMAND_AXES, axes.SLOWDOWNS, strict=True):
        if cell[command] and cell[slowdown] > 1:
            yield (
                slowdown,
                f"it cannot slow a {command.key}: leave one of the two out, in a [[grid]] if need be",
            )
        if cell[command] and private:
            yield (
                command,
                f"only the built-in ends know the code point of {private[0]}: leave one of the two out",
            )
    for scheme in schemes_of(sweep, cell) if cell[axes.SCHEMES] == axes.LIBOQS else ():
        if not scheme.liboqs_id:
            yield axes.SCHEMES, f"liboqs has no {scheme.name}: have it emulated, or see `pqttlb schemes`"
