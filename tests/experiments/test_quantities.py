"""Tests how the values of axes are parsed and formatted."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqttlb.experiments import InputError
from pqttlb.experiments.values.axes import (
    AXES,
    BANDWIDTH,
    CHAIN,
    GROUP,
    INITCWND,
    LOSS,
    PAYLOAD,
    RTT,
    SIGNATURE,
)


@pytest.mark.parametrize(
    ("axis", "value", "spellings"),
    [
        (RTT, 35_000_000, ["35ms", "35 ms", " 35MS ", "0.035s", "35000us", "35000µs", "35\u00a0ms"]),
        (RTT, 0, [0, "0", "0ms"]),
        (
            BANDWIDTH,
            10**6,
            ["1Mbit", "1 Mbps", "1Mbit/s", "1mbit", "1MBIT", "1000kbit", "1Mb/s", "0.001Gbit"],
        ),
        (PAYLOAD, 204_800, ["200KiB", "200 kib", 204_800, "204800", "204800B", "204.8kB"]),
        (PAYLOAD, 16_000, ["16 kB", "16KB", "16000 bytes"]),
        (CHAIN, 2560, ["2.5KiB"]),
        (CHAIN, None, ["natural", "Natural"]),
        (LOSS, 0.03, ["3%", "3 %", "3.0%"]),
        (LOSS, 0.007, ["0.7%", ".7%"]),
        (LOSS, 0, [0, "0", "0%", 0.0]),
        (INITCWND, 10, [10, "10", 10.0]),
        (GROUP, "secp256r1", ["P-256", "p256", "prime256v1", "SECP256R1"]),
        (GROUP, "X25519MLKEM768", ["x25519mlkem768", "X25519-ML-KEM-768", "x25519_mlkem768"]),
        (SIGNATURE, "ML-DSA-44", ["mldsa44", "ml-dsa-44", "ML_DSA_44"]),
        (SIGNATURE, "ECDSA-P256", ["ecdsa-p256", "ECDSA P-256", "P-256"]),
    ],
    ids=lambda value: getattr(value, "key", ""),
)
def test_values_read_as_people_type_them(axis, value, spellings):
    assert [axis.parse(text) for text in spellings] == [value] * len(spellings)


@pytest.mark.parametrize(
    ("axis", "typed", "message"),
    [
        (RTT, 35, '"35ms" or "35s"'),
        (LOSS, 3, '"3%"'),
        (LOSS, 0.03, '"0.03%" or "3%"'),
        (BANDWIDTH, "1MB", '"1Mbit" or "8Mbit"'),
        (BANDWIDTH, "1MBps", '"1Mbit" or "8Mbit"'),
        (BANDWIDTH, 100, '"100Mbit"'),
        (PAYLOAD, "16K", '"16KiB" or "16KB"'),
        (PAYLOAD, 2.5, "whole number of bytes"),
        (RTT, "1,5ms", "decimals with a point"),
        (RTT, "35ms, 200ms", "as a list"),
        (RTT, "35Mbit", "unit of time"),
        (RTT, "-5ms", "0ms to 60s"),
        (RTT, True, "cannot read"),
        (RTT, float("nan"), "cannot read"),
        (LOSS, "101%", "0% to 100%"),
        (BANDWIDTH, 0, "1kbit to 100Gbit"),
        (CHAIN, "64KiB", "65522B"),
        (INITCWND, "1.000", 'write "1000" or "1"'),
        (GROUP, "x25519/kyber", "choose from x25519, secp256r1"),
        (SIGNATURE, "2048", "choose from RSA-2048, RSA-3072"),
    ],
    ids=lambda value: getattr(value, "key", None),
)
def test_a_doubtful_value_is_refused_with_its_remedy(axis, typed, message):
    with pytest.raises(InputError) as raised:
        axis.parse(typed)
    assert message in str(raised.value)


@given(
    st.one_of(
        st.tuples(st.just(RTT), st.integers(0, 60 * 10**9)),
        st.tuples(st.just(BANDWIDTH), st.integers(1000, 10**11)),
        st.tuples(st.just(PAYLOAD), st.integers(0, 2**30) | st.integers(0, 2**21).map(lambda n: n * 512)),
        st.tuples(st.just(LOSS), st.floats(0, 1).filter(lambda loss: loss == 0 or loss > 1e-12)),
    )
)
def test_a_value_reads_back_from_its_own_spelling(case):
    axis, value = case
    assert axis.parse(axis.format(value)) == value


@given(
    st.sampled_from(AXES), st.text("0123456789.,_e-+ %msMbitKB/", max_size=12) | st.floats() | st.integers()
)
def test_whatever_is_accepted_can_be_stored_and_read_again(axis, typed):
    try:
        value = axis.parse(typed)
    except InputError:
        return
    assert axis.parse(axis.format(value)) == value
