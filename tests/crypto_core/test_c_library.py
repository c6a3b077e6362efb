"""These tests use the shared library from C, and check which back end it chooses on each kind of CPU."""

import shutil
import subprocess

import pytest
from command import ROOT
from needs import need
from probes import arm64_build, format_requests, native_build, run_requests, x86_build

C_PROGRAM_SOURCE = r"""
#include <stdio.h>
#include <string.h>
#include "core25519.h"

static void print_hex(const uint8_t *bytes, size_t length) {
    while (length--) printf("%02x", *bytes++);
    puts("");
}

int main(void) {
    uint8_t key[32] = {1}, public_key[32], pair[64], signature[64], zero[32] = {0};
    const char *chosen = core25519_backend();
    if (core25519_force_backend("none") || strcmp(core25519_backend(), chosen)) return 1;
    if (!core25519_force_backend("portable") || strcmp(core25519_backend(), "portable")) return 2;
    if (!core25519_force_backend(chosen)) return 3;

    core25519_ED25519_keypair_from_seed(public_key, pair, key);
    if (!core25519_ED25519_sign(signature, NULL, 0, pair)) return 4;
    if (!core25519_ED25519_verify(NULL, 0, signature, public_key)) return 5;
    /* The calls from here on write their output over one of their inputs, which the header allows. */
    core25519_ED25519_sign(signature, signature, 64, pair);
    print_hex(signature, 64);
    core25519_X25519_public_from_private(key, key);
    if (!core25519_X25519(key, key, key) || core25519_X25519(zero, key, zero)) return 6;
    print_hex(key, 32);
}
"""


def test_a_c_program_gets_aws_lcs_results_even_when_outputs_overwrite_inputs(tmp_path):
    (tmp_path / "main.c").write_text(C_PROGRAM_SOURCE)
    headers = ROOT / "crypto-core/curve25519/include"
    subprocess.run(
        ["cc", "-Wall", "-Werror", "-I", headers, "main.c", native_build().library], cwd=tmp_path, check=True
    )
    signature, shared = map(bytes.fromhex, subprocess.check_output([tmp_path / "a.out"], text=True).split())

    pair, public = run_requests("aws-lc", [("key_pair", 1), ("public_key", 1)])
    (first,) = run_requests("aws-lc", [("sign", pair[32:], b"")])
    expected = run_requests("aws-lc", [("sign", pair[32:], first[:64]), ("x25519", public, public)])
    assert [signature + b"\1", shared + b"\1"] == expected


@pytest.mark.parametrize(
    ("processor", "backend"),
    [
        ("neoverse-n1", "arm64-karatsuba"),
        ("cortex-a72", "arm64-karatsuba"),
        ("a64fx", "arm64-schoolbook"),
    ],
)
def test_arm64_chooses_karatsuba_where_the_multiplier_is_slow(monkeypatch, processor, backend):
    if not arm64_build().emulator_command:
        pytest.skip("needs qemu, to emulate other processors")
    monkeypatch.setenv("QEMU_CPU", processor)
    assert arm64_build().run_probe("backends").stdout.split()[0] == backend


@pytest.mark.parametrize(
    ("processor", "backend"),
    [("qemu64", "x86-64"), ("Haswell", "x86-64"), ("Broadwell", "x86-64-adx"), ("EPYC-Milan", "x86-64-avx2")],
)
def test_x86_64_chooses_a_back_end_that_the_processor_can_run(processor, backend):
    need(shutil.which("qemu-x86_64"), "needs qemu-user")
    qemu = ["qemu-x86_64", "-cpu", processor]
    assert x86_build().run_probe("backends", wrapper=qemu).stdout.split()[0] == backend
    requests = [("public_key", 5), ("x25519", 5, 9)]
    replies = (
        x86_build()
        .run_probe("serve", backend, requests=format_requests(requests), wrapper=qemu)
        .stdout.split()
    )
    assert list(map(bytes.fromhex, replies)) == run_requests("aws-lc", requests)
