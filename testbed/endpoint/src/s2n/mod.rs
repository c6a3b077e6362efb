//! This module configures s2n-tls, on AWS-LC, for a profile, and implements `TlsSession` for it.

mod bridge;

use std::cell::Cell;
use std::io::{Read, Write};
use std::net::IpAddr;
use std::task::Poll;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};

use s2n_tls::callbacks::{
    CertValidationCallbackSync, CertValidationInfo, SessionTicket, SessionTicketCallback,
    VerifyHostNameCallback,
};
use s2n_tls::config::Builder;
use s2n_tls::connection::Connection;
use s2n_tls::enums::{ClientAuthType, Mode, Version};
use s2n_tls::error::{Error, ErrorType};
use s2n_tls::security::Policy;

use crate::credential::Trust;
use crate::failure::{Failure, FailureKind::Certificate, FailureKind::Tls};
use crate::http_messages::MAX_RECORD_BYTES;
use crate::tls::{HandshakeKind, NegotiatedParams, Profile, Role, TlsSession};
use bridge::S2nSession;

/// The server's ticket key must outlast any run. By default, s2n-tls issues tickets with a key
/// for only two hours.
const TICKET_KEY_LIFETIME: Duration = Duration::from_secs(365 * 24 * 3600);

thread_local! {
    static SESSION_TICKET: Cell<Option<Vec<u8>>> = const { Cell::new(None) };
}

pub fn forget_ticket() {
    SESSION_TICKET.take();
}

/// `StoreTicketCallback` keeps a session ticket that the client receives, for its thread's next connection.
struct StoreTicketCallback;

impl SessionTicketCallback for StoreTicketCallback {
    fn on_session_ticket(&self, _: &mut Connection, ticket: &SessionTicket) {
        let mut bytes = vec![0; ticket.len().unwrap_or_default()];
        SESSION_TICKET.set(ticket.data(&mut bytes).is_ok().then_some(bytes));
    }
}

/// A `HostNameVerifier` checks the names in a peer's certificate where s2n-tls cannot go by the SNI server
/// name. It holds the host name or IP address to expect, or `None` if any name will do.
struct HostNameVerifier(Option<String>);

impl VerifyHostNameCallback for HostNameVerifier {
    fn verify_host_name(&self, name: &str) -> bool {
        let Some(expected) = &self.0 else { return true };
        expected == name || expected.parse::<IpAddr>().is_ok_and(|address| name.parse() == Ok(address))
    }
}

/// An `SctVerifier` checks the leaf's SCTs once s2n-tls has verified the chain. It leaves the reason for a
/// refusal in the connection's application context.
struct SctVerifier(Trust);

impl CertValidationCallbackSync for SctVerifier {
    fn handle_validation(&self, connection: &mut Connection, _: &mut CertValidationInfo) -> bool {
        let verify = || {
            let chain = connection.peer_cert_chain()?;
            self.0.verify_scts(chain.iter().next().context("the chain is empty")??.der()?)
        };
        verify().map_err(|error| connection.set_application_context(error)).is_ok()
    }
}

/// An `S2nConfig` is a profile as s2n-tls takes it, with the settings that each connection needs besides.
pub struct S2nConfig {
    library_config: s2n_tls::config::Config,
    mode: Mode,
    server_name: Option<String>,
    offers_ticket: bool,
}

impl S2nConfig {
    pub fn new(role: Role, profile: &Profile, alpn: &[Vec<u8>]) -> Result<Self> {
        ensure!(profile.compression.is_none(), "s2n-tls has no certificate compression");
        let (mut builder, is_client) = (Builder::new(), role == Role::Client);
        let name = security_policy_name(profile);
        builder.set_security_policy(&Policy::from_version(&name)?).with_context(|| format!("no {name}"))?;
        builder.with_system_certs(false)?.set_max_fragment_length(MAX_RECORD_BYTES)?;
        // s2n-tls's blinding against timing attacks would sleep for up to 30 s after a failed handshake.
        builder.set_max_blinding_delay(0)?;
        builder.set_application_protocol_preference(alpn)?;
        if let Some(identity) = &profile.identity {
            let (chain, key) = (identity.chain_pem.as_bytes(), identity.key_pem.as_bytes());
            builder.load_pem(chain, key).context("bad chain or key")?;
            if let Some(staple) = identity.staple()? {
                builder.set_ocsp_data(&staple)?;
            }
        }
        let mut server_name = None;
        if let Some(peer) = &profile.peer {
            builder.trust_pem(peer.trust.root_pem.as_bytes()).context("bad root certificate")?;
            if peer.trust.requires_scts() {
                builder.set_cert_validation_callback_sync(SctVerifier(peer.trust.clone()))?;
            }
            if peer.is_stapled {
                builder.enable_ocsp()?;
            }
            // Only a client sends a server name (SNI), and RFC 6066 does not allow an IP address there.
            server_name = Some(peer.host.clone()).filter(|host| is_client && host.parse::<IpAddr>().is_err());
            if server_name.is_none() || !peer.verify_host_name {
                let expected_host = peer.verify_host_name.then(|| peer.host.clone());
                builder.set_verify_host_callback(HostNameVerifier(expected_host))?;
            }
        }
        match (role, &profile.identity, &profile.peer) {
            (Role::Client, Some(_), _) => drop(builder.set_client_auth_type(ClientAuthType::Optional)?),
            (Role::Server, _, Some(_)) => drop(builder.set_client_auth_type(ClientAuthType::Required)?),
            _ => (),
        }
        bridge::enable_key_log(&mut builder)?;
        if profile.handshake.resumes() {
            enable_tickets(&mut builder, role)?;
        }
        Ok(Self {
            library_config: builder.build()?,
            mode: if is_client { Mode::Client } else { Mode::Server },
            server_name,
            offers_ticket: is_client && profile.handshake.resumes(),
        })
    }

