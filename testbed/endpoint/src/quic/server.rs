//! This module serves one connection over QUIC.

use std::net::SocketAddr;
use std::time::Instant;

use anyhow::Result;

use super::config::QuicSettings;
use super::driver::Driver;
use super::peer::Peer;
use crate::server::{ListenCommand, ServerReport};
use crate::stream::WaitLimit;
use crate::tls::TlsConfig;
use crate::udp;
use crate::workload::Stage;

/// Serves one connection until `limit` ends it. `on_listening` is called with the socket's address.
pub fn serve(
    config: &TlsConfig,
    settings: &QuicSettings,
    command: &ListenCommand,
    limit: WaitLimit,
    on_listening: impl FnOnce(SocketAddr) -> Result<()>,
) -> Result<ServerReport> {
    let driver =
        &mut Driver::new(Peer::new(config.start_quic()?, settings), udp::bind(command.address)?, limit);
    pqttlb_priority::raise_priority(command.expected_duration_ns);
    on_listening(driver.socket.local_addr()?)?;
    let (start, mut has_request) = (Instant::now(), false);
    let mut take_turn = || {
        driver.take_next_input(None)?;
        if driver.peer.is_connected && driver.meter.handshake_cpu_ns.is_none() {
            driver.meter.mark_handshake_end();
        }
        driver.peer.run_http();
        if driver.peer.stage() >= Stage::FirstByte && !std::mem::replace(&mut has_request, true) {
            driver.meter.mark_first_byte();
        }
        driver.flush()
    };
    let failure = std::iter::repeat_with(&mut take_turn).find_map(Result::err);
    pqttlb_priority::restore_priority();
    // A sample without a payload usually ends before the client's Finished arrives.
    if driver.meter.handshake_cpu_ns.is_none() {
        driver.meter.mark_handshake_end();
    }
    driver.limit.wait_for_stop();
    Ok(ServerReport { failure, usage: driver.usage(start, command.with_trace)? })
}
