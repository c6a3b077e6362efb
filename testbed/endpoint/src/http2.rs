//! This module speaks HTTP/2 with the `h2` crate, for the origins of a page that do.
//!
//! Both ends are told the version beforehand, so the handshake is the same as that of any other connection.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io::{self, Write};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};

use bytes::Bytes;
use h2::{RecvStream, SendStream, client::SendRequest};
use nix::sys::eventfd::EventFd;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::failure::{Failure, FailureKind};
use crate::http::http_failure;
use crate::http_messages::MAX_RECORD_BYTES;
use crate::meter::CpuMeter;
use crate::multiplexing::{self, MAX_OPEN_REQUESTS, body_chunks};
use crate::stream::BufferedStream;
use crate::tls::TlsSession;
use crate::workload::{Exchanges, Request};

type Result<T> = std::result::Result<T, Failure>;

/// This is the largest flow control window that HTTP/2 has, so that only TCP holds a sender back.
const WINDOW_BYTES: u32 = (1 << 31) - 1;

/// A `Transport` lets `h2` read and write a TLS session. Neither blocks, so that an end reads while it has
/// a long body to send.
struct Transport<'a, 'buffers> {
    session: RefCell<&'a mut dyn TlsSession<BufferedStream<'buffers>>>,
    /// Frames are collected here, so that they share full-sized TLS records.
    unsent: RefCell<Vec<u8>>,
    /// This is set while `h2` has frames for which the socket has no room.
    is_full: Cell<bool>,
    /// `h2` would keep only the text of an error.
    failure: Cell<Option<Failure>>,
}

/// A `WakeFlag` is set when a future wants to be polled again without any new input.
#[derive(Default)]
struct WakeFlag(AtomicBool);

impl Wake for WakeFlag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

impl<'a, 'buffers> Transport<'a, 'buffers> {
    fn new(session: &'a mut dyn TlsSession<BufferedStream<'buffers>>) -> Self {
        session.stream().stop_blocking_reads();
        Self {
            session: session.into(),
            unsent: Default::default(),
            is_full: false.into(),
            failure: None.into(),
        }
    }

    /// Encrypts the largest multiple of `unit_bytes` that has been collected.
    fn send_collected(&self, unit_bytes: usize) -> Result<()> {
        let mut unsent = self.unsent.borrow_mut();
        let length = unsent.len() / unit_bytes * unit_bytes;
        self.session.borrow_mut().send(unsent.drain(..length).as_slice())
    }

    fn keep_failure(&self, failure: Failure) -> io::Error {
        self.failure.set(Some(failure));
        io::ErrorKind::Other.into()
    }

    /// Waits until `h2` has had its turn, and has written all the frames that it has.
    async fn written_out(&self) {
        let mut has_yielded = false;
        poll_fn(|context| {
            if !std::mem::replace(&mut has_yielded, true) {
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
            if self.is_full.get() { Poll::Pending } else { Poll::Ready(()) }
        })
        .await;
    }

    /// Polls a task until it fails or ends, and sleeps whenever it has to wait for the socket or for `wake`.
    fn run<T>(
        &self,
        task: impl Future<Output = Result<T>>,
        wake: Option<&EventFd>,
        mut after_poll: impl FnMut(&mut CpuMeter),
    ) -> Result<T> {
        let (flag, mut task) = (Arc::new(WakeFlag::default()), pin!(task));
        let waker = Waker::from(flag.clone());
        loop {
            let polled = task.as_mut().poll(&mut Context::from_waker(&waker));
            after_poll(&mut self.session.borrow_mut().stream().socket.meter);
            self.failure.take().map_or(Ok(()), Err)?;
            if let Poll::Ready(result) = polled {
                return result;
            }
            if !flag.0.swap(false, Relaxed) {
                if !self.is_full.get() {
                    self.send_collected(1)?;
                    self.session.borrow_mut().stream().flush()?;
                }
                self.session.borrow_mut().stream().socket.wait_for_input(self.is_full.get(), wake)?;
            }
        }
    }
}

impl AsyncRead for &Transport<'_, '_> {
    fn poll_read(self: Pin<&mut Self>, _: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        match self.session.borrow_mut().receive(out.initialize_unfilled()) {
            Err(failure) if failure.kind == FailureKind::WouldBlock => Poll::Pending,
            read => Poll::Ready(read.map(|length| out.advance(length)).map_err(|e| self.keep_failure(e))),
        }
    }
}

impl AsyncWrite for &Transport<'_, '_> {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.is_full.set(!self.session.borrow_mut().stream().socket.has_room()?);
        if self.is_full.get() {
            return Poll::Pending;
        }
        self.unsent.borrow_mut().extend_from_slice(bytes);
        let sent = self.send_collected(MAX_RECORD_BYTES.into());
        Poll::Ready(sent.map(|()| bytes.len()).map_err(|failure| self.keep_failure(failure)))
    }