    pub fn new_session<S: Read + Write>(&self, stream: S) -> Result<S2nSession<S>> {
        let mut connection = Connection::new(self.mode);
        connection.set_config(self.library_config.clone())?;
        if let Some(host) = &self.server_name {
            connection.set_server_name(host)?;
        }
        if self.offers_ticket
            && let Some(ticket) = SESSION_TICKET.take()
        {
            connection.set_session_ticket(&ticket)?;
        }
        Ok(S2nSession::new(connection, stream)?)
    }
}

/// Returns the name from which policy.c builds an s2n-tls security policy with exactly the profile's groups.
fn security_policy_name(profile: &Profile) -> String {
    match (&profile.second_group, profile.handshake) {
        (None, _) => profile.group.clone(),
        (Some(second), HandshakeKind::Retry) => format!("{} after {second}", profile.group),
        (Some(second), _) => format!("{} beside {second}", profile.group),
    }
}

fn enable_tickets(builder: &mut Builder, role: Role) -> Result<()> {
    builder.enable_session_tickets(true)?;
    if role == Role::Client {
        builder.set_session_ticket_callback(StoreTicketCallback)?;
        return Ok(());
    }
    let mut key = [0; 32];
    aws_lc_rs::rand::fill(&mut key)?;
    builder.set_ticket_key_encrypt_decrypt_lifetime(TICKET_KEY_LIFETIME)?;
    builder.add_session_ticket_key(b"pqttlb", &key, SystemTime::now() - Duration::from_secs(3600))?;
    Ok(())
}

impl<S: Read + Write> TlsSession<S> for S2nSession<S> {
    fn stream(&mut self) -> &mut S {
        self.stream()
    }

    fn handshake(&mut self) -> Result<(), Failure> {
        call_s2n(self, |connection| connection.poll_negotiate().map_ok(drop))?;
        Ok(self.stream().flush()?)
    }

    fn negotiated_params(&mut self) -> NegotiatedParams {
        let connection = &mut self.connection;
        let handshake = if connection.handshake_type().is_ok_and(|kind| kind.contains("HELLO_RETRY")) {
            HandshakeKind::Retry
        } else if connection.resumed() {
            HandshakeKind::Resumed
        } else {
            HandshakeKind::Full
        };
        let server_chain = connection.peer_cert_chain().map(|chain| {
            chain.iter().filter_map(|certificate| Some(certificate.ok()?.der().ok()?.to_vec())).collect()
        });
        NegotiatedParams {
            is_tls13: connection.actual_protocol_version().is_ok_and(|version| version == Version::TLS13),
            group: connection.selected_key_exchange_group().unwrap_or("no group").to_owned(),
            cipher_suite: connection.cipher_suite().unwrap_or_default().to_owned(),
            handshake,
            server_chain: server_chain.unwrap_or_default(),
            chain_was_compressed: false,
            sent_client_certificate: connection.client_cert_used(),
        }
    }

    fn send(&mut self, mut bytes: &[u8]) -> Result<(), Failure> {
        while !bytes.is_empty() {
            bytes = &bytes[call_s2n(self, |connection| connection.poll_send(bytes))?..];
        }
        Ok(())
    }

    fn receive(&mut self, out: &mut [u8]) -> Result<usize, Failure> {
        call_s2n(self, |connection| match connection.poll_recv(out) {
            Poll::Ready(Err(error)) if error.kind() == ErrorType::ConnectionClosed => Poll::Ready(Ok(0)),
            polled => polled,
        })
    }

    fn send_closing_alert(&mut self) {
        let _ = self.connection.poll_shutdown_send();
        let _ = self.stream().flush();
    }
}

/// Makes one call into s2n-tls, and turns an error of the stream or of the library into a `Failure`. A closed
/// connection counts as a TLS error, because that is how an s2n-tls server refuses a handshake.
fn call_s2n<S: Read + Write, T>(
    session: &mut S2nSession<S>,
    call: impl FnOnce(&mut Connection) -> Poll<Result<T, Error>>,
) -> Result<T, Failure> {
    let polled = call(&mut session.connection);
    session.take_stream_error().map_or(Ok(()), Err)?;
    let Poll::Ready(result) = polled else { unreachable!("only the stream blocks, and it reports that") };
    let connection = &session.connection;
    result.map_err(|error| match (connection.alert(), connection.application_context::<anyhow::Error>()) {
        (Some(alert), _) => Failure::from_alert(alert),
        (_, Some(refusal)) => Failure::new(Certificate, format!("{refusal:#}")),
        _ if error.name().starts_with("S2N_ERR_CERT_") || error.name().contains("OCSP") => {
            Failure::new(Certificate, error.message())
        }
        _ => Failure::new(Tls, error.message()),
    })
}
