//! This module has what HTTP/2 and HTTP/3 share: many requests at once on one connection, with no
//! asynchronous runtime. Its futures poll all of their parts whenever they are polled themselves.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use ureq_proto::http::{self, Method, header::CONTENT_LENGTH};

use crate::failure::Failure;
use crate::http::{check_body_length, http_failure};
use crate::http_messages::payload_url;
use crate::workload::{Exchanges, Request};

type Result<T> = std::result::Result<T, Failure>;

/// A server allows this many open requests on a connection, which RFC 9113 and RFC 9114 recommend as the
/// least.
pub const MAX_OPEN_REQUESTS: u32 = 100;

static BODY_CHUNK: [u8; 64 * 1024] = [b'x'; 64 * 1024];

pub fn body_chunks(size_bytes: u64) -> impl Iterator<Item = Bytes> {
    let length_at = move |offset: u64| (size_bytes - offset).min(BODY_CHUNK.len() as u64) as usize;
    (0..size_bytes).step_by(BODY_CHUNK.len()).map(move |at| Bytes::from_static(&BODY_CHUNK[..length_at(at)]))
}

pub fn request_head(host: &str, request: Request) -> Result<http::Request<()>> {
    let method = if request.upload_bytes > 0 { Method::POST } else { Method::GET };
    let head = http::Request::builder().method(method).uri(payload_url(host, request.payload_bytes));
    head.body(()).map_err(http_failure)
}

/// Returns the size of the body that a request for `/N` asks for, and the head of the response.
pub fn response_head<Body>(request: &http::Request<Body>) -> Result<(u64, http::Response<()>)> {
    let size = request.uri().path().trim_start_matches('/').parse::<u64>();
    let size_bytes = size.map_err(|_| http_failure("the request is not GET /N"))?;
    let head = http::Response::builder().header(CONTENT_LENGTH, size_bytes).body(());
    Ok((size_bytes, head.map_err(http_failure)?))
}

/// Reads a response's body, and fails if it has another length than was asked for. `next_chunk` gives the
/// length of each piece that arrives.
pub async fn receive_body(
    exchanges: &Exchanges,
    request: Request,
    mut next_chunk: impl AsyncFnMut() -> Result<Option<usize>>,
) -> Result<()> {
    let mut received_bytes = 0;
    while received_bytes < request.payload_bytes
        && let Some(length) = next_chunk().await?
    {
        received_bytes += length as u64;
    }
    check_body_length(request.payload_bytes, received_bytes)?;
    exchanges.note_last_byte(request);
    while let Some(length) = next_chunk().await? {
        check_body_length(request.payload_bytes, received_bytes + length as u64)?;
    }
    Ok(())
}

/// Polls each future, and takes out those that have ended. Returns their results, or the first failure.
fn poll_each<T, F: Future<Output = Result<T>>>(
    futures: &mut Vec<Pin<Box<F>>>,
    context: &mut Context<'_>,
) -> Result<Vec<T>> {
    let mut results = Vec::new();
    futures.retain_mut(|future| future.as_mut().poll(context).map(|end| results.push(end)).is_pending());
    results.into_iter().collect()
}

/// Starts an `exchange` for each request as soon as the workload has it, and ends when all have ended.
pub async fn make_requests<F: Future<Output = Result<()>>>(
    exchanges: &Exchanges,
    mut exchange: impl FnMut(Request) -> F,
) -> Result<()> {
    let mut open = Vec::new();
    poll_fn(|context| {
        poll_each(&mut open, context)?;
        let new = std::iter::from_fn(|| exchanges.workload.take_request());
        let mut started = new.map(|request| Box::pin(exchange(request))).collect();
        poll_each(&mut started, context)?;
        open.append(&mut started);
        if open.is_empty() && exchanges.workload.is_finished() { Poll::Ready(Ok(())) } else { Poll::Pending }
    })
    .await
}

/// Receives all requests at once, and sends one whole response after another in the order in which the
/// requests were complete. `accept` gives a future that receives a request, and that future gives one that
/// sends the response.
pub async fn answer_in_order<Receiving, Responding>(
    mut accept: impl AsyncFnMut() -> Result<Receiving>,
) -> Result<Infallible>
where
    Receiving: Future<Output = Result<Responding>>,
    Responding: Future<Output = Result<()>>,
{
    let (receiving, mut responding) = (RefCell::new(Vec::new()), VecDeque::new());
    let mut accepting = pin!(async {
        loop {
            let request = accept().await?;
            receiving.borrow_mut().push(Box::pin(request));
        }
    });
    poll_fn(|context| {
        if let failure @ Poll::Ready(_) = accepting.as_mut().poll(context) {
            return failure;
        }
        responding.extend(poll_each(&mut receiving.borrow_mut(), context)?.into_iter().map(Box::pin));
        while let Some(response) = responding.front_mut() {
            ready!(response.as_mut().poll(context))?;
            responding.pop_front();
        }
        Poll::Pending
    })
    .await
}
