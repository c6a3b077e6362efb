//! TLS by s2n-tls on AWS-LC.

mod bridge;

use std::cell::Cell;
use std::io::{Read, Write};
use std::net::IpAddr;
use std::task::Poll;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use rustls::AlertDescription;
use s2n_tls::callbacks::{SessionTicket, SessionTicketCallback, VerifyHostNameCallback};
use s2n_tls::config::{Builder, Config as S2nConfig};
use s2n_tls::connection::Connection;
use s2n_tls::enums::{ClientAuthType, Mode, Version};
use s2n_tls::error::{Error, ErrorType};
use s2n_tls::security::Policy;

use crate::failure::{Failure, Kind};
use crate::tls::{self, Handshake, Negotiated, Profile, RECORD_BYTES, Role, Session};
use bridge::Bridge;

/// Longer than any run. By default a key makes tickets for two hours.
const TICKET_KEY_LIFE: Duration = Duration::from_secs(365 * 24 * 3600);

thread_local! {
    static TICKET: Cell<Option<Vec<u8>>> = const { Cell::new(None) };
}

pub fn forget_ticket() {
    TICKET.take();
}

struct KeepTicket;

impl SessionTicketCallback for KeepTicket {
    fn on_session_ticket(&self, _: &mut Connection, ticket: &SessionTicket) {
        let mut bytes = vec![0; ticket.len().unwrap_or_default()];
        TICKET.set(ticket.data(&mut bytes).is_ok().then_some(bytes));
    }
}

/// For where s2n-tls has no server name to go by. It holds the name to expect, or none if any will do.
struct PeerName(Option<String>);

impl VerifyHostNameCallback for PeerName {
    fn verify_host_name(&self, name: &str) -> bool {
        self.0
            .as_ref()
            .is_none_or(|own| own == name || own.parse::<IpAddr>().is_ok_and(|a| name.parse() == Ok(a)))
    }
}

pub struct Config {
    inner: S2nConfig,
    mode: Mode,
    server_name: Option<String>,
    offers_ticket: bool,
}

impl Config {
    pub fn new(role: Role, profile: &Profile) -> Result<Self> {
        ensure!(profile.compression.is_none(), "s2n-tls has no certificate compression");
        let mut builder = Builder::new();
        let policy = policy_name(profile);
        builder
            .set_security_policy(&Policy::from_version(&policy)?)
            .with_context(|| format!("no {policy}"))?;
        builder.with_system_certs(false)?.set_max_fragment_length(RECORD_BYTES)?;
        // Blinding would sleep for up to 30 s after a failed handshake.
        builder.set_max_blinding_delay(0)?;
        if let Some(own) = &profile.identity {
            builder.load_pem(own.chain_pem.as_bytes(), own.key_pem.as_bytes()).context("bad chain or key")?;
        }
        if let Some(peer) = &profile.peer {
            builder.trust_pem(peer.root_pem.as_bytes()).context("bad root certificate")?;
        }
        // RFC 6066 allows no address as a server name.
        let named =
            profile.peer.as_ref().filter(|peer| role == Role::Client && peer.host.parse::<IpAddr>().is_err());
        if let Some(peer) = profile.peer.as_ref().filter(|peer| named.is_none() || !peer.verify_host_name) {
            builder.set_verify_host_callback(PeerName(peer.verify_host_name.then(|| peer.host.clone())))?;
        }
        match (role, &profile.identity, &profile.peer) {
            (Role::Client, Some(_), _) => drop(builder.set_client_auth_type(ClientAuthType::Optional)?),
            (Role::Server, _, Some(_)) => drop(builder.set_client_auth_type(ClientAuthType::Required)?),
            _ => (),
        }
        if role == Role::Client {
            bridge::log_secrets(&mut builder)?;
        }
        let resumes = profile.handshake == Handshake::Resumed;
        if resumes {
            enable_tickets(&mut builder, role)?;
        }
        Ok(Self {
            inner: builder.build()?,
            mode: if role == Role::Client { Mode::Client } else { Mode::Server },
            server_name: named.map(|peer| peer.host.clone()),
            offers_ticket: resumes && role == Role::Client,
        })
    }

