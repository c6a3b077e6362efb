"""Names the measured quantities, as the columns of a summary, budgets and figures refer to them."""

HANDSHAKE_COUNTS = (
    "handshake_bytes_up",
    "handshake_bytes_down",
    "handshake_segments_up",
    "handshake_segments_down",
    "handshake_round_trips",
)
HANDSHAKE_CPU = ("client_handshake_cpu_ms", "server_handshake_cpu_ms")

CONNECTION_CPU = ("client_cpu_ms", "server_cpu_ms")
CPU_TIMES = (*CONNECTION_CPU, *HANDSHAKE_CPU)
# A sample is timed to the end of each of these stages.
STAGES = ("handshake", "ttfb", "ttlb")
DISTORTION_COLUMNS: dict[str, str] = dict(
    zip(STAGES, ("handshake_distortion_ms", "ttfb_distortion_ms", "distortion_ms"), strict=True)
)
# A summary gives the medians of these columns with a confidence interval.
MEDIANS_WITH_INTERVALS = (*CPU_TIMES, "retransmits")
# A summary gives the medians of these columns without an interval.
MEDIANS = (*HANDSHAKE_COUNTS, "queue_drops", "yardstick_ms", *DISTORTION_COLUMNS.values())
PERCENTILES = (50, 75, 90, 95, 99)
TIME_SUFFIXES = ("ms", "increase_ms", "increase_pct")
COLUMNS_WITH_INTERVALS = (
    *MEDIANS_WITH_INTERVALS,
    *(
        f"{metric}_p{percent}_{suffix}"
        for metric in STAGES
        for percent in PERCENTILES
        for suffix in TIME_SUFFIXES
    ),
)
