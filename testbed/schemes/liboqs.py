"""Builds liboqs on first use, from the source that the crate `oqs-sys` holds, and keeps it in the user's
cache.

Each algorithm gets a shared library of its own, because the whole of liboqs takes many minutes to compile.
"""

import ctypes
import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from ..errors import HostError
from .scheme import Scheme

# The endpoint's `scheme/liboqs.rs` and `_Algorithm` below have the layouts of this version's structs.
VERSION = "0.13.0"
_CARGO_MANIFEST = """
package = { name = "liboqs-source", version = "0.0.0", edition = "2021" }
lib = { path = "unused.rs" }
dependencies = { oqs-sys = { version = "=0.11.0", default-features = false } }
workspace = {}
"""
# With OQS_DIST_BUILD, the library chooses its code for the processor when it is loaded.
_CMAKE_SETTINGS = {
    "CMAKE_BUILD_TYPE": "Release",
    **dict.fromkeys(("BUILD_SHARED_LIBS", "OQS_BUILD_ONLY_LIB", "OQS_DIST_BUILD"), "ON"),
    "OQS_USE_OPENSSL": "OFF",
    # This version leaves HQC out by default, for a flaw in its security, which does not matter to its cost.
    "OQS_ENABLE_KEM_HQC": "ON",
}


class _Algorithm(ctypes.Structure):
    """The start of liboqs's `OQS_SIG` and `OQS_KEM`, which are alike up to the size of their output."""

    _fields_ = (
        *((name, ctypes.c_char_p) for name in ("name", "version")),
        ("level", ctypes.c_uint8),
        *((name, ctypes.c_size_t) for name in ("public_key_bytes", "secret_key_bytes", "output_bytes")),
    )


class LiboqsAlgorithm:
    """One algorithm of liboqs. The methods are those of a signature, which a certificate authority needs."""

    def __init__(self, scheme: Scheme) -> None:
        kind = "KEM" if scheme.is_kem else "SIG"
        self.library_path = _built_library(f"{kind}_{scheme.liboqs_id}", scheme.name)
        self._library = ctypes.CDLL(str(self.library_path))
        self._library.OQS_init()
        identifier, new = self._library[f"OQS_{kind}_alg_identifier"], self._library[f"OQS_{kind}_new"]
        identifier.restype, new.restype = ctypes.c_char_p, ctypes.POINTER(_Algorithm)
        names = map(identifier, range(self._library[f"OQS_{kind}_alg_count"]()))
        self._handle: Any = next(handle for handle in map(new, names) if handle)
        own = self._handle.contents
        self.name: str = own.name.decode()
        self.scheme = replace(scheme, public_key_bytes=own.public_key_bytes, output_bytes=own.output_bytes)

    def generate(self) -> tuple[bytes, bytes]:
        """Returns a public key and its secret key."""
        sizes = self._handle.contents
        public, secret = map(ctypes.create_string_buffer, (sizes.public_key_bytes, sizes.secret_key_bytes))
        self._call("OQS_SIG_keypair", public, secret)
        return public.raw, secret.raw

    def sign(self, secret_key: bytes, message: bytes) -> bytes:
        signature, length = ctypes.create_string_buffer(self._handle.contents.output_bytes), ctypes.c_size_t()
        self._call(
            "OQS_SIG_sign",
            signature,
            ctypes.byref(length),
            message,
            ctypes.c_size_t(len(message)),
            secret_key,
        )
        return signature.raw[: length.value]

    def _call(self, function: str, *arguments: object) -> None:
        if self._library[function](self._handle, *arguments):
            raise HostError(
                f"liboqs's {function} fails for {self.name}: delete {self.library_path}, to build it anew"
            )


@cache
def load_algorithm(scheme: Scheme) -> LiboqsAlgorithm:
    return LiboqsAlgorithm(scheme)


def _built_library(algorithm: str, name: str) -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pqttlb"
    library = folder / f"liboqs-{VERSION}-{os.uname().machine}-{algorithm}.so"
    if library.exists():
        return library
    if lacking := [tool for tool in ("cargo", "cmake", "make", "cc") if not shutil.which(tool)]:
        raise HostError(f"liboqs is built on first use, which needs {' and '.join(lacking)}: install that")
    print(f"pqttlb: building liboqs's {name} in {folder}, once", file=sys.stderr)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as work:
            (Path(work) / "Cargo.toml").write_text(_CARGO_MANIFEST)
            packages = json.loads(_run(work, "cargo", "metadata", "--format-version=1"))["packages"]
            crate = next(
                Path(package["manifest_path"]).parent for package in packages if package["name"] == "oqs-sys"
            )
            settings = (
                f"-D{key}={value}"
                for key, value in (_CMAKE_SETTINGS | {"OQS_MINIMAL_BUILD": algorithm}).items()
            )
            _run(work, "cmake", "-S", str(crate / "liboqs"), "-B", "build", *settings)
            _run(work, "cmake", "--build", "build", "--parallel", str(len(os.sched_getaffinity(0))))
            (Path(work) / "build/lib/liboqs.so").resolve().replace(library)
    except OSError as error:
        raise HostError(f"cannot build liboqs in {folder}: {error.strerror}: set XDG_CACHE_HOME") from None
    return library


def _run(folder: str, *command: str) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise HostError(
            f"building liboqs failed in `{command[0]} {command[1]}`:\n{done.stderr[-2000:].strip()}"
        )
    return done.stdout
