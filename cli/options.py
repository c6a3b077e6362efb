"""The arguments that several subcommands share."""

import functools
import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ..experiments import InputError
from ..experiments.values.axes import (
    PAYLOAD,
    PRECISION,
    PROFILE_AXES,
    REFERENCE_AXES,
    SAMPLES,
    SETTINGS,
    TOP_LEVEL_AXES,
    Axis,
    Setting,
)
from ..experiments.values.flags import UNSPLIT_KEYS
from ..experiments.values.table import normalise_key

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.", readable=False)]
Source = Annotated[
    str | None, typer.Argument(metavar="SWEEP", help="A sweep file or a built-in name, such as quick.")
]
Where = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KEY=VALUES",
        help="Only the cells with one of these values, as in rtt=35ms,200ms. Repeatable.",
    ),
]
Baseline = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KEY=VALUE",
        help="What increases are measured from, as in initcwnd=10. Repeatable. Default: the first profile.",
    ),
]
Format = Annotated[
    Literal["table", "csv", "json", "markdown", "latex"],
    typer.Option("--format", case_sensitive=False, help="csv and json hold every column, the others a few."),
]
Backend = Annotated[
    Literal["auto", "netem", "relay"],
    typer.Option(case_sensitive=False, help="What shapes the link. auto takes netem if the kernel has it."),
]


def pairs(flag: str, texts: list[str] | None) -> dict[str, list[str]]:
    """Reads repeated KEY=VALUE flags."""
    found: dict[str, list[str]] = {}
    for text in texts or ():
        key, equals, value = text.partition("=")
        if not equals or not key.strip():
            raise InputError(f"{flag} {text}: write KEY=VALUE")
        found.setdefault(key.strip(), []).append(value)
    return found


def with_sweep_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command a flag for each key of a sweep, and `--set`. It receives them as `overrides`."""
    return _with_flags(command, [*SETTINGS, *TOP_LEVEL_AXES, *PROFILE_AXES])


def with_top_level_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Those that `exec` has no use for stay out of its help. It says why if one is given."""
    return _with_flags(command, [*SETTINGS, *TOP_LEVEL_AXES], hidden=(SAMPLES, PRECISION, PAYLOAD))


def _with_flags(
    command: Callable[..., None], settings: list[Setting[Any]], hidden: Collection[Setting[Any]] = ()
) -> Callable[..., None]:
    options = {setting.key: _flag(setting, setting in hidden) for setting in settings}
    options["set"] = typer.Option(
        "--set", metavar="KEY=VALUES", help="Set one key, as in tls.pq.chain=8KiB. Repeatable."
    )

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:  # noqa: ANN401
        given = pairs("--set", arguments.pop("set"))
        for setting in settings:
            if texts := arguments.pop(setting.key):
                given.setdefault(setting.key, []).extend(texts)
        command(**arguments, overrides={key: _gathered(key, texts) for key, texts in given.items()})

    parameters = [p for p in inspect.signature(command).parameters.values() if p.name != "overrides"]
    parameters += [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[list[str] | None, option]
        )
        for name, option in options.items()
    ]
    wrapper.__dict__["__signature__"] = inspect.Signature(parameters)
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


def _gathered(key: str, texts: list[str]) -> str | list[str]:
    """A flag given twice adds to its list."""
    name = normalise_key(key.rpartition(".")[2])
    if name in UNSPLIT_KEYS or any(name == axis.key for axis in REFERENCE_AXES):
        return texts if len(texts) > 1 else texts[0]
    # A space keeps the numbers of two flags from reading as one.
    return ", ".join(texts)


def _flag(setting: Setting[Any], is_hidden: bool) -> object:
    where = ", in every profile" if setting in PROFILE_AXES else ""
    return typer.Option(
        setting.flag,
        hidden=is_hidden,
        metavar="VALUES" if isinstance(setting, Axis) else "VALUE",
        help=f"{setting.help_text}{where}. Default: {setting.default_text}.",
    )
