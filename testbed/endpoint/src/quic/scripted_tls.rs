//! This module stands in for TLS in the model. It writes flights of given sizes, and encrypts nothing.

use std::any::Any;
use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;

use bytes::BytesMut;
use quinn_proto::crypto::{
    self, CryptoError, ExportKeyingMaterialError, HeaderKey, KeyPair, Keys, PacketKey, Session,
    UnsupportedVersion,
};
use quinn_proto::transport_parameters::TransportParameters;
use quinn_proto::{ConnectError, ConnectionId, Side, TransportError};

use crate::computing;
use crate::in_memory_handshake::Flight;

/// Every cipher of QUIC version 1 has a tag of this size, and header protection samples as many bytes.
const TAG_BYTES: usize = 16;

thread_local! {
    /// The sessions add up the CPU time of the flights that they write, and the simulation takes it.
    pub static SPENT_CPU_NS: Cell<u64> = const { Cell::new(0) };
    /// Each side's latest transport parameters pass to the other here, in the place of a TLS extension.
    static PARAMETERS: [Cell<Option<TransportParameters>>; 2] = const { [Cell::new(None), Cell::new(None)] };
}

/// Returns the encoded size of the transport parameters of the latest server on this thread.
pub fn server_parameter_bytes() -> u64 {
    let mut encoded = Vec::new();
    PARAMETERS.with(|slots| slots[Side::Server as usize].get()).inspect(|params| params.write(&mut encoded));
    encoded.len() as u64
}

/// A `Script` is a handshake, given by its flights. It is the TLS configuration of both ends.
pub struct Script {
    pub flights: Vec<Flight>,
    pub has_early_data: bool,
}

/// A `Step` is one write of a TLS session, which follows once the session has read this much in all.
struct Step {
    after_read_bytes: u64,
    size_bytes: u64,
    cpu_ns: u64,
    /// With new keys, the session's later writes are in the next packet number space.
    has_new_keys: bool,
}

impl Script {
    fn session(&self, side: Side, params: &TransportParameters) -> Box<dyn Session> {
        PARAMETERS.with(|slots| slots[side as usize].set(Some(*params)));
        let (mut steps, mut early_steps, mut after_read_bytes) = (VecDeque::new(), VecDeque::new(), 0);
        // The last flights are the server's from its hello to its Finished, the client's, and the tickets.
        let server_hello = self.flights.len() - 3;
        for (index, flight) in self.flights.iter().enumerate() {
            let &Flight { size_bytes, mut cpu_ns, hello_bytes, .. } = flight;
            let is_own = index.is_multiple_of(2) == side.is_client();
            if let Some(received) = self.flights[..index].last().filter(|_| is_own) {
                for &computing::Step(read_bytes, step_ns) in &flight.early_steps {
                    let unread_bytes = received.size_bytes.saturating_sub(read_bytes);
                    early_steps.push_back(computing::Step(after_read_bytes - unread_bytes, step_ns));
                    cpu_ns = cpu_ns.saturating_sub(step_ns);
                }
            }
            let step = |size_bytes, cpu_ns, has_new_keys| Step {
                after_read_bytes,
                size_bytes,
                cpu_ns,
                has_new_keys,
            };
            match (is_own, index == server_hello) {
                (true, true) => steps.extend([
                    step(hello_bytes, cpu_ns, true),
                    step(size_bytes.saturating_sub(hello_bytes).max(1), 0, true),
                ]),
                (true, false) => steps.push_back(step(size_bytes, cpu_ns, index == server_hello + 1)),
                (false, true) => {
                    steps.push_back(Step {
                        after_read_bytes: after_read_bytes + hello_bytes,
                        ..step(0, 0, true)
                    });
                    after_read_bytes += size_bytes.max(hello_bytes + 1);
                }
                (false, false) => after_read_bytes += size_bytes,
            }
        }
        let end_bytes = steps.back().map_or(0, |step| step.after_read_bytes);
        Box::new(ScriptedSession {
            side,
            steps,
            early_steps,
            read_bytes: 0,
            end_bytes,
            has_early_data: self.has_early_data,
        })
    }
}

impl crypto::ClientConfig for Script {
    fn start_session(
        self: Arc<Self>,
        _: u32,
        _: &str,
        params: &TransportParameters,
    ) -> Result<Box<dyn Session>, ConnectError> {
        Ok(self.session(Side::Client, params))
    }
}

