"""Gives each command and path in a sweep a public name, which is all that the results hold of it.

Results are published. A public name is enough to tell cells apart, and never enough to run a program or to
open a file.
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
from .quantities import ValueType, one_line, quote_input

_PROGRAM_NAME = re.compile(r"[\w.+-]{1,40}")
_NAME_WITH_DIGEST = re.compile(_PROGRAM_NAME.pattern + "#[0-9a-f]{12}")


@dataclass(frozen=True)
class CommandOrPath:
    """A command or a path that a sweep names. Two of them are equal if their public names are."""

    public: str
    text: str = field(default="", compare=False, repr=False)
    """The command or path as the user gave it in this invocation. It is empty if the sweep comes from
    stored results.
    """

    def __str__(self) -> str:
        return self.public


@cache
def _name_with_digest(name: str, text: str) -> str:
    """Appends a digest of the text to the name. The digest is scrypt, so guessing a password or a user name
    in the text is slow.
    """
    digest = hashlib.scrypt(text.encode(errors="surrogateescape"), salt=b"pqttlb", n=2**13, r=8, p=1, dklen=6)
    return f"{name}#{digest.hex()}"


def shell_words(command: str) -> list[str]:
    """Splits a command as the shell would, with each operator as a word. Returns an empty list if a quote is
    left open.
    """
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    with suppress(ValueError):
        return list(lexer)
    return []


def program_name(path: str) -> str:
    return name if _PROGRAM_NAME.fullmatch(name := PurePath(path).name) else "program"


def _public_name_of_command(command: str) -> str:
    """Returns a command's public name: its program, which is the first word that sets no variable, and a
    digest.
    """
    command = one_line(command)
    first = next(
        (word for word in shell_words(command) if "=" not in word and word not in ("env", "exec")), ""
    )
    # If the command has backquotes, that first word may still be part of a variable's value, and so be
    # private.
    return _name_with_digest("program" if "`" in command else program_name(first), command)


def _public_name_of_path(path: str, name: str) -> str:
    """Returns a path itself if it stays within the sweep's folder, and otherwise `name` with a digest."""
    is_inside = not path.startswith(("/", "~")) and ".." not in PurePath(path).parts and path.isprintable()
    return path if is_inside else _name_with_digest(name, path)


def _command_or_path_type(
    what: str, allowed_controls: str, public: Callable[[str], str]
) -> ValueType[CommandOrPath]:
    def parse(given: object) -> CommandOrPath:
        if isinstance(given, CommandOrPath):
            return given
        text = os.fspath(given) if isinstance(given, PurePath) else given
        # Python decodes a byte of a file name that is not UTF-8 to a surrogate, which is allowed here.
        plain = re.sub(f"[{allowed_controls}\udc80-\udcff]", "_", text) if isinstance(text, str) else ""
        if not isinstance(text, str) or not text.strip() or not plain.isprintable():
            raise InputError(f"{quote_input(given)} cannot be {what}: write it as printable text in quotes")
        text = text.strip()
        return CommandOrPath(text) if _NAME_WITH_DIGEST.fullmatch(text) else CommandOrPath(public(text), text)

    return ValueType(parse, str)


COMMAND = _command_or_path_type("a command", "\n\t", _public_name_of_command)
FILE = _command_or_path_type("a path", "", lambda path: _public_name_of_path(path, "file"))
PROGRAM_FILE = _command_or_path_type(
    "a path", "", lambda path: _public_name_of_path(path, program_name(path))
)


def path_digest_note(difference: str) -> str:
    """Returns what to add to a message that tells two stored paths apart, whose files may well be equal."""
    note = ". A file# stands for a whole path: to move files, name them in a sweep file beside them"
    return note * (difference.count("file#") > 1)
