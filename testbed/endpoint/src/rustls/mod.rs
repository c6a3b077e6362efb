//! This module configures rustls, on AWS-LC, to match s2n-tls: the same cipher suites, record
//! size and tickets.

mod hooks;
mod session;
mod verifier;

use std::sync::Arc;

use anyhow::{Context, Result};
use rustls::client::Resumption;
use rustls::compress::{self, CertCompressor, CertDecompressor};
use rustls::crypto::aws_lc_rs::{self as aws_lc, Ticketer, cipher_suite};
use rustls::crypto::{CryptoProvider, SupportedKxGroup};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{PrivateKeyDer, ServerName};
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, ClientConnection, Connection, RootCertStore, ServerConfig, ServerConnection};

use crate::http_messages::MAX_RECORD_BYTES;
use crate::scheme;
use crate::tls::CertificateCompression::{Brotli, Zlib};
use crate::tls::{self, ExpectedPeer, HandshakeKind, Identity, Profile, Role};
use hooks::OfferedKeyShares::{AllGroups, SecondGroupOnly};
pub use hooks::{forget_ticket, has_ticket, reset_handshake_flags};
pub use session::{classify_error_text, negotiated_params};

/// rustls's limit on the size of a record includes the record's header.
const MAX_FRAGMENT_BYTES: Option<usize> = Some(MAX_RECORD_BYTES as usize + session::RECORD_HEADER_BYTES);

/// A `RustlsConfig` is a profile as rustls takes it. A client's also has the name of the server to verify.
#[derive(Clone)]
pub enum RustlsConfig {
    Client(Arc<ClientConfig>, ServerName<'static>),
    Server(Arc<ServerConfig>),
}

impl RustlsConfig {
    pub fn new(role: Role, profile: &Profile, alpn: &[Vec<u8>]) -> Result<Self> {
        let group = match profile.group_parts.as_slice() {
            [] => find_group(&profile.group),
            parts => scheme::private_group(parts),
        };
        let groups = std::iter::once(group).chain(profile.second_group.as_deref().map(find_group));
        let schemes = profile.peer.as_ref().map_or(&[][..], |peer| &peer.trust.schemes);
        let own = aws_lc::default_provider();
        let provider = Arc::new(CryptoProvider {
            cipher_suites: vec![
                cipher_suite::TLS13_AES_128_GCM_SHA256,
                cipher_suite::TLS13_AES_256_GCM_SHA384,
                cipher_suite::TLS13_CHACHA20_POLY1305_SHA256,
            ],
            kx_groups: groups.collect::<Result<_>>()?,
            signature_verification_algorithms: scheme::with_schemes(
                own.signature_verification_algorithms,
                schemes,
            ),
            ..own
        });
        match role {
            Role::Client => build_client_config(profile, provider, alpn),
            Role::Server => build_server_config(profile, provider, alpn),
        }
    }

    pub fn new_session<S>(&self, stream: S) -> session::RustlsSession<S> {
        session::RustlsSession::new(self.clone(), stream)
    }

