//! This module makes one connection over QUIC, and times its stages.

use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::config::{self, AddressValidation, QuicSettings};
use super::driver::Driver;
use super::peer::Peer;
use super::tls::{handshake_transcript, negotiated_params, with_flights};
use crate::client::{ClientReport, ConnectCommand, ConnectionProgress, to_base64};
use crate::failure::{Failure, FailureKind};
use crate::stream::WaitLimit;
use crate::tls::TlsConfig;
use crate::udp;
use crate::workload::{Exchanges, RequestsInARow, Stage};

/// Makes one connection, and reports on it.
pub fn connect(
    config: &TlsConfig,
    settings: QuicSettings,
    command: &ConnectCommand,
    exchanges: Rc<Exchanges>,
) -> Result<ClientReport> {
    let settings = &QuicSettings { keeps_alive: exchanges.workload.wake_event().is_some(), ..settings };
    let (crypto, mut report) = (config.start_quic()?, ClientReport::default());
    let socket = udp::connect(command.address)?;
    let driver = &mut Driver::new(Peer::new(crypto, settings), socket, WaitLimit::until(Instant::now()));
    let lacks_token = settings.address_validation == AddressValidation::Token && !config::has_token();

    pqttlb_priority::raise_priority(command.expected_duration_ns);
    driver.meter.discard_run_queue_wait();
    let start = report.start_clock();
    driver.limit = exchanges.workload.begin(start, Duration::from_nanos(command.timeout_ns));
    driver.peer.connect(start, crypto, settings, command.address)?;
    let result = fetch(driver, &exchanges, start, &mut report.progress);
    pqttlb_priority::restore_priority();
    driver.meter.stop_counting_waits();

    let mut verify = || {
        if report.progress.handshake_ns.is_none() {
            return Ok(());
        }
        let negotiated = driver.peer.with_connection(|connection| negotiated_params(connection));
        let negotiated =
            negotiated.expect("it has connected").map_err(|e| Failure::new(FailureKind::Tls, e))?;
        report.progress.cipher_suite = Some(negotiated.cipher_suite.clone());
        config.verify_negotiated(&negotiated, command.handshake_kind(config))?;
        verify_address_validation(
            settings,
            driver.peer.log.has_received_retry,
            lacks_token && !command.fetch_ticket,
        )
    };
    let result = verify().and(result);
    report.fail_on(result.and_then(|()| await_post_handshake_messages(driver, config, settings, command)));
    if report.progress.handshake_ns.is_some() {
        let transcript = handshake_transcript();
        report.progress.client_hello_bytes = with_flights(|flights| flights.first().map(Vec::len));
        [report.progress.handshake_bytes_up, report.progress.handshake_bytes_down] =
            transcript.each_ref().map(|bytes| Some(bytes.len()));
        report.progress.handshake_segments_up = Some(driver.peer.log.handshake_datagrams());
        report.transcript = command.with_transcript.then(|| transcript.map(|bytes| to_base64(&bytes)));
    }
    report.usage = Some(driver.usage(start, command.with_transcript)?);
    report.local_port = driver.socket.local_addr()?.port();
    report.close_datagram = Some(to_base64(&driver.peer.close(Instant::now())));
    Ok(report)
}

/// Performs the handshake and makes the requests. This function is the timed part of a sample.
fn fetch(
    driver: &mut Driver,
    exchanges: &Rc<Exchanges>,
    start: Instant,
    progress: &mut ConnectionProgress,
) -> Result<(), Failure> {
    let elapsed_ns = || Some(start.elapsed().as_nanos() as u64);
    let has_requests = !exchanges.workload.is_finished();
    if has_requests {
        driver.peer.request(exchanges.clone());
    }
    let (mut crypto_frames, mut datagrams_with_crypto) = (0, 0);
    loop {
        if progress.handshake_ns.is_none() {
            let received =
                driver.peer.with_connection(|connection| connection.stats().frame_rx.crypto).unwrap_or(0);
            datagrams_with_crypto += u32::from(std::mem::replace(&mut crypto_frames, received) < received);
            if driver.peer.is_connected {
                progress.handshake_ns = elapsed_ns();
                driver.meter.add_run_queue_wait();
                driver.meter.mark_handshake_end();
                progress.handshake_segments_down = Some(datagrams_with_crypto);
            }
        }
        driver.peer.run_http();
        if !has_requests {
            (progress.ttfb_ns, progress.ttlb_ns) = (progress.handshake_ns, progress.handshake_ns);
        }
        exchanges.take_times(start, progress, &mut driver.meter);
        driver.flush()?;
        if driver.peer.stage() == Stage::Ended || (!has_requests && driver.peer.is_connected) {
            return Ok(());
        }
        driver.take_next_input(exchanges.workload.wake_event())?;
    }
}

fn verify_address_validation(
    settings: &QuicSettings,
    has_retried: bool,
    lacked_token: bool,
) -> Result<(), Failure> {
    let mismatch = match (settings.address_validation == AddressValidation::Retry, has_retried) {
        (true, false) => "sent no Retry",
        (false, true) => "sent a Retry",
        _ if lacked_token => "gave no token",
        _ => return Ok(()),
    };
    Err(Failure::new(FailureKind::Negotiation, format!("the server {mismatch}")))
}

/// Goes on, untimed, if the client needs to hear from the server again: for a ticket, for a token, or for its
/// verdict on the client's certificate. All of those come no later than the answer to an empty request, but
/// for the tickets and tokens of some servers, which may take until the timeout to show that none will come.
fn await_post_handshake_messages(
    driver: &mut Driver,
    config: &TlsConfig,
    settings: &QuicSettings,
    command: &ConnectCommand,
) -> Result<(), Failure> {
    if driver.peer.stage() == Stage::Started && (command.fetch_ticket || config.profile.identity.is_some()) {
        driver.peer.request(Exchanges::new(RequestsInARow::one(0)));
    } else if !command.fetch_ticket {
        return Ok(());
    }
    let wants_ticket = command.fetch_ticket && config.profile.handshake.resumes();
    let wants_token = command.fetch_ticket && settings.address_validation == AddressValidation::Token;
    driver.limit = WaitLimit::until(Instant::now() + Duration::from_nanos(command.timeout_ns));
    loop {
        driver.peer.run_http();
        driver.flush()?;
        let is_waiting =
            (wants_ticket && !crate::rustls::has_ticket()) || (wants_token && !config::has_token());
        if driver.peer.stage() == Stage::Ended && !is_waiting {
            return Ok(());
        }
        driver.take_next_input(None)?;
    }
}
