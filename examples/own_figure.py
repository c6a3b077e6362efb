"""This example draws a figure of your own from a results folder: each profile's TTLB on the first link.

Usage: python examples/own_figure.py DIR figure.pdf
"""

import sys

import matplotlib.pyplot as plt

from pqttlb.analysis import export, summary

if len(sys.argv) != 3:
    sys.exit(__doc__)
folder, picture = sys.argv[1:]
# The figure is limited to the link and initcwnd of the first cell. `where` takes the sweep's keys, as the
# flag --where does.
first = summary(folder).iloc[0]
where = {"link": first["link"], "loss": f"{100 * first['loss']:g}%", "initcwnd": first["initcwnd"]}
cells, samples = summary(folder, where=where), export(folder, where=where)

figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3), layout="constrained")

# A summary has a row for each cell, and each percentile comes with the ends of its 95% interval.
for (profile, variant), rows in cells.groupby(["profile", "variant"], sort=False):
    kib = rows["payload_bytes"] / 1024
    left.plot(kib, rows["ttlb_p50_ms"], marker="o", label=f"{profile} {variant}")
    left.fill_between(kib, rows["ttlb_p50_ms_lo"], rows["ttlb_p50_ms_hi"], alpha=0.3)
left.set(title=first["link"], xlabel="Payload (KiB)", ylabel="Median TTLB (ms)")
left.legend()

# An export has a row for each connection. A failure has no TTLB, and counts as slower than any success.
largest = samples["payload_bytes"].max()
for _, rows in samples[samples["payload_bytes"] == largest].groupby(["profile", "variant"], sort=False):
    times = rows["ttlb_ms"].sort_values(ignore_index=True)
    right.step(times, (times.index + 1) / len(times), where="post")
right.set(title=f"{largest / 1024:g} KiB", xlabel="TTLB (ms)", ylabel="Share of connections", ylim=(0, 1.02))

figure.savefig(picture)
