//! TLS by rustls on AWS-LC, set up as s2n-tls is: the same suites, records and number of tickets.

mod any_name;
mod hooks;
mod session;

use std::sync::Arc;

use anyhow::{Context, Result};
use rustls::client::{Resumption, WebPkiServerVerifier};
use rustls::compress::{self, CertCompressor, CertDecompressor};
use rustls::crypto::aws_lc_rs::{self as aws_lc, Ticketer, cipher_suite};
use rustls::crypto::{CryptoProvider, SupportedKxGroup};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{PrivateKeyDer, ServerName};
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, ClientConnection, Connection, RootCertStore, ServerConfig, ServerConnection};

use crate::tls::{self, Compression, Handshake, Identity, Peer, Profile, RECORD_BYTES, Role};
pub use hooks::forget_ticket;

/// rustls counts the record's header in.
const FRAGMENT_BYTES: Option<usize> = Some(RECORD_BYTES as usize + session::HEADER_BYTES);

#[derive(Clone)]
pub enum Config {
    Client(Arc<ClientConfig>, ServerName<'static>),
    Server(Arc<ServerConfig>),
}

impl Config {
    pub fn new(role: Role, profile: &Profile) -> Result<Self> {
        let groups = [Some(&profile.group), profile.second_group.as_ref()];
        let provider = Arc::new(CryptoProvider {
            cipher_suites: vec![
                cipher_suite::TLS13_AES_128_GCM_SHA256,
                cipher_suite::TLS13_AES_256_GCM_SHA384,
                cipher_suite::TLS13_CHACHA20_POLY1305_SHA256,
            ],
            kx_groups: groups.into_iter().flatten().map(|name| group(name)).collect::<Result<_>>()?,
            ..aws_lc::default_provider()
        });
        if role == Role::Client { client(profile, provider) } else { server(profile, provider) }
    }

    pub fn open<S>(&self, stream: S) -> session::Rustls<S> {
        session::Rustls::new(self.clone(), stream)
    }

    fn connection(&self) -> Result<Connection, rustls::Error> {
        Ok(match self {
            Self::Client(config, host) => {
                hooks::forget_seen();
                ClientConnection::new(config.clone(), host.clone())?.into()
            }
            Self::Server(config) => ServerConnection::new(config.clone())?.into(),
        })
    }
}

fn client(profile: &Profile, provider: Arc<CryptoProvider>) -> Result<Config> {
    let peer = profile.peer.as_ref().context("a client needs a peer")?;
    let own = profile.identity.as_ref().map(|own| certified(own, &provider)).transpose()?;
    let mut config = ClientConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_root_certificates(roots(peer)?)
        .with_client_cert_resolver(Arc::new(hooks::ClientCertificate(own.map(Arc::new))));
    if !peer.verify_host_name {
        let verifier = WebPkiServerVerifier::builder_with_provider(roots(peer)?.into(), provider).build()?;
        config.dangerous().set_certificate_verifier(Arc::new(any_name::AnyName(verifier)));
    }
    config.max_fragment_size = FRAGMENT_BYTES;
    config.key_log = Arc::new(hooks::Secrets);
    config.kx_selector = match profile.handshake {
        Handshake::Retry => &hooks::Shares::Second,
        _ => &hooks::Shares::All,
    };
    config.resumption = match profile.handshake {
        Handshake::Resumed => Resumption::store(Arc::new(hooks::ThreadsTicket)),
        _ => Resumption::disabled(),
    };
    config.cert_compressors = compressors(profile);
    config.cert_decompressors = decompressors(profile);
    Ok(Config::Client(Arc::new(config), peer.host.clone().try_into().context("bad host name")?))
}

fn server(profile: &Profile, provider: Arc<CryptoProvider>) -> Result<Config> {
    let own = certified(profile.identity.as_ref().context("a server needs a chain")?, &provider)?;
    let verifier = match &profile.peer {
        // s2n-tls names no authorities in its request either.
        Some(peer) => WebPkiClientVerifier::builder_with_provider(roots(peer)?.into(), provider.clone())
            .clear_root_hint_subjects()
            .build()?,
        None => WebPkiClientVerifier::no_client_auth(),
    };
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_client_cert_verifier(verifier)
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(own)));
    config.max_fragment_size = FRAGMENT_BYTES;
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    if profile.handshake == Handshake::Resumed {
        (config.ticketer, config.send_tls13_tickets) = (Ticketer::new()?, 1);
    }
    config.cert_compressors = compressors(profile);
    config.cert_decompressors = decompressors(profile);
    Ok(Config::Server(Arc::new(config)))
}

fn group(name: &str) -> Result<&'static dyn SupportedKxGroup> {
    let mut groups = aws_lc::ALL_KX_GROUPS.iter().copied();
    let named = groups.find(|group| group.name().as_str().is_some_and(|own| own.eq_ignore_ascii_case(name)));
    named.with_context(|| format!("rustls has no {name}"))
}

fn certified(own: &Identity, provider: &CryptoProvider) -> Result<CertifiedKey> {
    let key = PrivateKeyDer::from_pem_slice(own.key_pem.as_bytes())?;
    CertifiedKey::from_der(tls::certificates(&own.chain_pem)?, key, provider).context("bad chain or key")
}

fn roots(peer: &Peer) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    for root in tls::certificates(&peer.root_pem)? {
        roots.add(root).context("bad root certificate")?;
    }
    Ok(roots)
}

/// rustls keeps what it has compressed, so only the untimed first connection pays for that.
fn compressors(profile: &Profile) -> Vec<&'static dyn CertCompressor> {
    Vec::from_iter(profile.compression.map(|compression| match compression {
        Compression::Zlib => compress::ZLIB_COMPRESSOR,
        Compression::Brotli => compress::BROTLI_COMPRESSOR,
    }))
}

fn decompressors(profile: &Profile) -> Vec<&'static dyn CertDecompressor> {
    Vec::from_iter(profile.compression.map(|compression| match compression {
        Compression::Zlib => &hooks::Watched(compress::ZLIB_DECOMPRESSOR) as &dyn CertDecompressor,
        Compression::Brotli => &hooks::Watched(compress::BROTLI_DECOMPRESSOR),
    }))
}
