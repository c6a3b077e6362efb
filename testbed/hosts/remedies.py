"""What to do on this kind of host when it lacks something."""

import os
from pathlib import Path

# Each setting, the value at which it denies namespaces, and one at which it allows them.
_SWITCHES = (
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("user.max_user_namespaces", "0", "1000"),
    ("user.max_net_namespaces", "0", "1000"),
)


def namespace_remedy(root: Path = Path("/")) -> str:
    """For every obstacle that can be seen. Ask before entering a user namespace, which has other limits."""
    if _release(root).endswith("-Microsoft"):
        return "WSL 1 has no Linux kernel: convert with `wsl --set-version NAME 2`"
    settings = [
        f"{name}={allowing}" for name, denying, allowing in _SWITCHES if _sysctl(root, name) == denying
    ]
    where = " on the host" * _in_container(root)
    remedies = [f"allow namespaces with `sudo sysctl {' '.join(settings)}`{where}"] * bool(settings)
    if _in_pod(root):
        remedies.append("give the pod's container `privileged: true` in its securityContext")
    elif _in_container(root):
        remedies.append("start the container with `--privileged`: Docker's default profile denies namespaces")
    return ", and ".join(remedies) or "run as root, or on a host that allows user namespaces"


def netem_remedy(root: Path = Path("/")) -> str:
    if "microsoft" in _release(root).lower():
        return "try `wsl --update` and `sudo modprobe sch_netem`, or a WSL kernel with CONFIG_NET_SCH_NETEM"
    if _in_container(root):
        return "run `sudo modprobe sch_netem` outside the container; Docker Desktop's kernel may lack it"
    return "install the kernel's extra modules and run `sudo modprobe sch_netem`, or use scripts/netem-vm"


def realtime_remedy(root: Path = Path("/")) -> str:
    if _in_container(root):
        return "start the container with `--cap-add SYS_NICE`"
    return "run as root, or allow it with `rtprio 49` in /etc/security/limits.conf"


def _in_container(root: Path) -> bool:
    return (root / ".dockerenv").exists() or (root / "run/.containerenv").exists() or _in_pod(root)


def _in_pod(root: Path) -> bool:
    """containerd leaves no file of its own, but the kubelet gives every container these."""
    return "KUBERNETES_SERVICE_HOST" in os.environ or (root / "run/secrets/kubernetes.io").exists()


def _release(root: Path) -> str:
    return _sysctl(root, "kernel.osrelease")


def _sysctl(root: Path, name: str) -> str:
    try:
        return root.joinpath("proc/sys", *name.split(".")).read_text().strip()
    except OSError:
        return ""
