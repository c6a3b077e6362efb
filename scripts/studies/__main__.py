"""The command line of `scripts/study`: lists the studies, and runs the one that is named."""

import sys
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path

from .output import print_findings

# Each study's name maps to the module that has its `run_study`, and to its entry in the usage text.
_STUDIES = {
    "speed": ("speed.speed_up", "speed-up, CPU, memory and bias of the sweep `paper` (8 min; docs/speed.md)"),
    "busy": ("speed.busy_host", "bias of medians while every CPU is busy (5 min; docs/speed.md)"),
    "analysis": (
        "speed.analysis_time",
        "time and memory of summary, report and export (9 min; docs/speed.md)",
    ),
    "estimates": (
        "speed.estimates",
        "`--dry-run` against the built-in sweeps' times (20 min; docs/speed.md)",
    ),
    "pairing": ("speed.pairing", "what equal draws of loss gain for an increase (1 min; docs/speed.md)"),
    "soak": ("speed.soak", "leaks and drift in a long run (30 min; docs/speed.md)"),
    "gate": ("gate.error_rates", "false alarms and misses of `pqttlb check` (20 min; docs/gate.md)"),
    "own-gate": ("gate.own_programs", "the same for a Go client and server (5 min; docs/gate.md)"),
    "model": ("model", "`pqttlb predict` against measurement, on random cells (4 min; docs/explain.md)"),
    "quic": ("quic", "round trips, precision and CPU cost of QUIC's samples (2 min; docs/quic.md)"),
    "schemes": ("schemes", "emulated against real code, slowdowns, and `bench` (3 min; docs/schemes.md)"),
    "pages": ("pages", "page loads against arithmetic and Chromium, and their cost (6 min; docs/pages.md)"),
    "traffic": ("traffic", "weights, populations and traces against counting (3 min; docs/populations.md)"),
    "link": ("link.report", "the relay against netem, and both against probes (1 h; docs/validation.md)"),
    "reproduction": ("reproduction.tables", "why four published figures differ (1 h; docs/reproduction.md)"),
}

parser = ArgumentParser(
    prog="scripts/study",
    description="Runs a benchmark or a study, and prints the figures that a page of the docs quotes.",
    epilog="The times are for two cores. `link` and `reproduction` run in the guest of scripts/netem-vm, and "
    "skip what DIR already holds. The others need an idle host. The exit status is 1 if a target is missed.",
)
studies = parser.add_subparsers(title="studies", metavar="NAME", required=True)
for name, (module, description) in _STUDIES.items():
    study = studies.add_parser(name, help=description, description=description)
    study.set_defaults(module=module)
    study.add_argument("folder", metavar="DIR", type=Path, help="the folder for the measurements")
for name in ("speed", "analysis"):
    studies.choices[name].add_argument(
        "--against", metavar="PQTTLB", type=Path, help="the command of another release, to be timed as well"
    )
studies.choices["estimates"].add_argument("sweeps", metavar="SWEEP", nargs="*", help="(default: all)")
studies.choices["model"].add_argument("--seed", default="1", help="decides the random cells (default: 1)")
studies.choices["traffic"].add_argument(
    "--trace", type=Path, help="a recorded trace of at least 20 s, to send across"
)
studies.choices["reproduction"].add_argument(
    "--part", choices=("jitter", "no-jitter"), help="only figures 5 and 6, or only figures 2 and 4"
)

arguments = vars(parser.parse_args(sys.argv[1:] or ["--help"]))
folder = arguments.pop("folder").absolute()
folder.mkdir(parents=True, exist_ok=True)
run_study = import_module(f".{arguments.pop('module')}", __package__).run_study
sys.exit(0 if print_findings(run_study(folder, **arguments)) else 1)
