//! This module makes one connection over TCP, and times its stages.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::client::{ClientReport, ConnectCommand, to_base64};
use crate::failure::{Failure, FailureKind};
use crate::meter::CpuMeter;
use crate::stream::{BufferedStream, StreamBuffers, WaitLimit};
use crate::tls::{TlsConfig, TlsSession};
use crate::workload::{Exchanges, Request, Stage};
use crate::{http, http2, tcp};

/// Makes one connection, and reports on it. Its socket is closed when this returns.
pub fn connect(
    config: &TlsConfig,
    command: &ConnectCommand,
    exchanges: &Exchanges,
    buffers: &mut StreamBuffers,
) -> Result<ClientReport> {
    let host = &config.profile.peer.as_ref().context("a client needs a peer")?.host;
    let socket = tcp::new_socket(command.address)?;
    let mut session =
        config.new_session(BufferedStream::new(socket, WaitLimit::until(Instant::now()), buffers))?;
    let mut report = ClientReport::default();
    let result = Connection { session: &mut *session, config, host, command, exchanges, report: &mut report }
        .run_and_verify();
    report.fail_on(result);
    let BufferedStream { socket, buffers, .. } = session.stream();
    report.usage = Some(socket.usage()?);
    report.local_port = tcp::local_address(&socket.tcp)?.port();
    let transcript = [&buffers.transcript.sent, &buffers.transcript.received];
    report.transcript = command.with_transcript.then(|| transcript.map(|bytes| to_base64(bytes)));
    Ok(report)
}

/// A `Connection` is one TLS connection of the client, with the command that asked for it and
/// the report to fill in.
struct Connection<'a, 'buffers> {
    session: &'a mut dyn TlsSession<BufferedStream<'buffers>>,
    config: &'a TlsConfig,
    host: &'a str,
    command: &'a ConnectCommand,
    exchanges: &'a Exchanges,
    report: &'a mut ClientReport,
}

impl Connection<'_, '_> {
    /// Runs the timed connection at raised priority, and then checks that it was the one asked for.
    fn run_and_verify(&mut self) -> Result<(), Failure> {
        pqttlb_priority::raise_priority(self.command.expected_duration_ns);
        let result = self.connect_and_fetch();
        pqttlb_priority::restore_priority();
        self.verify_handshake().and(result).and_then(|()| self.await_post_handshake_messages())
    }

    /// Connects, performs the TLS handshake and makes the requests. This function is the timed
    /// part of a sample.
    fn connect_and_fetch(&mut self) -> Result<(), Failure> {
        let (session, command, exchanges) = (&mut *self.session, self.command, self.exchanges);
        let stream = session.stream();
        stream.socket.meter.discard_run_queue_wait();
        stream.buffers.transcript.is_recording = true;
        stream.sleep_until_whole_records();
        let (start, progress) = (self.report.start_clock(), &mut self.report.progress);
        let elapsed_ns = || Some(start.elapsed().as_nanos() as u64);
        stream.socket.limit = exchanges.workload.begin(start, Duration::from_nanos(command.timeout_ns));

        stream.socket.connect(command.address)?;
        progress.connect_ns = elapsed_ns();

        session.handshake()?;
        progress.handshake_ns = elapsed_ns();
        let BufferedStream { socket, buffers, .. } = session.stream();
        socket.meter.add_run_queue_wait();
        socket.meter.mark_handshake_end();
        buffers.transcript.is_recording = false;
        progress.client_hello_bytes = Some(buffers.transcript.first_flight_bytes);
        progress.handshake_bytes_up = Some(buffers.transcript.sent.len());
        progress.handshake_bytes_down = Some(buffers.transcript.received.len());
        let (up, down) = tcp::data_segment_counts(&socket.tcp)?;
        (progress.handshake_segments_up, progress.handshake_segments_down) = (Some(up), Some(down));

        if exchanges.workload.is_finished() {
            (progress.ttfb_ns, progress.ttlb_ns) = (progress.handshake_ns, progress.handshake_ns);
            return Ok(());
        }
        let progress = RefCell::new(progress);
        let take_times =
            |meter: &mut CpuMeter| exchanges.take_times(start, &mut progress.borrow_mut(), meter);
        if exchanges.workload.is_multiplexed() {
            http2::fetch(session, self.host, exchanges, take_times)
        } else {
            fetch_in_turn(session, self.host, exchanges, take_times)
        }
    }

    /// Fails if a finished handshake was not the one that the profile asks for. The check runs even if the
    /// body then failed, because such a sample keeps its handshake time.
    fn verify_handshake(&mut self) -> Result<(), Failure> {
        if self.report.progress.handshake_ns.is_none() {
            return Ok(());
        }
        let negotiated = self.session.negotiated_params();
        self.report.progress.cipher_suite = Some(negotiated.cipher_suite.clone());
        self.config.verify_negotiated(&negotiated, self.command.handshake_kind(self.config))
    }

    /// Makes an untimed, empty request if the connection has no payload but needs to hear from
    /// the server again.
    ///
    /// A session ticket, and the rejection of a client certificate, arrive only after the client's handshake
    /// has ended. Some servers, such as nginx, reject a certificate only in answer to a request.
    fn await_post_handshake_messages(&mut self) -> Result<(), Failure> {
        let command = self.command;
        let has_no_response = self.exchanges.stage.get() == Stage::Started;
        if has_no_response && (command.fetch_ticket || self.config.profile.identity.is_some()) {
            let socket = &mut self.session.stream().socket;
            socket.limit = WaitLimit::until(Instant::now() + Duration::from_nanos(command.timeout_ns));
            socket.meter.stop_counting_waits();
            http::fetch_payload(self.session, self.host, Request::default(), |_| (), |_| ())?;
        }
        Ok(())
    }
}

/// Makes a workload's requests over HTTP/1.1, one at a time.
fn fetch_in_turn(
    session: &mut dyn TlsSession<BufferedStream>,
    host: &str,
    exchanges: &Exchanges,
    take_times: impl Fn(&mut CpuMeter),
) -> Result<(), Failure> {
    while !exchanges.workload.is_finished() {
        let Some(request) = exchanges.workload.take_request() else {
            let socket = &mut session.stream().socket;
            socket.meter.discard_run_queue_wait();
            socket.limit.wait_for_wake(exchanges.workload.wake_event().expect("only a page has pauses"))?;
            continue;
        };
        let on_first_byte = |stream: &mut BufferedStream| {
            exchanges.note_first_byte(request);
            take_times(&mut stream.socket.meter);
        };
        let on_last_byte = |stream: &mut BufferedStream| {
            exchanges.note_last_byte(request);
            take_times(&mut stream.socket.meter);
        };
        let is_reused = exchanges.stage.get() > Stage::Started;
        http::fetch_payload(session, host, request, on_first_byte, on_last_byte).map_err(|mut failure| {
            if is_reused && failure.kind == FailureKind::Connection {
                failure.message += ": the server must keep a connection open for its further requests";
            }
            failure
        })?;
    }
    Ok(())
}
