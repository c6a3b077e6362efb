"""Reads one entry of a HAR file, as Chrome, Firefox, Safari, WebPageTest and others write it.

No text of the file may reach a message, because a HAR file holds cookies, tokens and private URLs.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from math import inf
from typing import cast
from urllib.parse import urldefrag, urljoin, urlsplit

_PORTS = {"http": 80, "https": 443}
_MULTIPLEXED_VERSION = re.compile(r"h[23]\b.*|(http/?)?[23](\.0)?(\+quic.*)?|(spdy|quic).*")
_HTTP1_VERSION = re.compile(r"(http/)?(1\.[01]|0\.9)")
# HPACK's and QPACK's Huffman code takes about this share of a header's text.
_HUFFMAN_SHARE = 0.75
_MAX_NUMBER = 2**53
HeaderField = tuple[str, str]


@dataclass(frozen=True)
class Json:
    """A value in a HAR file. A part that is missing, or of another type than is asked for, reads as empty."""

    value: object

    def __getitem__(self, key: str) -> "Json":
        table = self.value
        return Json(cast(dict[str, object], table).get(key) if isinstance(table, dict) else None)

    def __iter__(self) -> Iterator["Json"]:
        items = self.value
        return map(Json, cast(list[object], items) if isinstance(items, list) else ())

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else ""

    @property
    def number(self) -> float | None:
        """HAR gives a negative number for what is not known. WebPageTest puts some numbers in quotes."""
        value = float(self.text) if self.text.isdecimal() else self.value
        return value if isinstance(value, int | float) and 0 <= value < _MAX_NUMBER else None

    @property
    def size(self) -> int:
        return round(self.number or 0)


@dataclass(frozen=True)
class HarEntry:
    """One request and its response."""

    entry: Json
    creator: str
    """The name of the program that wrote the file, in lower case."""

    @cached_property
    def start_ms(self) -> float:
        """Raises ValueError if the entry has no valid time."""
        start = datetime.fromisoformat(self.entry["startedDateTime"].text.strip())
        return start.replace(tzinfo=start.tzinfo or UTC).timestamp() * 1000

    @property
    def end_ms(self) -> float:
        """A response that has no time had not ended when the file was saved."""
        if (time_ms := self.entry["time"].number) is None:
            return inf
        # Playwright counts the TLS handshake twice: by itself, and within `connect`.
        return self.start_ms + time_ms - self.entry["timings"]["ssl"].size * ("playwright" in self.creator)

    @property
    def first_byte_ms(self) -> float:
        return self.end_ms - (self.entry["timings"]["receive"].number or 0)

    @property
    def url(self) -> str:
        return self.entry["request"]["url"].text.partition("#")[0]

    @cached_property
    def origin(self) -> tuple[str, str, int] | None:
        """The scheme, host and port, or None if the URL is not one of HTTP."""
        try:
            parts = urlsplit(self.url)
            return (
                (parts.scheme, parts.hostname or "", parts.port or _PORTS[parts.scheme])
                if parts.scheme in _PORTS
                else None
            )
        except ValueError:
            return None

    @property
    def redirect_url(self) -> str:
        response = self.entry["response"]
        location = (value for name, value in _header_fields(response) if name == "location")
        target = response["redirectURL"].text or next(location, "")
        try:
            return (
                urldefrag(urljoin(self.url, target)).url
                if target and response["status"].size // 100 == 3
                else ""
            )
        except ValueError:
            return ""

    @property
    def initiator_url(self) -> str:
        """Chrome gives an object, with a URL or a stack of calls. Other tools give the URL alone."""
        initiator = self.entry["_initiator"]
        urls, stack = [initiator.text, initiator["url"].text], initiator["stack"]
        while stack.value:
            urls += (frame["url"].text for frame in stack["callFrames"])
            stack = stack["parent"]
        return next(filter(None, urls), "").partition("#")[0]

    @property
    def is_multiplexed(self) -> bool | None:
        """Whether it used a later version than HTTP/1.1, or None if the entry names no version."""
        named = (
            self.entry["_protocol"],
            self.entry["response"]["httpVersion"],
            self.entry["request"]["httpVersion"],
        )
        for version in (value.text.strip().lower() for value in named):
            if _MULTIPLEXED_VERSION.fullmatch(version) or _HTTP1_VERSION.fullmatch(version):
                return not _HTTP1_VERSION.fullmatch(version)
        return None

    @property
    def why_left_out(self) -> str:
        """Returns how the entry differs from a response that crossed the network, or "" if it does not."""
        response = self.entry["response"]
        if self.origin is None:
            return "not HTTP"
        if self._is_local:
            return "from a cache"
        return "" if response["status"].size >= 200 else "failed"

    @property
    def _is_local(self) -> bool:
        entry, response = self.entry, self.entry["response"]
        flags = entry["_fromCache"], response["_fetchedViaServiceWorker"], response["fromDiskCache"]
        flags += response["fromServiceWorker"], response["fromPrefetchCache"]
        fetch_type = (entry["_fetchType"].text or response["_fetchType"].text).lower()
        if (transferred := response["_transferSize"].number or entry["_bytesIn"].number) or not response[
            "status"
        ].size:
            return bool(transferred) and fetch_type.endswith("cache")
        has_no_bytes = response["bodySize"].number == 0 and not response["headersSize"].size
        return (
            any(flag.value for flag in flags)
            or fetch_type.endswith(("cache", "worker"))
            or response["_transferSize"].number == 0
            # Firefox gives a cached response its full size, but no time and no address.
            or ("firefox" in self.creator and not entry["time"].number and not entry["serverIPAddress"].text)
            # HAR 1.2 gives a cached response a body of 0 bytes beside its content.
            or (response["status"].size == 200 and has_no_bytes and response["content"]["size"].size > 0)
        )

    @property
    def has_wire_size(self) -> bool:
        response = self.entry["response"]
        return (
            bool(self._transferred_bytes)
            or response["bodySize"].number is not None
            or not self._decoded_bytes
        )

    def response_bytes(self, sent_fields: set[HeaderField] | None) -> int:
        """Returns the response's size with its headers. The argument is that of `_head_bytes`."""
        response = self.entry["response"]
        if self._transferred_bytes:
            return self._transferred_bytes
        body_bytes = self._decoded_bytes if response["bodySize"].number is None else response["bodySize"].size
        # Firefox counts the headers in bodySize, uncompressed, except in its early versions.
        if (
            "firefox" in self.creator
            and body_bytes >= response["headersSize"].size > 0
            and response["bodySize"].size
        ):
            return body_bytes
        return body_bytes + _head_bytes(response, sent_fields)

    def request_bytes(self, sent_fields: set[HeaderField] | None) -> int:
        request = self.entry["request"]
        body_bytes = request["bodySize"].size or len(
            request["postData"]["text"].text.encode(errors="replace")
        )
        return max(
            body_bytes + _head_bytes(request, sent_fields),
            self.entry["_bytesOut"].size * (sent_fields is None),
        )

    @property
    def _transferred_bytes(self) -> int:
        return self.entry["response"]["_transferSize"].size or self.entry["_bytesIn"].size

    @property
    def _decoded_bytes(self) -> int:
        """The body's size for an entry that lacks bodySize: its Content-Length, or else its content's."""
        response = self.entry["response"]
        if response["status"].size in (204, 304) or self.entry["request"]["method"].text == "HEAD":
            return 0
        declared = (Json(value).size for name, value in _header_fields(response) if name == "content-length")
        return next(declared, 0) or max(
            0, response["content"]["size"].size - response["content"]["compression"].size
        )


def _header_fields(message: Json) -> list[HeaderField]:
    return [(header["name"].text.lower(), header["value"].text.strip()) for header in message["headers"]]


def _head_bytes(message: Json, sent_fields: set[HeaderField] | None) -> int:
    """Returns the size of a message's headers on the wire.

    With HTTP/2 and HTTP/3, `sent_fields` holds those that the origin's connection has carried before. Each of
    those takes one byte, and any other is added to it. With HTTP/1.1 it is None.
    """
    if not (fields := _header_fields(message)):
        return message["headersSize"].size
    if sent_fields is None:
        return message["headersSize"].size or sum(len(name) + len(value) + 4 for name, value in fields)
    new = set(fields) - sent_fields
    sent_fields |= new
    return len(fields) + round(_HUFFMAN_SHARE * sum(len(value) + 2 for _, value in new))
