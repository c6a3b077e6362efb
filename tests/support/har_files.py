"""Makes HAR files and other recordings for tests."""

import json
from datetime import UTC, datetime, timedelta


def entry(
    url, start_ms=0, time_ms=10, size=1000, version="h2", status=200, response=(), request=(), **others
):
    started = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(milliseconds=start_ms)
    return {
        "startedDateTime": started.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "time": time_ms,
        "request": {"method": "GET", "url": url, "headersSize": -1, "bodySize": 0, **dict(request)},
        "response": {
            "status": status,
            "httpVersion": version,
            "headersSize": -1,
            "bodySize": size,
            "content": {"size": 3 * size},
            **dict(response),
        },
        **others,
    }


def write_har(path, entries, creator="WebInspector", encoding="utf-8"):
    path.write_text(json.dumps({"log": {"creator": {"name": creator}, "entries": entries}}), encoding)
    return path


def write_example_recordings(folder):
    """Writes the files that the axes' examples name."""
    others = (entry(f"https://b.example/{number}", 20, version="1.1") for number in range(2))
    write_har(folder / "page.har", [entry("https://a.example/"), *others])
    (folder / "clients.csv").write_text("rtt_ms\n10\n30\n")
    (folder / "link.trace").write_text("1\n" * 50 + "2\n" * 70)
