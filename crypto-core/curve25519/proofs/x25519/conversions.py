"""This module states the contracts of the routines before and after the steps of x25519's Montgomery
ladder."""

from operator import itemgetter

from ..bounds import FIELD_PRIME, VECTOR_LIMBS
from .frame import Call, ladder_lanes, slot, x86_call

PUBLIC_KEY = slot("u", 2**255 - 1)
SHARED_SECRET = slot("u", FIELD_PRIME - 1)
"""Four little-endian words that hold a number below the prime are that number's encoding."""

_START = x86_call(
    "x86_ladder_start",
    {"u": PUBLIC_KEY},
    {
        slot("A"): lambda _: 1,
        slot("B"): lambda _: 1,
        slot("C"): lambda v: v["u"] + 1,
        slot("D"): lambda v: v["u"] - 1,
        slot("X1"): itemgetter("u"),
    },
)
_END = x86_call(
    "x86_ladder_end",
    {name: slot(name) for name in "AB"},
    {slot("C"): lambda v: v["A"] + v["B"], slot("D"): lambda v: v["A"] - v["B"]},
)
ENCODE = x86_call(
    "x86_encode", {name: slot(name) for name in "CD"}, {SHARED_SECRET: lambda v: v["C"] * v["D"]}
)


def calls_before_steps(kind: str) -> list[Call]:
    if kind not in VECTOR_LIMBS:
        return [_START]
    slots = {name: slot(name) for name in ("A", "B", "C", "D", "X1")}
    lanes = ladder_lanes(VECTOR_LIMBS[kind])
    return [
        _START,
        x86_call(
            f"{kind}_to_lanes",
            slots,
            {lane: itemgetter(name if name in slots else "A") for name, lane in lanes.items()},
        ),
    ]


def calls_after_steps(kind: str) -> list[Call]:
    if kind not in VECTOR_LIMBS:
        return [_END]
    lanes = {name: ladder_lanes(VECTOR_LIMBS[kind])[name] for name in "AB"}
    return [x86_call(f"{kind}_from_lanes", lanes, {slot(name): itemgetter(name) for name in lanes}), _END]
