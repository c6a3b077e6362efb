//! This module gives each connection of a sample a thread of its own.
//!
//! TLS state, tickets and the CPU meter are all kept per thread. A lane keeps its threads, so a page's n-th
//! connection always runs on the same one, which an earlier, untimed connection has warmed up.

use std::sync::mpsc::{self, Sender};

use anyhow::Result;

use crate::control;
use crate::stream::StreamBuffers;

type Job = Box<dyn FnOnce(&mut StreamBuffers) -> Result<()> + Send>;

/// `ConnectionThreads` is a lane's own thread, which takes the first connection, and one for each other.
pub struct ConnectionThreads {
    pub own_buffers: StreamBuffers,
    others: Vec<Sender<Job>>,
}

impl ConnectionThreads {
    pub fn new() -> Self {
        Self { own_buffers: StreamBuffers::mapped(), others: Vec::new() }
    }

    /// Calls `run` for each of `count` connections at once, and returns the results in their order.
    pub fn run_each<T: Send + 'static>(
        &mut self,
        count: usize,
        run: impl FnOnce(usize, &mut StreamBuffers) -> Result<T> + Clone + Send + 'static,
    ) -> Result<Vec<T>> {
        while self.others.len() + 1 < count {
            self.others.push(control::spawn_lane_thread(|jobs| {
                let mut buffers = StreamBuffers::unmapped();
                jobs.into_iter().try_for_each(|job: Job| job(&mut buffers))
            })?);
        }
        let mut pending = Vec::new();
        for (index, thread) in (1..count).zip(&self.others) {
            let ((sender, result), run) = (mpsc::channel(), run.clone());
            let job: Job = Box::new(move |buffers| run(index, buffers).map(|value| drop(sender.send(value))));
            anyhow::ensure!(thread.send(job).is_ok(), "a connection's thread has ended");
            pending.push(result);
        }
        let first = run(0, &mut self.own_buffers);
        std::iter::once(first).chain(pending.iter().map(|result| Ok(result.recv()?))).collect()
    }
}
