"""This module builds the core for this CPU and for Arm64, and sends requests to its probe program."""

import os
import platform
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from command import ROOT
from needs import need

from proofs.disassembly import disassemble_routines

ARM64_TARGET = "aarch64-unknown-linux-gnu"
IFMA_BACKEND = "x86-64-ifma"
X86_BACKENDS = [IFMA_BACKEND, "x86-64-avx2", "x86-64-adx", "x86-64"]
ARM_BACKENDS = ["arm64-karatsuba", "arm64-schoolbook"]
BACKENDS = [*X86_BACKENDS, *ARM_BACKENDS, "portable"]


@dataclass(frozen=True)
class CoreBuild:
    """A `CoreBuild` is the compiled library and probe program for one architecture, and how to run them."""

    folder: Path
    compiler: str = "cc"
    emulator_command: tuple = ()

    @property
    def library(self):
        return self.folder / "libcore25519.so"

    def run_probe(self, *arguments, requests="", wrapper=(), status=0):
        command = [*wrapper, *self.emulator_command, self.folder / "core25519-probe", *arguments]
        done = subprocess.run(command, input=requests, capture_output=True, text=True, timeout=1200)
        assert done.returncode == status, done.stderr
        return done


def _cargo_build(*arguments, **environment):
    command = ["cargo", "build", "--release", "--locked", *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@cache
def native_build():
    need(shutil.which("cargo"), "needs cargo")
    # Selecting the whole workspace gives AWS-LC the features with which it has already been built. Naming the
    # targets keeps Cargo from also building the workspace's other programs, which these tests do not run.
    _cargo_build("--workspace", "--lib", "--bin", "core25519-probe")
    return CoreBuild(ROOT / "target/release")


def x86_build():
    need(platform.machine() == "x86_64", "needs an x86-64 processor")
    return native_build()


@cache
def emulated_ifma_build():
    """Scalar code takes the place of each IFMA instruction in this build, so that any CPU with AVX2 can run
    it."""
    x86_build()
    packages = ["-p", "core25519", "-p", "core25519-probe", "--no-default-features"]
    folder = ROOT / "target/emulated-ifma"
    _cargo_build(*packages, "--features", "core25519-probe/emulated-ifma", "--target-dir", folder)
    return CoreBuild(folder / "release")


def has_ifma():
    return IFMA_BACKEND in x86_build().run_probe("backends").stdout.split()


@cache
def arm64_build():
    if platform.machine() == "aarch64":
        return native_build()
    linker = "aarch64-linux-gnu-gcc"
    need(shutil.which(linker) and shutil.which("qemu-aarch64"), "needs qemu-user and gcc-aarch64-linux-gnu")
    rustc = shutil.which("rustc", path=ROOT / ".tools/rust-arm64/bin") or "rustc"
    libraries = subprocess.check_output([rustc, "--print=target-libdir", "--target", ARM64_TARGET], text=True)
    need(Path(libraries.strip()).exists(), f"needs Rust's Arm64 library: rustup target add {ARM64_TARGET}")
    folder = ROOT / "target/arm64"
    packages = ["-p", "core25519", "-p", "core25519-probe", "--no-default-features"]
    environment = {"RUSTC": rustc, "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER": linker}
    _cargo_build(*packages, "--target", ARM64_TARGET, "--target-dir", folder, **environment)
    qemu = ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu")
    return CoreBuild(folder / ARM64_TARGET / "release", linker, qemu)


@cache
def build_for(implementation):
    builders = dict.fromkeys(ARM_BACKENDS, arm64_build) | dict.fromkeys(X86_BACKENDS, x86_build)
    if implementation == IFMA_BACKEND and not has_ifma():
        builders[IFMA_BACKEND] = emulated_ifma_build
    build = builders.get(implementation, native_build)()
    available = ["aws-lc", *build.run_probe("backends").stdout.split()]
    need(implementation in available, f"this processor cannot run {implementation}")
    return build


@cache
def routines_in_build(build):
    return disassemble_routines(build.library)


def _to_hex(argument):
    return (argument.to_bytes(32, "little") if isinstance(argument, int) else argument).hex()


def format_requests(requests):
    """Formats requests for the probe program, one on each line. A request is a tuple of an operation's name
    and its arguments. Each argument is bytes, or an integer that is sent as 32 little-endian bytes."""
    return "".join(":".join([name, *map(_to_hex, arguments)]) + "\n" for name, *arguments in requests)


def run_requests(implementation, requests):
    done = build_for(implementation).run_probe("serve", implementation, requests=format_requests(requests))
    return [bytes.fromhex(line) for line in done.stdout.splitlines()]
