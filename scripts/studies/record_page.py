"""Loads the made-up page of `pages.py` in Chromium, inside `pqttlb exec`, and saves each load as a HAR file.

It takes a prefix for the files and the number of loads, and prints the time of each load in ms.
"""

import json
import os
import shutil
import sys
from datetime import datetime
from pathlib import Path

from playwright.sync_api import sync_playwright

_REQUESTS = 11

times_ms: list[float] = []
with sync_playwright() as playwright:
    flags = ["--disable-quic", "--disable-background-networking", "--ignore-certificate-errors"]
    with playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags) as browser:
        for number in range(int(sys.argv[2])):
            path = Path(f"{sys.argv[1]}-{number}.har")
            # A new context has no connection, no ticket and no cache.
            with browser.new_context(record_har_path=path, record_har_content="omit") as context:
                page = context.new_page()
                page.goto(f"https://{os.environ['PQTTLB_SERVER']}:4431/")
                page.wait_for_timeout(2500)
            entries = json.loads(path.read_bytes())["log"]["entries"]
            assert len(entries) == _REQUESTS, "the page has loaded whole"
            starts_ms = [
                1000 * datetime.fromisoformat(entry["startedDateTime"]).timestamp() for entry in entries
            ]
            # Playwright's `time` counts the TLS handshake twice: by itself, and within `connect`.
            took_ms = [entry["time"] - max(0, entry["timings"]["ssl"]) for entry in entries]
            times_ms.append(max(map(sum, zip(starts_ms, took_ms, strict=True))) - min(starts_ms))
print(json.dumps(times_ms))
