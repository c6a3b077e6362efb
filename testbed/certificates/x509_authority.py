"""Issues X.509 chains, in which each certificate is signed by the key of the next."""

from collections.abc import Sequence
from dataclasses import replace

from .credential import Credential
from .scts import CtLog, with_new_scts
from .signing import SigningKey, sign_certificate
from .templates import CertificateTemplate, random_serial, root_template_for


class X509Authority:
    """The signed intermediates and the root of a chain. It is an `Authority`."""

    def __init__(
        self,
        templates: Sequence[CertificateTemplate],
        keys: Sequence[SigningKey],
        logs: Sequence[CtLog],
        *,
        sends_intermediates: bool,
    ) -> None:
        """`templates` run from the leaf upwards, and `keys` from the leaf's issuer up to the root."""
        intermediates = list(map(sign_certificate, templates[1:], keys, keys[1:]))
        root = sign_certificate(root_template_for(templates), keys[-1], keys[-1])
        self.key, self.path_keys, self._logs = keys[0], keys, logs
        self._sent, self._anchor = (
            (intermediates, root) if sends_intermediates else ([], [*intermediates, root][0])
        )

    def issue(self, leaf: CertificateTemplate, key: SigningKey, more_serial_bytes: int) -> Credential:
        if more_serial_bytes:
            serial_bytes = leaf.serial.bit_length() // 8 + 1 + more_serial_bytes
            leaf = replace(leaf, serial=random_serial(max(1, serial_bytes)))
        signed = sign_certificate(with_new_scts(leaf, key, self.key, self._logs), key, self.key)
        return Credential((signed, *self._sent), self._anchor, tuple(log.key for log in self._logs))
