//! This module defines the JSON messages between the Python process and the relay.

use std::collections::HashMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::rate::Trace;
use crate::shaper::{JitterTable, LinkShape};

/// `RelaySetup` is the first message that the relay receives. The jitter tables are keyed by
/// distribution name.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RelaySetup {
    pub mtu: usize,
    pub jitter_tables: HashMap<String, JitterTable>,
    pub traces: HashMap<String, Rc<Trace>>,
}

/// A `RelayCommand` adds a lane to the relay, or opens or closes that lane's link for one connection.
#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
pub enum RelayCommand {
    /// Registers a closed lane, by the indexes of the router's interfaces that face its client
    /// and its server.
    Add { lane: usize, interfaces: [i32; 2] },
    /// Starts to forward a lane's frames over an empty link. `up` shapes what the client sends.
    Open { lane: usize, up: Box<LinkShape>, down: Box<LinkShape> },
    /// Discards the frames that a lane holds, and all that arrive until it opens again. The reply gives the
    /// relay's distortion at each of the given times, at which the connection's stages ended.
    Close { lane: usize, stage_ends_unix_ns: Vec<u64> },
}

/// A `RelayReply` answers the set-up message (`Ready`), `add` and `open` (`Done`), or `close` (`Closed`).
///
/// In `Closed`, `overruns` counts the frames that the relay lost by accident, and `cpu_ns` is the relay's CPU
/// time. Both cover all of the relay's lanes, over the time for which the closed lane was open.
#[derive(Serialize)]
#[serde(untagged)]
pub enum RelayReply {
    Ready { has_realtime_priority: bool },
    Done { lane: usize },
    Closed { lane: usize, overruns: u64, cpu_ns: u64, distortion_ns: Vec<u64>, queue_drops: u64 },
}
