//! This module gives the `h3` crate the streams of a quinn connection.
//!
//! Nothing here registers a waker, because a `Peer` polls its HTTP/3 task after every datagram.

use std::cell::RefCell;
use std::rc::Rc;
use std::task::{Context, Poll};

use bytes::{Buf, Bytes};
use h3::quic::{self, ConnectionErrorIncoming, StreamErrorIncoming, WriteBuf};
use quinn_proto::{Connection, Dir, ReadError, StreamId, VarInt, WriteError};

/// `SharedConnection` is a connection that both a `Peer` and its HTTP/3 task use, never at the same time.
#[derive(Clone)]
pub struct SharedConnection(pub Rc<RefCell<Connection>>);

impl SharedConnection {
    fn stream<E>(&self, id: Option<StreamId>) -> Poll<Result<Stream, E>> {
        id.map_or(Poll::Pending, |id| Poll::Ready(Ok(Stream { connection: self.clone(), id, unsent: None })))
    }
}

impl quic::Connection<Bytes> for SharedConnection {
    type RecvStream = Stream;
    type OpenStreams = Self;

    fn poll_accept_recv(&mut self, _: &mut Context<'_>) -> Poll<Result<Stream, ConnectionErrorIncoming>> {
        self.stream(self.0.borrow_mut().streams().accept(Dir::Uni))
    }

    fn poll_accept_bidi(&mut self, _: &mut Context<'_>) -> Poll<Result<Stream, ConnectionErrorIncoming>> {
        let mut connection = self.0.borrow_mut();
        let accepted = connection.streams().accept(Dir::Bi);
        // quinn would interleave the responses in its buffer. An earlier one goes first, as over HTTP/2.
        if let Some(id) = accepted {
            let _ = connection.send_stream(id).set_priority(-1 - id.index() as i32);
        }
        self.stream(accepted)
    }

    fn opener(&self) -> Self {
        self.clone()
    }
}

impl quic::OpenStreams<Bytes> for SharedConnection {
    type BidiStream = Stream;
    type SendStream = Stream;

    fn poll_open_bidi(&mut self, _: &mut Context<'_>) -> Poll<Result<Stream, StreamErrorIncoming>> {
        self.stream(self.0.borrow_mut().streams().open(Dir::Bi))
    }

    fn poll_open_send(&mut self, _: &mut Context<'_>) -> Poll<Result<Stream, StreamErrorIncoming>> {
        self.stream(self.0.borrow_mut().streams().open(Dir::Uni))
    }

    /// Does nothing, because a sample's connection ends when its lane closes.
    fn close(&mut self, _: h3::error::Code, _: &[u8]) {}
}

/// A `Stream` is one QUIC stream, with the HTTP/3 frame that quinn has not yet taken all of.
pub struct Stream {
    connection: SharedConnection,
    id: StreamId,
    unsent: Option<WriteBuf<Bytes>>,
}

impl Stream {
    fn h3_id(&self) -> quic::StreamId {
        u64::from(self.id).try_into().expect("both crates have the same range of IDs")
    }
}

impl Drop for Stream {
    /// quinn lets the peer open another request only once this one's receiving half is done with, and a
    /// server has no reason to read a GET to its end. Stopping a stream that has wholly arrived sends
    /// nothing.
    fn drop(&mut self) {
        if self.id.dir() == Dir::Bi {
            let no_error = VarInt::from_u64(h3::error::Code::H3_NO_ERROR.value()).unwrap_or_default();
            let _ = self.connection.0.borrow_mut().recv_stream(self.id).stop(no_error);
        }
    }
}

fn stream_error(error: impl std::error::Error + Send + Sync + 'static) -> StreamErrorIncoming {
    StreamErrorIncoming::Unknown(Box::new(error))
}

impl quic::SendStream<Bytes> for Stream {
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), StreamErrorIncoming>> {
        while let Some(frame) = self.unsent.as_mut().filter(|frame| frame.has_remaining()) {
            match self.connection.0.borrow_mut().send_stream(self.id).write(frame.chunk()) {
                Err(WriteError::Blocked) => return Poll::Pending,
                written => frame.advance(written.map_err(stream_error)?),
            }
        }
        Poll::Ready(Ok(()))
    }

    fn send_data<T: Into<WriteBuf<Bytes>>>(&mut self, frame: T) -> Result<(), StreamErrorIncoming> {
        self.unsent = Some(frame.into());
        Ok(())
    }

    fn poll_finish(&mut self, _: &mut Context<'_>) -> Poll<Result<(), StreamErrorIncoming>> {
        Poll::Ready(self.connection.0.borrow_mut().send_stream(self.id).finish().map_err(stream_error))
    }

    fn reset(&mut self, _: u64) {}

    fn send_id(&self) -> quic::StreamId {
        self.h3_id()
    }
}

impl quic::RecvStream for Stream {
    type Buf = Bytes;

    fn poll_data(&mut self, _: &mut Context<'_>) -> Poll<Result<Option<Bytes>, StreamErrorIncoming>> {
        let mut connection = self.connection.0.borrow_mut();
        let mut stream = connection.recv_stream(self.id);
        // quinn forgets a stream once it has been read to its end.
        let Ok(mut chunks) = stream.read(true) else { return Poll::Ready(Ok(None)) };
        let chunk = chunks.next(usize::MAX);
        let _ = chunks.finalize();
        Poll::Ready(match chunk {
            Ok(chunk) => Ok(chunk.map(|chunk| chunk.bytes)),
            Err(ReadError::Blocked) => return Poll::Pending,
            Err(ReadError::Reset(code)) => {
                Err(StreamErrorIncoming::StreamTerminated { error_code: code.into() })
            }
        })
    }

    fn stop_sending(&mut self, _: u64) {}

    fn recv_id(&self) -> quic::StreamId {
        self.h3_id()
    }
}