    fn new_connection(&self) -> Result<Connection, rustls::Error> {
        Ok(match self {
            Self::Client(config, host) => ClientConnection::new(config.clone(), host.clone())?.into(),
            Self::Server(config) => ServerConnection::new(config.clone())?.into(),
        })
    }
}

fn build_client_config(
    profile: &Profile,
    provider: Arc<CryptoProvider>,
    alpn: &[Vec<u8>],
) -> Result<RustlsConfig> {
    let peer = profile.peer.as_ref().context("a client needs a peer")?;
    let algorithms = provider.signature_verification_algorithms;
    let verifier = verifier::CredentialVerifier { peer: peer.clone(), roots: load_roots(peer)?, algorithms };
    let identity = profile.identity.as_ref().map(|pem| load_identity(pem, &provider)).transpose()?;
    let mut config = ClientConfig::builder_with_provider(provider)
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_client_cert_resolver(Arc::new(hooks::ClientCertificateResolver(identity.map(Arc::new))));
    config.alpn_protocols = alpn.to_vec();
    config.max_fragment_size = MAX_FRAGMENT_BYTES;
    config.key_log = Arc::new(hooks::KeyLogWriter);
    config.kx_selector =
        if profile.handshake == HandshakeKind::Retry { &SecondGroupOnly } else { &AllGroups };
    config.resumption = if profile.handshake.resumes() {
        Resumption::store(Arc::new(hooks::ThreadLocalTicketStore))
    } else {
        Resumption::disabled()
    };
    config.enable_early_data = profile.handshake == HandshakeKind::ZeroRtt;
    (config.cert_compressors, config.cert_decompressors) = certificate_compression_codecs(profile);
    Ok(RustlsConfig::Client(Arc::new(config), peer.host.clone().try_into().context("bad host name")?))
}

fn build_server_config(
    profile: &Profile,
    provider: Arc<CryptoProvider>,
    alpn: &[Vec<u8>],
) -> Result<RustlsConfig> {
    let identity = load_identity(profile.identity.as_ref().context("a server needs a chain")?, &provider)?;
    let verifier = match &profile.peer {
        // The CertificateRequest names no certificate authorities, because that of s2n-tls names none either.
        Some(peer) => WebPkiClientVerifier::builder_with_provider(load_roots(peer)?, provider.clone())
            .clear_root_hint_subjects()
            .build()?,
        None => WebPkiClientVerifier::no_client_auth(),
    };
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_client_cert_verifier(verifier)
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
    config.max_fragment_size = MAX_FRAGMENT_BYTES;
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.key_log = Arc::new(hooks::KeyLogWriter);
    config.alpn_protocols = alpn.to_vec();
    config.send_tls13_tickets = profile.handshake.resumes().into();
    match profile.handshake {
        HandshakeKind::Resumed => config.ticketer = Ticketer::new()?,
        // rustls takes early data only with tickets that it stores, so that each can be used once. QUIC
        // allows no other limit on early data than this one.
        HandshakeKind::ZeroRtt => {
            (config.session_storage, config.max_early_data_size) =
                (Arc::new(hooks::ThreadLocalSessionStore), u32::MAX);
        }
        HandshakeKind::Full | HandshakeKind::Retry => (),
    }
    (config.cert_compressors, config.cert_decompressors) = certificate_compression_codecs(profile);
    Ok(RustlsConfig::Server(Arc::new(config)))
}

pub fn find_group(name: &str) -> Result<&'static dyn SupportedKxGroup> {
    let has_name = |group: rustls::NamedGroup| group.as_str().is_some_and(|n| n.eq_ignore_ascii_case(name));
    let group = aws_lc::ALL_KX_GROUPS.iter().copied().find(|group| has_name(group.name()));
    group.with_context(|| format!("rustls has no {name}"))
}

fn load_identity(identity: &Identity, provider: &CryptoProvider) -> Result<CertifiedKey> {
    let key = PrivateKeyDer::from_pem_slice(identity.key_pem.as_bytes())?;
    let chain = tls::parse_certificates(&identity.chain_pem)?;
    let certified = match &identity.provider {
        Some(provider) => CertifiedKey::new(chain, scheme::signing_key(provider, key.secret_der())?),
        None => CertifiedKey::from_der(chain, key, provider).context("bad chain or key")?,
    };
    Ok(CertifiedKey { ocsp: identity.staple()?, ..certified })
}

fn load_roots(peer: &ExpectedPeer) -> Result<Arc<RootCertStore>> {
    let mut roots = RootCertStore::empty();
    for root in tls::parse_certificates(&peer.trust.root_pem)? {
        roots.add(root).context("bad root certificate")?;
    }
    Ok(roots.into())
}

/// Returns the certificate compressor and decompressor that a profile asks for, if any. rustls caches a
/// compressed chain, so only a profile's first connection, which is untimed, pays for compressing.
fn certificate_compression_codecs(
    profile: &Profile,
) -> (Vec<&'static dyn CertCompressor>, Vec<&'static dyn CertDecompressor>) {
    match profile.compression {
        None => (Vec::new(), Vec::new()),
        Some(Zlib) => (vec![compress::ZLIB_COMPRESSOR], vec![&hooks::ZLIB_DECOMPRESSOR]),
        Some(Brotli) => (vec![compress::BROTLI_COMPRESSOR], vec![&hooks::BROTLI_DECOMPRESSOR]),
    }
}
