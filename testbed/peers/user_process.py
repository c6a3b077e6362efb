"""Starts and stops one process of a user's `client_command` or `server_command`."""

import errno
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Generator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from ..errors import HostError, ProgramError
from ..processes.json_lines import describe_exit
from ..processes.namespaces import Namespace
from ..program_specs import CommandSpec
from .output_tail import OutputTail
from .process_tree import ProcessTree, list_processes

_NICENESS = -10
# The watchdog leads the program's process group. Its input closes when the supervisor exits, even by `kill
# -9`, and it then removes the program's folder and kills the group.
_WATCHDOG_SCRIPT = 'trap "" HUP INT QUIT TERM; read -r _; rm -rf -- "$0"; kill -s KILL 0'


class ProgramFolder:
    """The temporary folder of one process, in which it finds the files that it is given."""

    def __init__(self, stack: ExitStack) -> None:
        self.path, self._stack = Path(tempfile.mkdtemp(prefix="pqttlb-")), stack
        stack.callback(shutil.rmtree, self.path, ignore_errors=True)
        self.path.chmod(0o711)
        (self.path / "tmp").mkdir(0o700)

    def write(self, name: str, content: bytes) -> Path:
        """The file is world-readable, because a program that starts as root may go on as another user."""
        (path := self.path / name).write_bytes(content)
        path.chmod(0o644)
        return path

    def write_secret(self, name: str, text: str) -> Path:
        """Returns a link to a file in memory. Its name matters to programs that infer a format from it."""
        (link := self.path / name).symlink_to(self._stack.enter_context(_open_in_memory_file(text)))
        return link


class UserProcess:
    """One running copy of a user's program, in a process group and a temporary folder of its own.

    `prepare` fills that folder, and returns the variables that the program gets.
    """

    def __init__(
        self,
        command: CommandSpec,
        namespace: Namespace,
        prepare: Callable[[ProgramFolder], Mapping[str, object]],
    ) -> None:
        self._command, others = command, list_processes()
        try:
            with ExitStack() as exit_stack:
                self.folder = ProgramFolder(exit_stack)
                self.output = exit_stack.enter_context(closing(OutputTail()))
                watch = ["/bin/sh", "-c", _WATCHDOG_SCRIPT, self.folder.path]
                self._watchdog = exit_stack.enter_context(
                    subprocess.Popen(watch, stdin=subprocess.PIPE, process_group=0)
                )
                # A proxy cannot be reached from a lane, and would only keep a program from connecting.
                inherited = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
                given = {name: str(value) for name, value in prepare(self.folder).items()}
                with namespace.temporarily_entered():
                    self._process = subprocess.Popen(
                        command.text,
                        shell=True,
                        cwd=command.folder,
                        env=inherited | given | {"TMPDIR": str(self.folder.path / "tmp")},
                        stdin=subprocess.DEVNULL,
                        stdout=self.output.writer,
                        stderr=self.output.writer,
                        process_group=self._watchdog.pid,
                    )
                self._exit_stack = exit_stack.pop_all()
        except OSError as error:
            remedy = ": make room for temporary files, or set TMPDIR" * (error.errno == errno.ENOSPC)
            raise HostError(f"cannot start the {command.key}: {error}{remedy}") from None
        self.pid = self._process.pid
        self.tree = ProcessTree(self.pid, self._watchdog.pid, others=others)

    @property
    def has_ended(self) -> bool:
        return self._process.returncode is not None

    def kill_and_reap(self) -> tuple[int, int]:
        """Returns the exit status, and the CPU time in ns of the process and its reaped children."""
        os.kill(self.pid, signal.SIGKILL)
        _, status, usage = os.wait4(self.pid, 0)
        self._process.returncode = os.waitstatus_to_exitcode(status)
        return self._process.returncode, round((usage.ru_utime + usage.ru_stime) * 1e9)

    def close(self) -> None:
        self._exit_stack.close()
        self._process.kill()
        self._process.wait()

    def raise_priority(self) -> None:
        """Lets the program run ahead of other work on the host, and of programs that are still starting, if
        this user may do that.
        """
        with suppress(PermissionError):
            os.setpriority(os.PRIO_PGRP, self._watchdog.pid, _NICENESS)

    def check_alive(self) -> None:
        if (status := self._process.poll()) is not None:
            how = describe_exit(status)
            raise program_error(
                self._command,
                how if status else f"{how}, but must stay in the foreground",
                self.output.text(),
            )


def program_error(command: CommandSpec, what: str, output: str) -> ProgramError:
    tail = f"Its output ends with:\n{output}" if output else "It printed nothing."
    return ProgramError(f"{command.key} `{command.text}` {what}. {tail}")


@contextmanager
def _open_in_memory_file(text: str) -> Generator[Path]:
    """Yields the path of a file that is on no disk, that only this user can open, and that disappears with
    this process.
    """
    with open(os.memfd_create("key"), "w") as file:  # noqa: PTH123
        os.fchmod(file.fileno(), 0o600)
        file.write(text)
        file.flush()
        yield Path(f"/proc/{os.getpid()}/fd/{file.fileno()}")
