"""Words the remedy for a missing capability to suit the kind of host: a container, a pod, WSL or
plain Linux.
"""

import os
from pathlib import Path

# Each entry has a sysctl, the value at which it forbids namespaces, and a value at which it allows them.
_NAMESPACE_SYSCTLS = (
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("user.max_user_namespaces", "0", "1000"),
    ("user.max_net_namespaces", "0", "1000"),
)


def namespace_remedy(root: Path = Path("/")) -> str:
    """Returns a remedy for every visible obstacle to making namespaces.

    It must be called before entering a user namespace, inside which the limits read differently.
    """
    if _kernel_release(root).endswith("-Microsoft"):
        return "WSL 1 has no Linux kernel: convert with `wsl --set-version NAME 2`"
    settings = [f"{name}={on}" for name, off, on in _NAMESPACE_SYSCTLS if _read_sysctl(root, name) == off]
    where = " on the host" * _in_container(root)
    remedies = [f"allow namespaces with `sudo sysctl {' '.join(settings)}`{where}"] * bool(settings)
    if _in_pod(root):
        remedies.append("give the pod's container `privileged: true` in its securityContext")
    elif _in_container(root):
        remedies.append("start the container with `--privileged`: Docker's default profile denies namespaces")
    return ", and ".join(remedies) or "run as root, or on a host that allows user namespaces"


def netem_remedy(root: Path = Path("/")) -> str:
    if "microsoft" in _kernel_release(root).lower():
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
    """Tells whether this is a Kubernetes pod. containerd leaves no marker file, but the kubelet sets this
    variable and mounts this path.
    """
    return "KUBERNETES_SERVICE_HOST" in os.environ or (root / "run/secrets/kubernetes.io").exists()


def _kernel_release(root: Path) -> str:
    return _read_sysctl(root, "kernel.osrelease")


def _read_sysctl(root: Path, name: str) -> str:
    try:
        return root.joinpath("proc/sys", *name.split(".")).read_text().strip()
    except OSError:
        return ""
