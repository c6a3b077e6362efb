"""The commands and paths of a sweep. Results are published, so they hold only a public name for each.

That name is enough to tell cells apart, and never enough to run a program or to open a file.
"""

import hashlib
import os
import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import PurePath

from ..errors import InputError
from .quantities import ValueType, one_line, quoted

_PROGRAM = re.compile(r"[\w.+-]{1,40}")
_WITH_DIGEST = re.compile(_PROGRAM.pattern + "#[0-9a-f]{12}")


@dataclass(frozen=True)
class Reference:
    """A command or a path. Two are equal if their public names are."""

    public: str
    text: str = field(default="", compare=False, repr=False)
    """As the user has just given it. It is empty for one that comes from stored results."""

    def __str__(self) -> str:
        return self.public


@cache
def _with_digest(name: str, text: str) -> str:
    """scrypt makes it slow to find a password or a user's name by trying many."""
    digest = hashlib.scrypt(text.encode(errors="surrogateescape"), salt=b"pqttlb", n=2**13, r=8, p=1, dklen=6)
    return f"{name}#{digest.hex()}"


def shell_words(command: str) -> list[str]:
    """As the shell parts them, with each operator as a word of its own. Empty if a quote is left open."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    with suppress(ValueError):
        return list(lexer)
    return []


def program_name(path: str) -> str:
    return name if _PROGRAM.fullmatch(name := PurePath(path).name) else "program"


def _public_command(command: str) -> str:
    """It is named after its first word that sets no variable."""
    command = one_line(command)
    first = next(
        (word for word in shell_words(command) if "=" not in word and word not in ("env", "exec")), ""
    )
    # Within backquotes, that word may still be a part of a variable's value.
    return _with_digest("program" if "`" in command else program_name(first), command)


def _public_path(path: str, name: str) -> str:
    """Only one that stays within the sweep's folder is shown."""
    is_inside = not path.startswith(("/", "~")) and ".." not in PurePath(path).parts and path.isprintable()
    return path if is_inside else _with_digest(name, path)


def _kind(what: str, allowed_controls: str, public: Callable[[str], str]) -> ValueType[Reference]:
    def parse(given: object) -> Reference:
        if isinstance(given, Reference):
            return given
        text = os.fspath(given) if isinstance(given, PurePath) else given
        # A byte of a file's name that is not UTF-8 has become a surrogate.
        plain = re.sub(f"[{allowed_controls}\udc80-\udcff]", "_", text) if isinstance(text, str) else ""
        if not isinstance(text, str) or not text.strip() or not plain.isprintable():
            raise InputError(f"{quoted(given)} cannot be {what}: write it as printable text in quotes")
        text = text.strip()
        return Reference(text) if _WITH_DIGEST.fullmatch(text) else Reference(public(text), text)

    return ValueType(parse, str)


COMMAND = _kind("a command", "\n\t", _public_command)
FILE = _kind("a path", "", lambda path: _public_path(path, "file"))
PROGRAM_FILE = _kind("a path", "", lambda path: _public_path(path, program_name(path)))
