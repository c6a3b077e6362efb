"""Tells the endpoint whose code runs a scheme, in the form of its `scheme::Provider`."""

from collections.abc import Mapping

from .liboqs import load_algorithm
from .scheme import Scheme

Provider = Mapping[str, str | int]


def provider_of(scheme: Scheme) -> Provider:
    """Returns a scheme's provider. If that is liboqs, its library is built now unless it exists."""
    if scheme.liboqs_id:
        algorithm = load_algorithm(scheme)
        return {"provider": "liboqs", "library": str(algorithm.library_path), "name": algorithm.name}
    sizes = {"public_key_bytes": scheme.public_key_bytes, "output_bytes": scheme.output_bytes}
    times = {f"{operation}_ns": ns for operation, ns in zip(scheme.operations, scheme.times_ns, strict=True)}
    return {"provider": "emulated", **sizes, **times}
