"""Builds the core for this processor and for Arm64, and puts questions to it."""

import os
import platform
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from command import ROOT
from needs import need

ARM = "aarch64-unknown-linux-gnu"
X86_BACKENDS = ["x86-64-avx2", "x86-64-adx", "x86-64"]
ARM_BACKENDS = ["arm64-karatsuba", "arm64-schoolbook"]
BACKENDS = [*X86_BACKENDS, *ARM_BACKENDS, "portable"]


@dataclass(frozen=True)
class Build:
    folder: Path
    compiler: str = "cc"
    runner: tuple = ()

    @property
    def library(self):
        return self.folder / "libcore25519.so"

    def probe(self, *arguments, questions="", under=(), status=0):
        command = [*under, *self.runner, self.folder / "core25519-probe", *arguments]
        done = subprocess.run(command, input=questions, capture_output=True, text=True, timeout=300)
        assert done.returncode == status, done.stderr
        return done


def _cargo(*arguments, **environment):
    command = ["cargo", "build", "--release", "--locked", *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@cache
def native():
    need(shutil.which("cargo"), "needs cargo")
    # The whole workspace, so that AWS-LC has the features that it has been built with.
    _cargo("--workspace")
    return Build(ROOT / "target/release")


def x86():
    need(platform.machine() == "x86_64", "needs an x86-64 processor")
    return native()


@cache
def arm():
    if platform.machine() == "aarch64":
        return native()
    linker = "aarch64-linux-gnu-gcc"
    need(shutil.which(linker) and shutil.which("qemu-aarch64"), "needs qemu-user and gcc-aarch64-linux-gnu")
    rustc = shutil.which("rustc", path=ROOT / ".tools/rust-arm64/bin") or "rustc"
    libraries = subprocess.check_output([rustc, "--print=target-libdir", "--target", ARM], text=True)
    need(Path(libraries.strip()).exists(), f"needs Rust's library for Arm64: rustup target add {ARM}")
    folder = ROOT / "target/arm64"
    packages = ["-p", "core25519", "-p", "core25519-probe", "--no-default-features"]
    environment = {"RUSTC": rustc, "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER": linker}
    _cargo(*packages, "--target", ARM, "--target-dir", folder, **environment)
    return Build(folder / ARM / "release", linker, ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"))


@cache
def build_with(implementation):
    build = arm() if implementation in ARM_BACKENDS else x86() if implementation in X86_BACKENDS else native()
    listed = ["aws-lc", *build.probe("backends").stdout.split()]
    need(implementation in listed, f"this processor cannot run {implementation}")
    return build


def lines(questions):
    """A question is an operation and its arguments, each bytes or a number of 32 bytes."""
    return "".join(
        ":".join(
            [operation, *((a.to_bytes(32, "little") if isinstance(a, int) else a).hex() for a in arguments)]
        )
        + "\n"
        for operation, *arguments in questions
    )


def ask(implementation, questions):
    answers = build_with(implementation).probe("answer", implementation, questions=lines(questions)).stdout
    return [bytes.fromhex(line) for line in answers.splitlines()]
