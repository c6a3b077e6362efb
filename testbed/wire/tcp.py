"""Finds the stages of a TLS connection over TCP from the sizes of its records, which needs no secret."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from ..chains import Chain, Chains
from .connection import ByteStream, Frame, ObservedConnection
from .key_schedule import TAG_BYTES, finished_bytes
from .transcript import ENCRYPTED_RECORD, RECORD_HEADER_BYTES, Transcript, split_records

_ALERT_BYTES, _MAX_RECORD_BYTES = 2, 2**14
# None of the frames by which HTTP/2 manages a connection after its start is larger than this.
_MAX_CONTROL_BYTES = 32
# A body that is larger than this cannot be mistaken for the tickets that a server sends before it.
_MAX_TICKETS_BYTES = 4096


class _Record(NamedTuple):
    """An encrypted record, with the time at which it had wholly left the client, or reached it in order."""

    end: int
    plaintext_bytes: int
    unix_ns: int


def observe_tcp(
    frames: Sequence[Frame], chains: Chains, payload_bytes: int, secrets: str
) -> ObservedConnection:
    up, down = (_reassemble([frame for frame in frames if frame.is_up == is_up]) for is_up in (True, False))
    seen = ObservedConnection(Transcript(bytes(up.data), bytes(down.data), secrets))
    seen.connect_unix_ns = next((f.unix_ns for f in frames if f.is_syn and not f.is_up), None)
    hello, sent, received = seen.transcript.server_hello, _encrypted_records(up), _encrypted_records(down)
    if not (hello and hello.is_tls_1_3 and sent):
        return seen
    finished = finished_bytes(hello.suite)
    own_flight = _client_flight(sent, chains.client, finished)
    server_flight = _server_flight(
        [record for record in received if record.unix_ns <= sent[0].unix_ns], finished
    )
    if not (own_flight and server_flight):
        return seen
    transcript = replace(
        seen.transcript,
        up=bytes(up.data[: own_flight[-1].end]),
        down=bytes(down.data[: server_flight[-1].end]),
    )
    response = _response(received[len(server_flight) :], sent[len(own_flight) :], payload_bytes)
    return replace(
        seen,
        transcript=transcript,
        handshake_unix_ns=own_flight[-1].unix_ns,
        first_byte_unix_ns=response[0].unix_ns if response else None,
        last_byte_unix_ns=response[-1].unix_ns if response else None,
        hello_bytes=next(
            (RECORD_HEADER_BYTES + hello.size_bytes for hello in transcript.client_hellos), None
        ),
        segments_up=up.pieces_before(own_flight[-1].end),
        segments_down=down.pieces_before(server_flight[-1].end),
        certificates=_count_certificates(server_flight, chains.server),
    )


def _reassemble(frames: Sequence[Frame]) -> ByteStream:
    stream, first = ByteStream(), next((frame.sequence + 1 for frame in frames if frame.is_syn), 0)
    for frame in frames:
        if frame.payload:
            stream.add((frame.sequence - first) % 2**32, frame.payload, frame.unix_ns)
    return stream


def _encrypted_records(stream: ByteStream) -> list[_Record]:
    records = [(head[0], len(body)) for head, body in split_records(bytes(stream.data))]
    ends = accumulate(RECORD_HEADER_BYTES + size for _, size in records)
    return [
        _Record(end, size - TAG_BYTES - 1, stream.unix_ns_at(end))
        for (kind, size), end in zip(records, ends, strict=True)
        if kind == ENCRYPTED_RECORD
    ]


def _client_flight(sent: Sequence[_Record], chain: Chain | None, finished: int) -> Sequence[_Record]:
    """Returns the records up to the client's Finished, which is alone in a record, or else ends the one that
    its certificates end in.
    """
    least_bytes = finished + (chain.chain_bytes if chain else 0)
    totals = enumerate(accumulate(record.plaintext_bytes for record in sent))
    shared = next(
        (i for i, n in totals if n >= least_bytes and sent[i].plaintext_bytes < _MAX_RECORD_BYTES), None
    )
    # Further certificates and the signature may come between the two.
    nearby = enumerate(sent[: shared + 3] if shared is not None else sent)
    last = next((index for index, record in nearby if record.plaintext_bytes == finished), shared)
    return [] if last is None else sent[: last + 1]


def _server_flight(before_answer: Sequence[_Record], finished: int) -> Sequence[_Record]:
    """Cuts off what a server sent early, after a Finished that is alone in a record. The first record cannot
    be that, because it has the encrypted extensions.
    """
    ends = (i + 1 for i, record in enumerate(before_answer) if i and record.plaintext_bytes == finished)
    return before_answer[: next(ends, None)]


def _response(received: Sequence[_Record], requests: Sequence[_Record], payload_bytes: int) -> list[_Record]:
    """Returns the records from the client's request to the end of the response, if they can hold the body.

    The response ends with the last large record, or with a small one after it that is neither an alert nor
    an answer to something more that the client has sent.
    """

    def next_sent_ns(after_ns: int, min_bytes: int) -> int:
        return next(
            (r.unix_ns for r in requests if r.unix_ns > after_ns and r.plaintext_bytes > min_bytes), 2**63
        )

    asked_ns = next_sent_ns(0, _ALERT_BYTES)
    records = [record for record in received if record.unix_ns > asked_ns]
    totals = zip(records, accumulate(record.plaintext_bytes for record in records), strict=True)
    if not (enough_ns := next((record.unix_ns for record, total in totals if total > payload_bytes), None)):
        return []
    # A further request, such as a browser's for an icon, shows that the body has come.
    until_ns = next_sent_ns(enough_ns, _MAX_CONTROL_BYTES) if payload_bytes > _MAX_TICKETS_BYTES else 2**63
    large_ns = [r.unix_ns for r in records if r.plaintext_bytes > _MAX_CONTROL_BYTES and r.unix_ns < until_ns]
    if not large_ns:
        return []
    last_ns = max(enough_ns, large_ns[-1])
    until_ns = next_sent_ns(last_ns, 0)
    return [
        r
        for r in records
        if r.unix_ns <= last_ns or (r.plaintext_bytes != _ALERT_BYTES and r.unix_ns < until_ns)
    ]


def _count_certificates(flight: Sequence[_Record], chain: Chain) -> int | None:
    """Recognises a record that has exactly the chain that the server was given, alone or with its root."""
    count, root_bytes = len(chain.certificates), 5 + len(chain.root_der)
    messages = {4 + chain.message_bytes, 4 + replace(chain, staple=None).message_bytes}
    by_size = {size + more * root_bytes: count + more for size in messages for more in (0, 1)}
    return next((by_size[r.plaintext_bytes] for r in flight if r.plaintext_bytes in by_size), None)
