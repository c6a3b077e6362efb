"""Reads a sweep's `[scheme.NAME]` tables, and finds the schemes that its profiles name there or in the
catalogue.

A sweep is stored with a table for each scheme that it uses. So its results say what was emulated, and neither
they nor a resumed run depend on the catalogue or on the host's speed at another time.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from ...testbed.profile import CLASSICAL_GROUPS
from ...testbed.schemes.catalogue import CatalogueEntry, read_catalogue
from ...testbed.schemes.scheme import KEM_OPERATIONS, SIGNATURE_OPERATIONS, Scheme
from ..errors import InputError
from ..values.algorithms import GROUPS, SIGNATURES
from ..values.axes import ALGORITHM_AXES, GROUP, Axis
from ..values.quantities import DURATION, SIZE, normalise_name, quote_input
from ..values.table import AxisValues, Table, ValuesByAxis

_NAME = re.compile(r"[A-Za-z]([\w.-]{0,38}[A-Za-z0-9])?", re.ASCII)
_RESERVED_NAMES = {
    normalise_name(alias)
    for name, aliases in (*GROUPS.items(), *SIGNATURES.items(), ("none", ("same", "original")))
    for alias in (name, *aliases)
}
_SIZE, _TIME = SIZE.restricted_to_range(1, 4 * 2**20), DURATION.restricted_to_range(0, 60 * 10**9)
_KEYS_BY_KIND = {
    "signature": ("public_key", "signature", *SIGNATURE_OPERATIONS),
    "KEM": ("public_key", "ciphertext", *KEM_OPERATIONS),
}
# rustls has no secp521r1.
_HYBRID_PREFIXES = {normalise_name(a): name for name in CLASSICAL_GROUPS[:3] for a in (name, *GROUPS[name])}
_NATIVE_KEMS = {normalise_name(name): name for name in GROUPS if name.startswith("MLKEM")}


@cache
def catalogue_entry(name: str) -> CatalogueEntry | None:
    entries, wanted = read_catalogue().entries.values(), normalise_name(name)
    return next((e for e in entries if wanted in map(normalise_name, (e.scheme.name, *e.aliases))), None)


def scheme_to_table(scheme: Scheme) -> dict[str, str]:
    texts = f"{scheme.public_key_bytes}B", f"{scheme.output_bytes}B", *map(_TIME.format, scheme.times_ns)
    return dict(zip(_KEYS_BY_KIND[_kind(scheme)], texts, strict=True))


def _kind(scheme: Scheme) -> str:
    return "KEM" if scheme.is_kem else "signature"


class SchemeResolver:
    """Turns the names of algorithms, as they were typed, into those of the libraries or of `schemes`."""

    def __init__(self, top: Table, stored: Mapping[str, Scheme]) -> None:
        """`stored` has the schemes of results that are being resumed. They take the catalogue's place."""
        self._stored, self._by_spelling = stored, dict[str, Scheme]()
        self.schemes: dict[str, Scheme] = {}
        """The declared schemes, and those of the catalogue that have been named so far."""
        for name, table in top.named_tables("scheme").items():
            origin = table.prefix.removesuffix(".")
            if not _NAME.fullmatch(name):
                raise InputError(
                    f"{origin}: name it with a letter and up to 39 more letters, digits, - _ or ."
                )
            if normalise_name(name) in _RESERVED_NAMES:
                raise InputError(
                    f"{origin}: the TLS libraries have that name, so it is never emulated: choose another"
                )
            if normalise_name(name) in self._by_spelling:
                raise InputError(f"{origin}: declared twice, in different spellings: keep one")
            self._add(self._read(name, table))

    def resolved(self, choices: ValuesByAxis) -> ValuesByAxis:
        return {a: self._resolved_values(a, c) if a in ALGORITHM_AXES else c for a, c in choices.items()}

    def _resolved_values(self, axis: Axis[Any], choice: AxisValues) -> AxisValues:
        def resolve(value: str | tuple[str, ...] | None) -> object:
            if isinstance(value, tuple):
                return tuple(map(resolve, value))
            return value and (self._group if axis is GROUP else self._signature)(value, choice.origin)

        return replace(choice, values=tuple(dict.fromkeys(map(resolve, choice.values))))

    def _signature(self, typed: str, origin: str) -> str:
        if typed in SIGNATURES:
            return typed
        return self._name_of_kind(self._find(typed), "signature", typed, origin)

    def _group(self, typed: str, origin: str) -> str:
        if typed in GROUPS:
            return typed
        if (scheme := self._find(typed)) is None:
            for prefix, classical in _HYBRID_PREFIXES.items():
                rests = normalise_name(typed).removeprefix(prefix), normalise_name(typed).removesuffix(prefix)
                for rest in (rest for rest in rests if rest != normalise_name(typed)):
                    if (kem := self._find(rest)) or rest in _NATIVE_KEMS:
                        name = self._name_of_kind(kem, "KEM", typed, origin) if kem else _NATIVE_KEMS[rest]
                        return GROUP.parse(f"{classical}+{name}")
        return self._name_of_kind(scheme, "KEM", typed, origin)

    def _name_of_kind(self, scheme: Scheme | None, kind: str, typed: str, origin: str) -> str:
        if scheme is None:
            # The message suggests no similar name, because that would be a different algorithm.
            names = ", ".join(GROUPS if kind == "KEM" else SIGNATURES)
            hybrid = ", alone or as in x25519+NAME" * (kind == "KEM")
            raise InputError(
                f"{origin}: unknown name {quote_input(typed)}: choose from {names}, or name a {kind} that "
                f"`pqttlb schemes` lists or a [scheme.NAME] declares{hybrid}"
            )
        if _kind(scheme) != kind:
            raise InputError(f"{origin}: {scheme.name} is a {_kind(scheme)}, and this key takes a {kind}")
        return scheme.name

    def _find(self, typed: str) -> Scheme | None:
        if (scheme := self._by_spelling.get(normalise_name(typed))) or not (entry := catalogue_entry(typed)):
            return scheme
        spellings = map(normalise_name, (entry.scheme.name, *entry.aliases))
        declared = next(filter(None, map(self._by_spelling.get, spellings)), None)
        return declared or self._add(self._on_this_host(entry, entry.scheme.name))

    def _add(self, scheme: Scheme) -> Scheme:
        self.schemes[scheme.name] = self._by_spelling[normalise_name(scheme.name)] = scheme
        return scheme

    def _on_this_host(self, entry: CatalogueEntry, name: str) -> Scheme:
        # This import is slow, and stored results never need it.
        from ...testbed.peers.scheme_times import scaled_to_host

        return self._stored.get(name) or replace(scaled_to_host(entry.scheme), name=name)

    def _read(self, name: str, table: Table) -> Scheme:
        """Reads a table. One that has the name of a scheme in the catalogue may leave keys out."""
        table.refuse_unknown_keys({key for keys in _KEYS_BY_KIND.values() for key in keys}, {})
        given = {
            key: entry.parse_single_value(_TIME if key in (*SIGNATURE_OPERATIONS, *KEM_OPERATIONS) else _SIZE)
            for key, entry in table.entries.items()
        }
        for keys in _KEYS_BY_KIND.values():
            if given.keys() < set(keys) and (entry := catalogue_entry(name)):
                base = self._on_this_host(entry, name)
                if keys == _KEYS_BY_KIND[_kind(base)]:
                    given = (
                        dict(
                            zip(keys, (base.public_key_bytes, base.output_bytes, *base.times_ns), strict=True)
                        )
                        | given
                    )
            if given.keys() == set(keys):
                public_key_bytes, output_bytes, *times_ns = (given[key] for key in keys)
                return Scheme(name, public_key_bytes, output_bytes, tuple(times_ns))
        needs = ", and ".join(f"a {kind} needs {', '.join(keys)}" for kind, keys in _KEYS_BY_KIND.items())
        raise InputError(
            f"{table.prefix.removesuffix('.')}: it has {', '.join(given) or 'no key'}, but {needs}"
        )
