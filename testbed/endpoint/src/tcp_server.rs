//! This module serves one connection over TCP.
//!
//! Each sample gets a new listening socket. Closing that socket also ends any half-open connection, whose
//! retransmitted SYN-ACKs would otherwise turn up in the lane's next sample.

use std::net::{Shutdown, SocketAddr};

use anyhow::{Context, Result};

use crate::failure::Failure;
use crate::server::{ExpectedConnection, ListenCommand, ServerReport};
use crate::stream::{BufferedStream, StreamBuffers, WaitLimit};
use crate::tls::{TlsConfig, TlsSession};
use crate::{http, http2, tcp};

/// Serves one connection until `limit` ends it. `on_listening` is called with the socket's address.
pub fn serve(
    config: &TlsConfig,
    command: &ListenCommand,
    expected: ExpectedConnection,
    limit: WaitLimit,
    buffers: &mut StreamBuffers,
    on_listening: impl FnOnce(SocketAddr) -> Result<()>,
) -> Result<ServerReport> {
    let listener =
        tcp::listen(command.address).with_context(|| format!("cannot listen on {}", command.address))?;
    let address = tcp::local_address(&listener)?;
    let mut session = config.new_session(BufferedStream::new(listener, limit, buffers))?;
    pqttlb_priority::raise_priority(command.expected_duration_ns);
    on_listening(address)?;
    let wants_close = serve_connection(&mut *session, expected);
    session.stream().socket.meter.stop_counting_waits();
    pqttlb_priority::restore_priority();

    // The client decides the sample's outcome. The server only has to signal a failure, so that the client
    // does not wait for its timeout.
    if !matches!(wants_close, Ok(false)) {
        session.send_closing_alert();
        let _ = session.stream().socket.tcp.shutdown(Shutdown::Write);
    }
    // The socket stays open until the `stop` command, because the kernel may still be sending the body.
    session.stream().socket.limit.wait_for_stop();
    Ok(ServerReport { failure: wants_close.err(), usage: session.stream().socket.usage()? })
}

/// Answers the requests, and returns whether the client has asked the server to close after the last.
fn serve_connection(
    session: &mut dyn TlsSession<BufferedStream>,
    expected: ExpectedConnection,
) -> Result<bool, Failure> {
    session.stream().socket.accept()?;
    let handshake_result = session.handshake();
    // The handshake's CPU time is recorded even after a failure. A sample without a payload usually ends in
    // one, because the server is stopped before the client's Finished arrives.
    session.stream().socket.meter.mark_handshake_end();
    handshake_result?;
    if expected.is_multiplexed {
        return Err(http2::serve(session));
    }
    for number in 0..expected.max_requests {
        let request = http::receive_request(session)?;
        if number == 0 {
            session.stream().socket.meter.mark_first_byte();
        }
        http::send_response(session, request.payload_bytes)?;
        if request.wants_close {
            return Ok(true);
        }
    }
    Ok(false)
}
