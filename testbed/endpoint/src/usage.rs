//! This module collects what the client and the server each report about their own end of a connection.

use crate::meter::StageDistortion;
use crate::stream::MeteredSocket;
use crate::{tcp, x25519, yardstick};

/// `ConnectionUsage` holds one end's CPU times, distortion and TCP statistics for a finished connection.
#[derive(serde::Serialize)]
pub struct ConnectionUsage {
    cpu_ns: u64,
    handshake_cpu_ns: Option<u64>,
    /// The yardstick is a fixed computation, whose CPU time shows how fast the host was just
    /// after the connection.
    yardstick_ns: u64,
    distortion: Option<StageDistortion>,
    /// The count of retransmitted segments includes SYNs and SYN-ACKs.
    retransmits: u32,
    congestion_control: String,
    /// The client reports the receive window that it started with. The server reports 0.
    initial_rwnd_bytes: u32,
    #[serde(flatten)]
    core_calls: x25519::CoreCallCounts,
}

impl ConnectionUsage {
    /// Reads the statistics of a connection that is over, on the thread that served it, before
    /// its socket closes.
    pub fn read_from_socket(socket: &MeteredSocket) -> std::io::Result<Self> {
        Ok(Self {
            cpu_ns: socket.meter.cpu_ns(),
            handshake_cpu_ns: socket.meter.handshake_cpu_ns,
            yardstick_ns: yardstick::measure_cpu_ns(),
            distortion: socket.meter.stage_distortion(),
            retransmits: tcp::read_tcp_info(&socket.tcp)?.tcpi_total_retrans,
            congestion_control: tcp::congestion_control(&socket.tcp)?,
            initial_rwnd_bytes: socket.initial_rwnd_bytes,
            core_calls: x25519::core_call_counts(),
        })
    }
}
