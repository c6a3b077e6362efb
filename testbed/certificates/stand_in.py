"""Works out the algorithms and the templates of a stand-in, which is a user's chain with new keys."""

from dataclasses import replace
from pathlib import Path

from ..errors import ProfileError
from ..profile import CertificateSpec
from .templates import CertificateTemplate, template_from_certificate
from .user_chain import UserChain


def stand_in_algorithms(spec: CertificateSpec, original: UserChain, path: Path) -> tuple[str, ...]:
    """Returns the algorithms for a copy of a user's chain. `signature` replaces all of them, and `issuers`
    those above the leaf.
    """
    leaf, *issuers = [spec.signature] * len(original.algorithms) if spec.signature else original.algorithms
    if spec.credential.is_merkle_tree:
        return spec.credential.levels(leaf, spec.issuers or [leaf])
    for key, is_set in (("issuers", spec.issuers), ("ocsp", spec.credential.is_stapled)):
        if is_set and original.is_self_signed:
            raise ProfileError(key, f"{path} is self-signed, and so has no issuer: leave {key} out")
    if spec.issuers and len(spec.issuers) != len(issuers):
        raise ProfileError(
            "issuers",
            f"{path} has {' > '.join(original.algorithms[1:])} above its leaf: name one for each, as in "
            f'"{" > ".join([spec.issuers[0]] * len(issuers))}"',
        )
    return leaf, *(spec.issuers or issuers)


def stand_in_templates(original: UserChain, algorithms: tuple[str, ...]) -> list[CertificateTemplate]:
    """Returns a template for each of the user's certificates that has an issuer among `algorithms`."""
    templates: list[CertificateTemplate] = []
    for level, certificate in enumerate(original.sent[: len(algorithms) - 1]):
        template = template_from_certificate(certificate)
        if algorithms[level + 1] != original.algorithms[level + 1]:
            template = template.for_another_signer()
        if algorithms[level] != original.algorithms[level] and not algorithms[level].startswith("RSA-"):
            template = template.with_signing_key_usage()
        templates.append(replace(template, is_self_signed=original.is_self_signed))
    return templates
