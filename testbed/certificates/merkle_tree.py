"""Computes the hashes and inclusion proofs of a log's subtrees (RFC 9162, section 2.1)."""

from collections.abc import Mapping
from functools import cache
from hashlib import sha256

# An MTCLogEntry with no extensions and the type null_entry certifies nothing.
NULL_ENTRY = bytes(4)


def subtree_hash(entries: Mapping[int, bytes], start: int, end: int) -> bytes:
    """Returns the hash of the subtree [start, end) of a log. An index that `entries` lacks has a null entry,
    so a log of millions of entries costs only a hash for each level.
    """
    if not (within := {index: entry for index, entry in entries.items() if start <= index < end}):
        return _null_subtree_hash(end - start)
    if end - start == 1:
        return _leaf_hash(within[start])
    middle = start + _left_size(end - start)
    return _node_hash(subtree_hash(within, start, middle), subtree_hash(within, middle, end))


def inclusion_proof(entries: Mapping[int, bytes], index: int, start: int, end: int) -> list[bytes]:
    """Returns the hashes that lead from one entry to the hash of the subtree [start, end), lowest first."""
    if end - start == 1:
        return []
    if index < (middle := start + _left_size(end - start)):
        return [*inclusion_proof(entries, index, start, middle), subtree_hash(entries, middle, end)]
    return [*inclusion_proof(entries, index, middle, end), subtree_hash(entries, start, middle)]


@cache
def _null_subtree_hash(size: int) -> bytes:
    if size < 2:
        return _leaf_hash(NULL_ENTRY) if size else sha256().digest()
    return _node_hash(_null_subtree_hash(_left_size(size)), _null_subtree_hash(size - _left_size(size)))


def _left_size(size: int) -> int:
    """Returns the largest power of two below `size`."""
    return 1 << (size - 1).bit_length() - 1


def _leaf_hash(entry: bytes) -> bytes:
    return sha256(b"\0" + entry).digest()


def _node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()
