"""This module declares the subcommands' arguments and flags, including a flag for each sweep key."""

import functools
from collections.abc import Callable, Collection
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ..experiments import InputError
from ..experiments.sweeps.overrides import LINKS_KEY
from ..experiments.values.axes import (
    COMMAND_AND_PATH_AXES,
    NOT_FOR_EXEC,
    PROFILE_AXES,
    SETTINGS,
    TOP_LEVEL_AXES,
    Axis,
    Setting,
)
from ..experiments.values.flags import UNSPLIT_KEYS
from ..experiments.values.table import normalise_key

_KeyValues = dict[str, list[str]]

FolderArgument = Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.", readable=False)]
SweepArgument = Annotated[
    str | None, typer.Argument(metavar="SWEEP", help="A sweep file or a built-in name, such as quick.")
]
WhereOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KEY=VALUES",
        help="Only the cells with one of these values, as in rtt=35ms,200ms. Repeatable.",
    ),
]
BaselineOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KEY=VALUE",
        help="What increases are measured from, as in initcwnd=10. Repeatable. Default: the first profile.",
    ),
]
FormatOption = Annotated[
    Literal["table", "csv", "json", "markdown", "latex"],
    typer.Option("--format", case_sensitive=False, help="csv and json hold every column, the others a few."),
]
BackendOption = Annotated[
    Literal["auto", "netem", "relay"],
    typer.Option(case_sensitive=False, help="What shapes the link. auto takes netem if the kernel has it."),
]
OutOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="A folder for the results. Default: results/NAME-DATE-TIME."),
]
LanesOption = Annotated[
    int | None,
    typer.Option(metavar="N", help="Connections at a time, at most. Default: as many as stay clean."),
]
ResumeOption = Annotated[
    bool, typer.Option("--resume", help="Finish or extend the results in --out. SWEEP defaults to theirs.")
]
ClusterOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
]
CaptureOption = Annotated[
    int,
    typer.Option(metavar="N", help="Keep the packets of N samples a cell as pcapng, with their TLS secrets."),
]
OverallOption = Annotated[
    bool, typer.Option("--overall", help="Mix the cells by their weights, into a row a profile.")
]
WeightsOption = Annotated[
    str | None, typer.Option(metavar="FILE", help="Take the weights of this file, and not the sweep's.")
]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Only show the cells and the expected time.")]


def parse_key_values(flag: str, texts: list[str] | None) -> _KeyValues:
    """Parses the values of a repeatable KEY=VALUE flag, and groups them by key."""
    values: _KeyValues = {}
    for text in texts or ():
        key, equals, value = text.partition("=")
        if not equals or not key.strip():
            raise InputError(f"{flag} {text}: write KEY=VALUE")
        values.setdefault(key.strip(), []).append(value)
    return values


def parse_cell_filters(where: list[str] | None, baseline: list[str] | None) -> tuple[_KeyValues, _KeyValues]:
    """Parses the values of the flags `--where` and `--baseline`."""
    return parse_key_values("--where", where), parse_key_values("--baseline", baseline)


def with_sweep_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command a flag for each key of a sweep, and `--set`. The command gets them as `overrides`."""
    return _add_setting_flags(command, [*SETTINGS, *TOP_LEVEL_AXES, *PROFILE_AXES])


def with_top_level_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Gives `exec` a flag for each top-level key of a sweep, and `--set`.

    The flags that `exec` has no use for are hidden from its help, and exist so that it can say why it refuses
    them.
    """
    return _add_setting_flags(
        command, [*SETTINGS, *TOP_LEVEL_AXES], [setting.key for setting in NOT_FOR_EXEC]
    )


def _add_setting_flags(
    command: Callable[..., None], settings: list[Setting[Any]], hidden_keys: Collection[str] = ()
) -> Callable[..., None]:
    """Wraps a command in a function whose signature has a parameter for each setting, for typer to read."""
    options = {setting.key: _option_for_setting(setting, setting.key in hidden_keys) for setting in settings}
    if PROFILE_AXES[0] in settings:
        options[LINKS_KEY] = typer.Option(
            metavar="NAMES", help="Keep only these named links. With none, the other flags describe the link."
        )
    options["set"] = typer.Option(
        "--set", metavar="KEY=VALUES", help="Set one key, as in tls.pq.chain=8KiB. Repeatable."
    )

    @functools.wraps(command)
    def command_with_overrides(**arguments: Any) -> None:  # noqa: ANN401
        given = parse_key_values("--set", arguments.pop("set"))
        for key in options:
            if texts := arguments.pop(key, None):
                given.setdefault(key, []).extend(texts)
        command(**arguments, overrides={key: _merge_flag_values(key, texts) for key, texts in given.items()})

    parameters = [p for p in signature(command).parameters.values() if p.name != "overrides"]
    for name, option in options.items():
        annotation = Annotated[list[str] | None, option]
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
    command_with_overrides.__dict__["__signature__"] = Signature(parameters)
    command_with_overrides.__annotations__ = {
        parameter.name: parameter.annotation for parameter in parameters
    }
    return command_with_overrides


def _merge_flag_values(key: str, texts: list[str]) -> str | list[str]:
    """Merges the values of a flag that was given several times into one list of values.

    Paths and commands stay separate items, because they may contain commas themselves.
    """
    name = normalise_key(key.rpartition(".")[2])
    if name in UNSPLIT_KEYS or any(name == axis.key for axis in COMMAND_AND_PATH_AXES):
        return texts if len(texts) > 1 else texts[0]
    # The space after the comma keeps the values of two flags, such as 1 and 500, from reading as "1,500".
    return ", ".join(texts)


def _option_for_setting(setting: Setting[Any], is_hidden: bool) -> object:
    where = ", in every profile" if setting in PROFILE_AXES else ""
    return typer.Option(
        setting.flag,
        hidden=is_hidden,
        metavar="VALUES" if isinstance(setting, Axis) else "VALUE",
        help=f"{setting.help_text}{where}. Default: {setting.default_text}.",
    )
