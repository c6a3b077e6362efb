"""Tests that results hold nothing private and that nothing in them is run, since people publish and share
them.
"""

import base64
import json
import re
import shutil
import subprocess
import zlib
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command import PQTTLB, ROOT, pqttlb_in_process, python_server
from loopback import ENDPOINT, tool
from needs import need

from pqttlb.analysis import check, export, predict, summary
from pqttlb.experiments import InputError, run

# This word stands for everything private, such as a path, a command or a machine's name.
MARKER = "zebrafinch"
FORMAT_1 = ROOT / "tests/released/format-1"
COMMAND = f"TOKEN={MARKER} {python_server('plain')}"


def unpacked_bytes(path):
    """Returns a file's bytes, followed by whatever is compressed or encoded in them."""
    content = path.read_bytes()
    if path.suffix == ".parquet":
        return content + repr(pq.read_table(path).to_pydict()).encode()
    inner = [base64.b64decode(text) for text in re.findall(rb"base64,([\w+/=]+)", content)]
    for start in re.finditer(rb"\x78[\x01\x5e\x9c\xda]", content):
        with suppress(zlib.error):
            inner.append(zlib.decompressobj().decompress(content[start.start() :]))
    # A PDF stores its text in two bytes a letter, or letter by letter, so a search would miss it.
    text = subprocess.check_output(["pdftotext", path, "-"]) if path.suffix == ".pdf" else b""
    return b"".join([content, *inner, text])


def all_outputs(folder, baseline):
    """Returns all that the commands print about some results or write into them, by command or path."""
    need(shutil.which("pdftotext"), "needs poppler-utils")
    commands = [
        *(["summary", folder, "--format", form] for form in ("table", "json", "latex")),
        *(["check", baseline, folder, "--format", form] for form in ("table", "json", "junit")),
        *([name, folder] for name in ("export", "explain", "report")),
        ["explain", folder, "--format", "csv"],
    ]
    found = {}
    for words in commands:
        done = pqttlb_in_process(*words, status=None, cwd=folder.parent)
        assert done.returncode in (0, 1, 4), done.stderr
        found[str(words)] = done.stdout.encode()
    return found | {path: unpacked_bytes(path) for path in folder.rglob("*") if path.is_file()}


def outputs_with_marker(found):
    return [name for name, content in found.items() if MARKER.encode() in content.lower()]


@pytest.mark.slow
@pytest.mark.usefixtures("namespaces")
def test_no_output_but_a_capture_holds_a_command_a_path_or_a_name(tmp_path):
    need(shutil.which("unshare"), "needs util-linux's unshare")
    (secret := tmp_path / MARKER).mkdir()
    (secret / "endpoint").symlink_to(ENDPOINT)
    for name in (MARKER, f"other.{MARKER}"):
        made = f"-newkey rsa:2048 -nodes -keyout {name}.key -out {name}.pem -subj /O={MARKER}/CN={name}"
        names = f"-addext subjectAltName=DNS:{name}.example -addext basicConstraints=CA:FALSE"
        command = [tool("openssl", "openssl"), "req", "-x509", *made.split(), *names.split()]
        subprocess.run(command, cwd=secret, check=True, capture_output=True)
    chain, key = (f"{secret / MARKER}.{kind}" for kind in ("pem", "key"))
    # This server sends a certificate with another name, so that its samples fail with an error.
    other = f"PQTTLB_CHAIN={secret}/other.{MARKER}.pem PQTTLB_KEY={secret}/other.{MARKER}.key {COMMAND}"
    (secret / "sweep.toml").write_text(
        f"""
        samples = 2
        payload = "1KiB"
        [tls.plain]
        [tls.own]
        chain_file = ["{chain}"]
        key_file = "../{MARKER}/{MARKER}.key"
        stack = "rustls"
        endpoint = ["{secret}/endpoint"]
        server_command = ["built-in", "{COMMAND}", "{other}"]
        [[budget]]
        metric = "failures"
        max = 0
        where = {{ server_command = "{COMMAND}" }}
        [[figure]]
        kind = "cdf"
        where = {{ chain_file = "{chain}" }}
        """
    )
    flags = ["--set", f"tls.plain.chain_file={chain}", "--set", f"tls.plain.key_file={key}", "--capture", "1"]
    script = f'hostname {MARKER} && exec "$@"'
    command = ["unshare", "--map-root-user", "--uts", "sh", "-c", script, "sh", PQTTLB, "run", "sweep.toml"]
    done = subprocess.run([*command, *flags, "--out", "../out"], cwd=secret, capture_output=True, text=True)
    assert f"the machine {MARKER} as host-1" in done.stderr
    assert re.search(f"the server_command {re.escape(COMMAND)} as python[\\d.]*#[0-9a-f]{{12}}", done.stderr)

    out = tmp_path / "out"
    assert export(out).groupby("outcome").size().to_dict() == {"ok": 6, "certificate": 2}
    assert len(summary(out, where={"server_command": COMMAND, "chain_file": chain})) == 1
    captures = list((out / "captures").iterdir())
    assert (
        set(outputs_with_marker(all_outputs(out, out) | {"run": done.stdout.encode()}))
        == set(captures)
        != set()
    )
    assert {path.stat().st_mode & 0o777 for path in captures} == {0o600}


