//! This module turns a profile's TLS configuration and a sample's settings into quinn's configuration.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use bytes::Bytes;
use quinn_proto::congestion::{ControllerFactory, CubicConfig, NewRenoConfig};
use quinn_proto::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use quinn_proto::{
    ClientConfig, Endpoint, ServerConfig, TokenLog, TokenReuseError, TokenStore, TransportConfig,
    ValidationTokenConfig, VarInt,
};
use serde::Deserialize;

use super::DATAGRAM_BYTES;
use super::tls::RecordingConfig;
use crate::multiplexing::MAX_OPEN_REQUESTS;
use crate::rustls::RustlsConfig;

/// quinn draws the length of a reserved transport parameter at random. With a fixed seed, every handshake
/// of a profile has the same size, unless it needs a further Retry. Keys and connection IDs do not come from
/// this seed.
const RNG_SEED: [u8; 32] = [1; 32];
/// quinn and Chromium both buffer this much CRYPTO data beyond a gap, and end the connection if more comes.
pub const CRYPTO_BUFFER_BYTES: usize = 16 * 1024;
/// RFC 9308 recommends this idle timeout, and quinn and Firefox have it.
pub const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

/// `AddressValidation` says how the server learns that the client's address is real, before the handshake
/// shows it (RFC 9000, section 8.1).
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum AddressValidation {
    None,
    Retry,
    Token,
}

/// `CongestionControl` is one of quinn's congestion controllers.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CongestionControl {
    Cubic,
    Reno,
}

/// `QuicSettings` are the transport's settings for one sample. Initial windows count datagrams.
#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QuicSettings {
    pub initcwnd: u64,
    pub client_initcwnd: u64,
    pub congestion_control: CongestionControl,
    pub address_validation: AddressValidation,
    pub initial_rtt_ns: u64,
    /// A connection of a page may have a long pause between two requests, in which it sends PING frames.
    #[serde(skip)]
    pub keeps_alive: bool,
}

impl Default for QuicSettings {
    /// Returns settings with which nothing holds a handshake back, for one that is made in memory.
    fn default() -> Self {
        let (congestion_control, address_validation) = (CongestionControl::Cubic, AddressValidation::None);
        Self {
            initcwnd: 1000,
            client_initcwnd: 1000,
            congestion_control,
            address_validation,
            initial_rtt_ns: 1_000_000,
            keeps_alive: false,
        }
    }
}

impl QuicSettings {
    fn transport_config(&self, initcwnd: u64) -> Arc<TransportConfig> {
        let window_bytes = initcwnd * DATAGRAM_BYTES as u64;
        let controller: Arc<dyn ControllerFactory + Send + Sync> = match self.congestion_control {
            CongestionControl::Cubic => Arc::new(CubicConfig::default().initial_window(window_bytes).clone()),
            CongestionControl::Reno => {
                Arc::new(NewRenoConfig::default().initial_window(window_bytes).clone())
            }
        };
        let mut config = TransportConfig::default();
        config
            .congestion_controller_factory(controller)
            .initial_rtt(Duration::from_nanos(self.initial_rtt_ns))
            .initial_mtu(DATAGRAM_BYTES as u16)
            .mtu_discovery_config(None)
            .enable_segmentation_offload(false)
            .stream_receive_window(VarInt::MAX)
            .max_concurrent_bidi_streams(MAX_OPEN_REQUESTS.into())
            .crypto_buffer_size(CRYPTO_BUFFER_BYTES)
            .max_idle_timeout(IDLE_TIMEOUT.try_into().ok())
            .keep_alive_interval(self.keeps_alive.then_some(IDLE_TIMEOUT / 2))
            .datagram_receive_buffer_size(None);
        Arc::new(config)
    }
}

/// `Crypto` is one end's TLS configuration as quinn takes it. A client's has the server's name too.
#[derive(Clone)]
pub enum Crypto {
    Client(ClientConfig, String),
    /// The server's configuration holds the key of its tokens, which must outlast a connection.
    Server(ServerConfig),
}

impl Crypto {
    pub fn new(config: RustlsConfig) -> Result<Self> {
        Ok(match config {
            RustlsConfig::Client(config, host) => {
                let recording = RecordingConfig(Arc::new(QuicClientConfig::try_from(config)?));
                Self::Client(ClientConfig::new(Arc::new(recording)), host.to_str().into_owned())
            }
            RustlsConfig::Server(config) => {
                let recording = RecordingConfig(Arc::new(QuicServerConfig::try_from(config)?));
                Self::Server(ServerConfig::with_crypto(Arc::new(recording)))
            }
        })
    }
}

pub fn client_config(base: &ClientConfig, settings: &QuicSettings) -> ClientConfig {
    let mut config = base.clone();
    let uses_token = settings.address_validation == AddressValidation::Token;
    config.transport_config(settings.transport_config(settings.client_initcwnd));
    config.token_store(Arc::new(ThreadLocalTokenStore { uses_token }));
    config
}

pub fn server_config(base: &ServerConfig, settings: &QuicSettings) -> ServerConfig {
    let (mut config, mut tokens) = (base.clone(), ValidationTokenConfig::default());
    tokens.log(Arc::new(AnyTokenLog)).sent((settings.address_validation == AddressValidation::Token).into());
    config.transport_config(settings.transport_config(settings.initcwnd)).validation_token_config(tokens);
    config
}

/// Returns an endpoint that has never seen a connection, so that nothing carries over from another sample.
pub fn new_endpoint(server: Option<ServerConfig>) -> Endpoint {
    Endpoint::new(Arc::default(), server.map(Arc::new), false, Some(RNG_SEED))
}

thread_local! {
    static TOKEN: Cell<Option<Bytes>> = const { Cell::new(None) };
}

pub fn forget_token() {
    TOKEN.take();
}

pub fn has_token() -> bool {
    let token = TOKEN.take();
    TOKEN.set(token.clone());
    token.is_some()
}

/// A `ThreadLocalTokenStore` remembers one address validation token for each thread, if the sample uses one.
struct ThreadLocalTokenStore {
    uses_token: bool,
}

impl TokenStore for ThreadLocalTokenStore {
    fn insert(&self, _: &str, token: Bytes) {
        TOKEN.set(Some(token));
    }

    fn take(&self, _: &str) -> Option<Bytes> {
        TOKEN.take().filter(|_| self.uses_token)
    }
}

/// `AnyTokenLog` keeps no record of used tokens. The client uses each once, and the fixed seed gives them all
/// the same nonce.
struct AnyTokenLog;

impl TokenLog for AnyTokenLog {
    fn check_and_insert(&self, _: u128, _: SystemTime, _: Duration) -> Result<(), TokenReuseError> {
        Ok(())
    }
}
