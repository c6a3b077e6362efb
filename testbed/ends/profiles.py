"""A profile as the endpoint takes it: `Profile` in its tls.rs."""

from typing import Any

from ..chains import Chain, Chains
from ..trial import Tls


def ends_of(tls: Tls, chains: Chains) -> dict[str, dict[str, Any]]:
    """The `client`'s and the `server`'s. Each holds only its own key."""
    both = {
        "stack": tls.stack,
        "group": tls.group,
        "handshake": tls.handshake,
        "compression": tls.certificate_compression,
        "x25519": tls.x25519,
    }
    return {
        "client": {**both, "second_group": tls.other_group, **_parties(chains.client, chains.server)},
        "server": {**both, **_parties(chains.server, chains.client)},
    }


def _parties(own: Chain | None, peer: Chain | None) -> dict[str, object]:
    return {
        "identity": own and {"chain_pem": own.chain_pem, "key_pem": own.key_pem},
        "peer": peer
        and {
            "host": peer.host,
            "verify_host_name": peer.lists_host,
            "root_pem": peer.root_pem,
            "chain_pem": peer.chain_pem,
        },
    }