@pytest.fixture
def old_results(tmp_path):
    """Returns results of format 1 with a private command among the variants, and a private machine name."""
    folder = shutil.copytree(FORMAT_1 / "results", tmp_path / "results")
    command, endpoint = f"touch ran # {MARKER}", f"/home/{MARKER}/endpoint"

    def with_private_values(row):
        if row["profile"] == "others":
            row = row | {"variant": f"{row['variant']} server_command={command}"}
            return row | {name: value for name, value in changed.items() if name in row}
        return row

    changed = {"server_command": command, "endpoint": endpoint}
    manifest = json.loads((folder / "manifest.json").read_text())
    for sweep in (manifest["sweep"], *manifest["earlier_sweeps"]):
        sweep["tls"].get("others", {}).update(server_command=[command], endpoint=endpoint)
    (host,) = manifest["hosts"]
    host["name"], host["binaries_sha256"][endpoint], host["libraries"][f"s2n-tls in {endpoint}"] = (
        MARKER,
        "0",
        "1",
    )
    manifest |= {
        "sweep_folder": f"/home/{MARKER}",
        "chains": list(map(with_private_values, manifest["chains"])),
    }
    (folder / "manifest.json").write_text(json.dumps(manifest))
    for path in (folder / "samples").iterdir():
        table = pq.read_table(path)
        rows = [with_private_values(row) | {"host": MARKER} for row in table.to_pylist()]
        rows[0] |= {"outcome": "certificate", "error": f'certificate not valid for name "{MARKER}.example"'}
        pq.write_table(pa.Table.from_pylist(rows, table.schema), path)
    rows = map(with_private_values, json.loads((FORMAT_1 / "summary.json").read_text()))
    (tmp_path / "baseline.json").write_text(json.dumps(list(rows)))
    return folder


@pytest.mark.slow
def test_nothing_that_is_made_from_format_1_shows_them_either(old_results):
    stored = {old_results / "manifest.json", *(old_results / "samples").iterdir()}
    assert (
        set(outputs_with_marker(all_outputs(old_results, old_results.with_name("baseline.json")))) == stored
    )
    samples = export(old_results)
    assert (len(samples), set(samples["host"])) == (len(export(FORMAT_1 / "results")), {"host-1"})
    assert (
        not check(old_results, against=old_results.with_name("baseline.json"))["message"]
        .str.contains("only in")
        .any()
    )


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("words", [["results/manifest.json"], ["--resume", "--out", "results"]])
def test_a_stored_command_is_never_run(old_results, version, words):
    """pqttlb stores no command in format 2, so one that is there was put in by hand."""
    manifest = json.loads((old_results / "manifest.json").read_text())
    if version == 2:
        manifest |= {"format_version": 2, "chains": []}
    manifest["sweep"]["tls"]["others"]["endpoint"] = "./program"
    (old_results / "manifest.json").write_text(json.dumps(manifest))
    (program := old_results.with_name("program")).write_text("#!/bin/sh\ntouch ran\n")
    program.chmod(0o755)
    output = pqttlb_in_process("run", *words, status=2, cwd=old_results.parent).stderr
    assert "--set tls.others.endpoint=PATH --set tls.others.server_command=COMMAND" in output
    assert not old_results.with_name("ran").exists()


@pytest.mark.slow
@pytest.mark.usefixtures("namespaces")
def test_a_resume_takes_the_same_program_again_and_no_other(tmp_path):
    for name in ("mine", "moved", "other"):
        (home := tmp_path / name).mkdir()
        (home / "s.toml").write_text('samples = 1\n[tls.own]\nserver_command = "sh serve.sh >>log"')
        (home / "serve.sh").write_text(f"exec {python_server('short' if name == 'other' else 'plain')}")
        (home / "log").write_text(name)
    out = tmp_path / "out"
    run(tmp_path / "mine/s.toml", out=out)
    with pytest.raises(
        InputError, match="name the sweep file that has them, or give --server-command COMMAND"
    ):
        run(out=out, resume=True, overrides={"samples": 2})
    with pytest.raises(InputError, match=r"sh#\w+ is now another program"):
        run(tmp_path / "other/s.toml", out=out, resume=True, overrides={"samples": 2})
    with pytest.raises(InputError, match=r"server_command was sh#\w+ and is now true#"):
        run(out=out, resume=True, overrides={"server_command": "true"})
    assert len(run(tmp_path / "moved/s.toml", out=out, resume=True, overrides={"samples": 2})) == 2
    again = pqttlb_in_process(
        "run",
        "--resume",
        "--out",
        out,
        "--samples",
        3,
        "--server-command",
        "sh serve.sh >>log",
        cwd=tmp_path / "mine",
    )
    assert "host-1" in again.stderr
    assert "server_command" in predict(out / "manifest.json")["outside_model"][0]


def test_a_dry_run_lists_the_programs_that_would_start(tmp_path):
    flags = ["--server-command", "touch ran", "--endpoint", "mine", "--dry-run"]
    output = pqttlb_in_process("run", *flags, cwd=tmp_path).stdout
    assert f"would run the sweep's server_command, in {tmp_path}: touch ran" in output
    assert f"would run the sweep's endpoint: {tmp_path}/mine" in output
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("TOKEN=abc python3 server.py plain", "python3"),
        ("A='x y' env B=1 exec /opt/bin/nginx -c a.conf", "nginx"),
        (f"TOKEN=$(cat /run/{MARKER}) ./serve", "program"),
        (f"TOKEN=`echo {MARKER}` ./serve", "program"),
        (f"# {MARKER}\n./serve", "program"),
        (f"serve '{MARKER}", "program"),
    ],
)
def test_a_command_is_known_by_its_programs_name_and_a_digest(command, name):
    assert re.fullmatch(
        f"{name}#[0-9a-f]{{12}}", predict(overrides={"server_command": command})["server_command"][0]
    )
