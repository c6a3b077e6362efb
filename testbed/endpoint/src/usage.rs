//! This module collects what the client and the server each report about their own end of a connection.

use serde::Serialize;

use crate::meter::{CpuMeter, StageDistortion};
use crate::quic::SentDatagram;
use crate::{x25519, yardstick};

/// `ConnectionUsage` holds one end's CPU times, distortion and transport statistics for a finished
/// connection.
#[derive(Clone, Serialize)]
pub struct ConnectionUsage {
    cpu_ns: u64,
    handshake_cpu_ns: Option<u64>,
    /// So much of `cpu_ns` was slept, for emulated operations or for a slower processor.
    slept_ns: u64,
    /// The yardstick is a fixed computation, whose CPU time shows how fast the host was just
    /// after the connection.
    yardstick_ns: u64,
    distortion: Option<StageDistortion>,
    /// TCP counts retransmitted segments, SYNs and SYN-ACKs included. QUIC counts the datagrams whose data
    /// had all been sent before.
    retransmits: u32,
    #[serde(flatten)]
    transport: TransportUsage,
    #[serde(flatten)]
    core_calls: x25519::CoreCallCounts,
}

/// `TransportUsage` is what only one transport reports.
#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum TransportUsage {
    /// The client reports the receive window that it started with, and the server reports 0.
    Tcp {
        congestion_control: String,
        initial_rwnd_bytes: u32,
    },
    Quic {
        datagrams: Vec<SentDatagram>,
    },
}

impl ConnectionUsage {
    /// Reads the statistics of a connection that is over, on the thread that served it.
    pub fn new(meter: &CpuMeter, retransmits: u32, transport: TransportUsage) -> Self {
        Self {
            cpu_ns: meter.cpu_ns(),
            handshake_cpu_ns: meter.handshake_cpu_ns,
            slept_ns: meter.slept_ns,
            yardstick_ns: yardstick::measure_cpu_ns(),
            distortion: meter.stage_distortion(),
            retransmits,
            transport,
            core_calls: x25519::core_call_counts(),
        }
    }
}