    pub fn open<S: Read + Write>(&self, stream: S) -> Result<Bridge<S>> {
        let mut connection = Connection::new(self.mode);
        connection.set_config(self.inner.clone())?;
        if let Some(host) = &self.server_name {
            connection.set_server_name(host)?;
        }
        if self.offers_ticket
            && let Some(ticket) = TICKET.take()
        {
            connection.set_session_ticket(&ticket)?;
        }
        Ok(Bridge::new(connection, stream)?)
    }
}

/// As policy.c reads it.
fn policy_name(profile: &Profile) -> String {
    match (&profile.second_group, profile.handshake) {
        (None, _) => profile.group.clone(),
        (Some(other), Handshake::Retry) => format!("{} after {other}", profile.group),
        (Some(other), _) => format!("{} beside {other}", profile.group),
    }
}

fn enable_tickets(builder: &mut Builder, role: Role) -> Result<()> {
    builder.enable_session_tickets(true)?;
    if role == Role::Client {
        builder.set_session_ticket_callback(KeepTicket)?;
        return Ok(());
    }
    let mut key = [0; 32];
    aws_lc_rs::rand::fill(&mut key)?;
    builder.set_ticket_key_encrypt_decrypt_lifetime(TICKET_KEY_LIFE)?;
    builder.add_session_ticket_key(b"pqttlb", &key, SystemTime::now() - Duration::from_secs(3600))?;
    Ok(())
}

impl<S: Read + Write> Session<S> for Bridge<S> {
    fn stream(&mut self) -> &mut S {
        self.stream()
    }

    fn handshake(&mut self) -> Result<(), Failure> {
        drive(self, |connection| connection.poll_negotiate().map_ok(drop))?;
        Ok(self.stream().flush()?)
    }

    fn negotiated(&mut self) -> Negotiated {
        let connection = self.connection();
        let handshake = if connection.handshake_type().is_ok_and(|kind| kind.contains("HELLO_RETRY")) {
            Handshake::Retry
        } else if connection.resumed() {
            Handshake::Resumed
        } else {
            Handshake::Full
        };
        let chain = connection.peer_cert_chain().map(|chain| {
            chain.iter().filter_map(|certificate| Some(certificate.ok()?.der().ok()?.to_vec())).collect()
        });
        Negotiated {
            is_tls13: connection.actual_protocol_version().is_ok_and(|version| version == Version::TLS13),
            group: connection.selected_key_exchange_group().unwrap_or("no group").to_owned(),
            cipher_suite: connection.cipher_suite().unwrap_or_default().to_owned(),
            handshake,
            chain: chain.unwrap_or_default(),
            was_compressed: false,
            sent_certificate: connection.client_cert_used(),
        }
    }

    fn send(&mut self, mut bytes: &[u8]) -> Result<(), Failure> {
        while !bytes.is_empty() {
            bytes = &bytes[drive(self, |connection| connection.poll_send(bytes))?..];
        }
        Ok(())
    }

    fn receive(&mut self, out: &mut [u8]) -> Result<usize, Failure> {
        drive(self, |connection| match connection.poll_recv(out) {
            Poll::Ready(Err(error)) if error.kind() == ErrorType::ConnectionClosed => Poll::Ready(Ok(0)),
            polled => polled,
        })
    }

    fn send_alert(&mut self) {
        let _ = self.connection().poll_shutdown_send();
        let _ = self.stream().flush();
    }
}

/// A close counts as a TLS error: it is how an s2n-tls server refuses a handshake.
fn drive<S: Read + Write, T>(
    bridge: &mut Bridge<S>,
    step: impl FnOnce(&mut Connection) -> Poll<Result<T, Error>>,
) -> Result<T, Failure> {
    let polled = step(bridge.connection());
    if let Some(error) = bridge.take_error() {
        return Err(error.into());
    }
    let Poll::Ready(result) = polled else { unreachable!("only the stream blocks, and it tells") };
    result.map_err(|error| match bridge.connection().alert() {
        Some(alert) if tls::refuses_certificate(alert) => Failure::refused_certificate(alert),
        Some(alert) => {
            Failure::new(Kind::Tls, format!("received fatal alert: {:?}", AlertDescription::from(alert)))
        }
        _ if error.name().starts_with("S2N_ERR_CERT_") => Failure::new(Kind::Certificate, error.message()),
        _ => Failure::new(Kind::Tls, error.message()),
    })
}
