"""Counts a connection's round trips from its packets, so that a test need not bound a measured time."""

from pqttlb.experiments.storage.results import read_results
from pqttlb.testbed.traces import Packet


def round_trips_to_last_byte(folder):
    """Returns, for each cell of a run, the fewest round trips that a traced sample took to its last byte."""
    results = read_results(folder)
    positions = range(len(results.measured))
    return [
        min(map(_count_round_trips, results.traces_of(positions[results.rows[cell]]).values()))
        for cell in results.sweep.cells
    ]


def _count_round_trips(trace):
    """Follows the longest chain of packets in which each was sent after the one before had arrived."""
    crossings = {}
    for packet in (Packet(*fields) for fields in trace.packets):
        received = (
            count
            for earlier, count in crossings.items()
            if earlier.is_up != packet.is_up and earlier.arrived_ns and earlier.arrived_ns <= packet.sent_ns
        )
        crossings[packet] = 1 + max(received, default=0)
    return max(count for packet, count in crossings.items() if packet.data_bytes and not packet.is_up) // 2
