"""Creates and enters anonymous network namespaces. One exists only while a process is in it or has it open,
so none outlasts a run.
"""

import ctypes
import os
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ..errors import HostError
from ..hosts.remedies import namespace_remedy

# Python has os.unshare and os.setns only from 3.12 on.
_LIBC = ctypes.CDLL(None, use_errno=True)
_CLONE_NEWUSER = 0x1000_0000
_CLONE_NEWNET = 0x4000_0000
_CLONE_NEWNS = 0x0002_0000
_MS_BIND, _MS_REC, _MS_SLAVE = 0x1000, 0x4000, 0x8_0000


def _check_errno(result: int) -> None:
    if result != 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))


def leave_host_network() -> None:
    """Moves this process permanently into an empty network namespace, from which it may create more.

    Without root, that needs a user namespace, which only a single-threaded process may enter.
    """
    remedy = namespace_remedy()
    try:
        try:
            _check_errno(_LIBC.unshare(_CLONE_NEWNET))
        except PermissionError:
            _become_root_of_new_user_namespace()
            _check_errno(_LIBC.unshare(_CLONE_NEWNET))
    except OSError as error:
        raise HostError(f"cannot make a network namespace ({error.strerror}): {remedy}") from None


def _become_root_of_new_user_namespace() -> None:
    user, group = os.geteuid(), os.getegid()
    _check_errno(_LIBC.unshare(_CLONE_NEWUSER))
    # This process becomes user 0 of the namespace, so that its children keep their capabilities when they
    # exec.
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"0 {user} 1")
    Path("/proc/self/gid_map").write_text(f"0 {group} 1")


def join_namespaces(user: Path, network: Path) -> None:
    """Moves this process, which must be single-threaded, into the given user namespace and
    network namespace.
    """
    with user.open("rb") as user_file, network.open("rb") as network_file:
        if not user.samefile("/proc/self/ns/user"):
            _check_errno(_LIBC.setns(user_file.fileno(), _CLONE_NEWUSER))
        _check_errno(_LIBC.setns(network_file.fileno(), _CLONE_NEWNET))


def replace_files_for_thread(replacements: Mapping[Path, Path]) -> None:
    """Makes the calling thread and its children see other files at these paths, for the rest of their lives.

    The thread gets a mount namespace of its own, from which no mount spreads to the host's.
    """
    try:
        _check_errno(_LIBC.unshare(_CLONE_NEWNS))
        _check_errno(_LIBC.mount(None, b"/", None, ctypes.c_ulong(_MS_REC | _MS_SLAVE), None))
        for path, other in replacements.items():
            _check_errno(_LIBC.mount(bytes(other), bytes(path), None, ctypes.c_ulong(_MS_BIND), None))
    except OSError as error:
        raise HostError(
            f"cannot give a client_command its own /etc/hosts ({error.strerror}): allow mounts, as Docker's "
            "--privileged does"
        ) from None


@contextmanager
def _restore_namespace_on_exit() -> Generator[None]:
    with Path("/proc/thread-self/ns/net").open("rb") as here:
        try:
            yield
        finally:
            _check_errno(_LIBC.setns(here.fileno(), _CLONE_NEWNET))


class Namespace:
    """A new anonymous network namespace, which this process holds open by a file descriptor."""

    def __init__(self) -> None:
        with _restore_namespace_on_exit():
            _check_errno(_LIBC.unshare(_CLONE_NEWNET))
            self.fd = os.open("/proc/thread-self/ns/net", os.O_RDONLY)

    def close(self) -> None:
        os.close(self.fd)

    @property
    def path(self) -> Path:
        """The path in /proc by which other processes of this user can join the namespace."""
        return Path(f"/proc/{os.getpid()}/fd/{self.fd}")

    def enter(self) -> None:
        """Moves the calling thread into the namespace."""
        _check_errno(_LIBC.setns(self.fd, _CLONE_NEWNET))

    @contextmanager
    def temporarily_entered(self) -> Generator[None]:
        """Sockets and processes made inside the block belong to the namespace, and stay in it.

        The block must not await anything, because every other task of the thread would run in the namespace.
        """
        with _restore_namespace_on_exit():
            self.enter()
            yield

    def read_sysctl(self, name: str) -> str | None:
        """Returns a sysctl's value in the namespace, or None if this kernel lacks the sysctl."""
        with self.temporarily_entered():
            path = _sysctl_path(name)
            return " ".join(path.read_text().split()) if path.exists() else None

    def write_sysctl(self, name: str, value: str) -> None:
        with self.temporarily_entered():
            _sysctl_path(name).write_text(value)


def _sysctl_path(name: str) -> Path:
    return Path("/proc/sys", *name.split("."))
