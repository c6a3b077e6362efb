"""`pqttlb doctor`"""

import typer

from .output import write


def doctor() -> None:
    """Show what this host can do, and the remedy for what it cannot.

    The exit status is 3 if it cannot run a sweep at all.

    Example: pqttlb doctor
    """
    from ..testbed.diagnosis import diagnose

    findings, usable = diagnose()
    width = max(len(finding.subject) for finding in findings) + 2
    for finding in findings:
        write(f"{finding.subject:{width}}{finding.found}\n")
        if finding.remedy:
            write(f"{'':{width}}-> {finding.remedy}\n")
    raise typer.Exit(0 if usable else 3)
