"""Starts the process of a `server_command`, with the files that it is to serve, and ends it."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Generator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from ..chains import Chains
from ..errors import HostError, ServerError
from ..processes.namespaces import Namespace
from ..server_specs import UserServerSpec
from .output_tail import OutputTail
from .process_tree import ProcessTree

_NICENESS = -10
# It leads the server's process group, and its input ends when ours does, however we end.
_WATCHDOG = 'trap "" HUP INT QUIT TERM; read -r _; rm -rf -- "$0"; kill -s KILL 0'


class UserServerProcess:
    """One running copy of a user's server, in a process group and a temporary folder of its own."""

    def __init__(
        self,
        command: UserServerSpec,
        namespace: Namespace,
        port: int,
        group: str,
        chains: Chains,
        payloads: Collection[int],
    ) -> None:
        self._command, self.port = command, port
        try:
            with ExitStack() as at_end:
                folder = Path(tempfile.mkdtemp(prefix="pqttlb-"))
                at_end.callback(shutil.rmtree, folder, ignore_errors=True)
                self._output = at_end.enter_context(closing(OutputTail()))
                key = at_end.enter_context(_in_memory(chains.server.key_pem))
                watch = ["/bin/sh", "-c", _WATCHDOG, folder]
                self._watchdog = at_end.enter_context(
                    subprocess.Popen(watch, stdin=subprocess.PIPE, process_group=0)
                )
                # Every lane has an address of its own, and the namespace has no others.
                given = {"SERVER": "0.0.0.0", "PORT": port, "GROUP": group}
                given |= _lay_out(folder, chains, key, payloads)
                variables = {f"PQTTLB_{name}": str(value) for name, value in given.items()}
                with namespace.entered():
                    self._process = subprocess.Popen(
                        command.text,
                        shell=True,
                        cwd=command.folder,
                        env={**os.environ, **variables, "TMPDIR": str(folder / "tmp")},
                        stdin=subprocess.DEVNULL,
                        stdout=self._output.writer,
                        stderr=self._output.writer,
                        process_group=self._watchdog.pid,
                    )
                self._at_end = at_end.pop_all()
        except OSError as error:
            raise HostError(f"cannot start the server_command: {error}") from None
        self.tree = ProcessTree(self._process.pid, self._watchdog.pid)

    def read_output(self) -> None:
        """From now on, in the running event loop."""
        self._output.follow()

    @property
    def has_ended(self) -> bool:
        return self._process.returncode is not None

    def close(self) -> None:
        self._at_end.close()
        self._process.kill()
        self._process.wait()

    def raise_priority(self) -> None:
        """Where that is allowed, it then runs ahead of the host's other work and of servers that start."""
        with suppress(PermissionError):
            os.setpriority(os.PRIO_PGRP, self._watchdog.pid, _NICENESS)

    def check_alive(self) -> None:
        if (status := self._process.poll()) is not None:
            how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
            raise self.error(how if status else f"{how}, but must stay in the foreground")

    def error(self, what: str) -> ServerError:
        output = self._output.text()
        told = f"Its output ends with:\n{output}" if output else "It printed nothing."
        return ServerError(f"server_command `{self._command.text}` {what}. {told}")


@contextmanager
def _in_memory(text: str) -> Generator[Path]:
    """A file that lies on no disk, that only this user can open, and that ends with this process."""
    with open(os.memfd_create("key"), "w") as file:  # noqa: PTH123
        os.fchmod(file.fileno(), 0o600)
        file.write(text)
        file.flush()
        yield Path(f"/proc/{os.getpid()}/fd/{file.fileno()}")


def _lay_out(folder: Path, chains: Chains, key: Path, payloads: Collection[int]) -> dict[str, Path | str]:
    """Only the key is private: a server that starts as root may serve as another user."""
    # Some servers tell a file's format from its name.
    (key_link := folder / "key.pem").symlink_to(key)
    texts = {"CHAIN": chains.server.chain_pem}
    if chains.client:
        texts["CLIENT_ROOT"] = chains.client.root_pem
    paths = {name: folder / f"{name.lower()}.pem" for name in texts}
    for name, path in paths.items():
        path.write_text(texts[name])
    (folder / "tmp").mkdir(0o700)
    (served := folder / "payloads").mkdir()
    for size in payloads:
        with (served / str(size)).open("wb") as file:
            file.truncate(size)
    for path in (*paths.values(), *served.iterdir()):
        path.chmod(0o644)
    served.chmod(0o755)
    folder.chmod(0o711)
    return {"CLIENT_ROOT": "", **paths, "KEY": key_link, "PAYLOADS": served}
