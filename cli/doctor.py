"""This module defines `pqttlb doctor`, which reports what this host supports and how to fix what it lacks."""

import typer

from .output import print_data


def doctor() -> None:
    """Show what this host can do, and the remedy for what it cannot.

    The exit status is 3 if it cannot run a sweep at all.

    Example: pqttlb doctor
    """
    from ..testbed.diagnosis import diagnose_host

    findings, usable = diagnose_host()
    width = max(len(finding.subject) for finding in findings) + 2
    for finding in findings:
        print_data(f"{finding.subject:{width}}{finding.found}\n")
        if finding.remedy:
            print_data(f"{'':{width}}-> {finding.remedy}\n")
    raise typer.Exit(0 if usable else 3)
