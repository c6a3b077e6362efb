"""Starts and stops one process of a user's `server_command`, and writes the chain and payload files that it
is to serve.
"""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Generator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from ..chains import Chains
from ..errors import HostError, ServerError
from ..processes.json_lines import describe_exit
from ..processes.namespaces import Namespace
from ..profile import TlsSettings
from ..server_specs import UserServerSpec
from .output_tail import OutputTail
from .process_tree import ProcessTree

_NICENESS = -10
# The watchdog leads the server's process group. Its input closes when the supervisor exits, even by `kill
# -9`, and it then removes the server's folder and kills the group.
_WATCHDOG_SCRIPT = 'trap "" HUP INT QUIT TERM; read -r _; rm -rf -- "$0"; kill -s KILL 0'


class UserServerProcess:
    """One running copy of a user's server, in a process group and a temporary folder of its own."""

    def __init__(
        self,
        command: UserServerSpec,
        namespace: Namespace,
        port: int,
        tls: TlsSettings,
        chains: Chains,
        payloads: set[int],
    ) -> None:
        self._command, self.port = command, port
        try:
            with ExitStack() as exit_stack:
                folder = Path(tempfile.mkdtemp(prefix="pqttlb-"))
                exit_stack.callback(shutil.rmtree, folder, ignore_errors=True)
                self._output = exit_stack.enter_context(closing(OutputTail()))
                key = exit_stack.enter_context(_open_in_memory_file(chains.server.key_pem))
                watch = ["/bin/sh", "-c", _WATCHDOG_SCRIPT, folder]
                self._watchdog = exit_stack.enter_context(
                    subprocess.Popen(watch, stdin=subprocess.PIPE, process_group=0)
                )
                # The server listens on all addresses, because each lane has its own and the namespace has no
                # others.
                given = {"SERVER": "0.0.0.0", "PORT": port, "GROUP": tls.group, "TRANSPORT": tls.transport}
                given |= _write_server_files(folder, chains, key, payloads)
                variables = {f"PQTTLB_{name}": str(value) for name, value in given.items()}
                with namespace.temporarily_entered():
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
                self._exit_stack = exit_stack.pop_all()
        except OSError as error:
            raise HostError(f"cannot start the server_command: {error}") from None
        self.tree = ProcessTree(self._process.pid, self._watchdog.pid)

    def start_reading_output(self) -> None:
        """Starts draining the server's output in the running event loop."""
        self._output.start_reading()

    @property
    def has_ended(self) -> bool:
        return self._process.returncode is not None

    def close(self) -> None:
        self._exit_stack.close()
        self._process.kill()
        self._process.wait()

    def raise_priority(self) -> None:
        """Lets the server run ahead of other work on the host, and of servers that are still starting, if
        this user may do that.
        """
        with suppress(PermissionError):
            os.setpriority(os.PRIO_PGRP, self._watchdog.pid, _NICENESS)

    def check_alive(self) -> None:
        if (status := self._process.poll()) is not None:
            how = describe_exit(status)
            raise self.error(how if status else f"{how}, but must stay in the foreground")

    def error(self, what: str) -> ServerError:
        output = self._output.text()
        tail = f"Its output ends with:\n{output}" if output else "It printed nothing."
        return ServerError(f"server_command `{self._command.text}` {what}. {tail}")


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


def _write_server_files(
    folder: Path, chains: Chains, key: Path, payloads: Collection[int]
) -> dict[str, Path | str]:
    """Writes the chain and the payloads, and returns their paths by variable name.

    All but the key are world-readable, because a server that starts as root may serve files as another user.
    """
    # The key gets a name that ends in .pem, because some servers infer a file's format from its name.
    (key_link := folder / "key.pem").symlink_to(key)
    files = {
        "chain.pem": chains.server.chain_pem.encode(),
        "client_root.pem": chains.client and chains.client.trust.root_pem.encode(),
        "ocsp.der": chains.server.staple,
    }
    paths: dict[str, Path] = {}
    for name, content in files.items():
        if content:
            paths[Path(name).stem.upper()] = folder / name
            (folder / name).write_bytes(content)
    (folder / "tmp").mkdir(0o700)
    (served := folder / "payloads").mkdir()
    for size in payloads:
        with (served / str(size)).open("wb") as file:
            file.truncate(size)
    for path in (*paths.values(), *served.iterdir()):
        path.chmod(0o644)
    served.chmod(0o755)
    folder.chmod(0o711)
    return {"CLIENT_ROOT": "", "OCSP": "", **paths, "KEY": key_link, "PAYLOADS": served}
