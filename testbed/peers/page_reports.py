"""Turns the reports on a page's connections into the measurement of the whole page load."""

from collections.abc import Sequence
from dataclasses import replace

from ..measurement import Measurement
from ..page_load import LoadedConnection, LoadedRequest, PageLoad, PagePhase
from ..workloads import Page
from .reports import ConnectionUsage, PageReport


def measurement_of_page(
    first: Measurement,
    page: Page,
    report: PageReport,
    at_server: Sequence[ConnectionUsage],
    link_distortion_ns: int,
) -> Measurement:
    """Extends the first connection's measurement to the page. What concerns a handshake stays as it is."""
    ends = [(connection.usage, at_server[connection.index]) for connection in report.connections]
    positions = {connection.index: position for position, connection in enumerate(report.connections)}
    load = PageLoad(
        [
            LoadedConnection(
                page.connection_origins[connection.index],
                connection.opened_for,
                connection.start_ns,
                connection.progress.connect_ns,
                connection.progress.handshake_ns,
                connection.progress.handshake_bytes_up,
                connection.progress.handshake_bytes_down,
                retransmits=sum(end.retransmits for end in both),
            )
            for connection, both in zip(report.connections, ends, strict=True)
        ],
        [
            LoadedRequest(
                None if r.connection is None else positions[r.connection],
                r.sent_ns,
                r.first_byte_ns,
                r.last_byte_ns,
            )
            for r in report.requests
        ],
    )
    distortion_ns = first.distortion_ns
    if first.ttlb_ns and distortion_ns is not None:
        distortion_ns = link_distortion_ns + _waits_on_critical_path_ns(page, load, ends)
    return replace(
        first,
        connections=len(ends),
        retransmits=sum(connection.retransmits for connection in load.connections),
        client_cpu_ns=sum(client.cpu_ns for client, _ in ends),
        server_cpu_ns=sum(server.cpu_ns for _, server in ends),
        slept_ns=sum(end.slept_ns for both in ends for end in both),
        distortion_ns=distortion_ns,
        page_load=load,
    )


def _waits_on_critical_path_ns(page: Page, load: PageLoad, ends: Sequence[Sequence[ConnectionUsage]]) -> int:
    """Adds up how late the connections on the critical path began, and how long they waited for a CPU."""
    path = load.critical_path(page)
    opened = (load.connections[span.connection] for span in path if span.phase is PagePhase.HANDSHAKE)
    late_ns = sum(max(0, c.start_ns - load.end_ns(page.requests[c.opened_for].waits_for)) for c in opened)
    waits = (end.distortion for index in {span.connection for span in path} for end in ends[index])
    return late_ns + sum(distortion.ttlb_ns for distortion in waits if distortion)