impl crypto::ServerConfig for Script {
    fn initial_keys(&self, _: u32, _: &ConnectionId) -> Result<Keys, UnsupportedVersion> {
        Ok(null_keys())
    }

    fn retry_tag(&self, _: u32, _: &ConnectionId, _: &[u8]) -> [u8; TAG_BYTES] {
        [0; TAG_BYTES]
    }

    fn start_session(self: Arc<Self>, _: u32, params: &TransportParameters) -> Box<dyn Session> {
        self.session(Side::Server, params)
    }
}

/// A `ScriptedSession` is one end's part in a `Script`.
struct ScriptedSession {
    side: Side,
    steps: VecDeque<Step>,
    /// The session does this work while a flight is still arriving. Each step counts all bytes read before
    /// it.
    early_steps: VecDeque<computing::Step>,
    read_bytes: u64,
    /// The handshake has ended once the session has read this much.
    end_bytes: u64,
    has_early_data: bool,
}

impl Session for ScriptedSession {
    fn read_handshake(&mut self, bytes: &[u8]) -> Result<bool, TransportError> {
        self.read_bytes += bytes.len() as u64;
        let due = self.early_steps.partition_point(|step| step.0 <= self.read_bytes);
        SPENT_CPU_NS.set(SPENT_CPU_NS.get() + self.early_steps.drain(..due).map(|step| step.1).sum::<u64>());
        Ok(false)
    }

    fn write_handshake(&mut self, out: &mut Vec<u8>) -> Option<Keys> {
        self.steps.front().filter(|step| step.after_read_bytes <= self.read_bytes)?;
        let step = self.steps.pop_front()?;
        SPENT_CPU_NS.set(SPENT_CPU_NS.get() + step.cpu_ns);
        out.resize(out.len() + step.size_bytes as usize, 0);
        step.has_new_keys.then(null_keys)
    }

    fn is_handshaking(&self) -> bool {
        self.read_bytes < self.end_bytes
    }

    fn transport_parameters(&self) -> Result<Option<TransportParameters>, TransportError> {
        Ok(PARAMETERS.with(|slots| slots[!self.side as usize].get()))
    }

    fn early_crypto(&self) -> Option<(Box<dyn HeaderKey>, Box<dyn PacketKey>)> {
        self.has_early_data.then(|| (Box::new(NullKey) as _, Box::new(NullKey) as _))
    }

    fn early_data_accepted(&self) -> Option<bool> {
        Some(self.has_early_data)
    }

    fn initial_keys(&self, _: &ConnectionId, _: Side) -> Keys {
        null_keys()
    }

    fn next_1rtt_keys(&mut self) -> Option<KeyPair<Box<dyn PacketKey>>> {
        Some(null_keys().packet)
    }

    fn is_valid_retry(&self, _: &ConnectionId, _: &[u8], _: &[u8]) -> bool {
        true
    }

    fn handshake_data(&self) -> Option<Box<dyn Any>> {
        None
    }

    fn peer_identity(&self) -> Option<Box<dyn Any>> {
        None
    }

    fn export_keying_material(
        &self,
        _: &mut [u8],
        _: &[u8],
        _: &[u8],
    ) -> Result<(), ExportKeyingMaterialError> {
        Err(ExportKeyingMaterialError)
    }
}

/// A `NullKey` leaves a packet as it is, but takes the room of a real key's tag.
struct NullKey;

fn null_keys() -> Keys {
    Keys {
        header: KeyPair { local: Box::new(NullKey), remote: Box::new(NullKey) },
        packet: KeyPair { local: Box::new(NullKey), remote: Box::new(NullKey) },
    }
}

impl HeaderKey for NullKey {
    fn decrypt(&self, _: usize, _: &mut [u8]) {}

    fn encrypt(&self, _: usize, _: &mut [u8]) {}

    fn sample_size(&self) -> usize {
        TAG_BYTES
    }
}

impl PacketKey for NullKey {
    fn encrypt(&self, _: u64, _: &mut [u8], _: usize) {}

    fn decrypt(&self, _: u64, _: &[u8], payload: &mut BytesMut) -> Result<(), CryptoError> {
        payload.truncate(payload.len().checked_sub(TAG_BYTES).ok_or(CryptoError)?);
        Ok(())
    }

    fn tag_len(&self) -> usize {
        TAG_BYTES
    }

    fn confidentiality_limit(&self) -> u64 {
        u64::MAX
    }

    fn integrity_limit(&self) -> u64 {
        u64::MAX
    }
}