    /// Does nothing, because `run` flushes before it sleeps.
    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

fn closed_early() -> Failure {
    Failure::new(FailureKind::Connection, "the peer closed its HTTP/2 connection")
}

/// Makes a workload's requests. `after_poll` is called whenever a response may have advanced.
pub fn fetch(
    session: &mut dyn TlsSession<BufferedStream>,
    host: &str,
    exchanges: &Exchanges,
    after_poll: impl FnMut(&mut CpuMeter),
) -> Result<()> {
    let transport = Transport::new(session);
    let task = async {
        let mut builder = h2::client::Builder::new();
        builder.initial_window_size(WINDOW_BYTES).initial_connection_window_size(WINDOW_BYTES);
        builder.initial_max_send_streams(MAX_OPEN_REQUESTS as usize);
        let (sender, mut connection) = builder.handshake(&transport).await.map_err(http_failure)?;
        let start = |request| exchange(sender.clone(), host, exchanges, request);
        let mut requests = pin!(multiplexing::make_requests(exchanges, start));
        poll_fn(|context| match Pin::new(&mut connection).poll(context) {
            Poll::Ready(result) => Poll::Ready(Err(result.map_or_else(http_failure, |()| closed_early()))),
            Poll::Pending => requests.as_mut().poll(context),
        })
        .await
    };
    transport.run(task, exchanges.workload.wake_event(), after_poll)
}

async fn exchange(
    sender: SendRequest<Bytes>,
    host: &str,
    exchanges: &Exchanges,
    request: Request,
) -> Result<()> {
    let (head, mut sender) =
        (multiplexing::request_head(host, request)?, sender.ready().await.map_err(http_failure)?);
    let (response, mut stream) =
        sender.send_request(head, request.upload_bytes == 0).map_err(http_failure)?;
    queue_body(&mut stream, request.upload_bytes)?;
    let mut body = response.await.map_err(http_failure)?.into_body();
    exchanges.note_first_byte(request);
    multiplexing::receive_body(exchanges, request, async || next_chunk(&mut body).await).await
}

fn queue_body(stream: &mut SendStream<Bytes>, size_bytes: u64) -> Result<()> {
    let mut chunks = body_chunks(size_bytes).peekable();
    while let Some(chunk) = chunks.next() {
        stream.send_data(chunk, chunks.peek().is_none()).map_err(http_failure)?;
    }
    Ok(())
}

async fn next_chunk(body: &mut RecvStream) -> Result<Option<usize>> {
    let length = body.data().await.transpose().map_err(http_failure)?.map(|chunk| chunk.len());
    body.flow_control().release_capacity(length.unwrap_or(0)).map_err(http_failure)?;
    Ok(length)
}

/// Answers every request. It returns only on a failure, such as the end of the sample.
pub fn serve(session: &mut dyn TlsSession<BufferedStream>) -> Failure {
    let (transport, requests) = (&Transport::new(session), &Cell::new(0_u64));
    let task = async {
        let mut builder = h2::server::Builder::new();
        builder.initial_window_size(WINDOW_BYTES).initial_connection_window_size(WINDOW_BYTES);
        builder.max_concurrent_streams(MAX_OPEN_REQUESTS);
        let mut connection = builder.handshake(transport).await.map_err(http_failure)?;
        let accept = async || {
            let accepted = connection.accept().await.ok_or_else(closed_early)?;
            let (mut request, mut responder) = accepted.map_err(http_failure)?;
            Ok(async move {
                while next_chunk(request.body_mut()).await?.is_some() {}
                requests.set(requests.get() + 1);
                let (size_bytes, head) = multiplexing::response_head(&request)?;
                Ok(async move {
                    let mut stream = responder.send_response(head, size_bytes == 0).map_err(http_failure)?;
                    queue_body(&mut stream, size_bytes)?;
                    // `h2` takes turns among the bodies that it has, so it must write this one out first.
                    transport.written_out().await;
                    Ok(())
                })
            })
        };
        multiplexing::answer_in_order(accept).await
    };
    let mut has_marked = false;
    let mark_first_request = |meter: &mut CpuMeter| {
        if requests.get() > 0 && !std::mem::replace(&mut has_marked, true) {
            meter.mark_first_byte();
        }
    };
    let Err(failure) = transport.run(task, None, mark_first_request);
    failure
}
