//! This module speaks the HTTP/3 of a sample, in which `GET /N` returns a body of N bytes.

use std::cell::Cell;
use std::fmt::Display;
use std::future::{pending, poll_fn};
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;

use bytes::{Buf, Bytes};
use ureq_proto::http::header::CONTENT_LENGTH;
use ureq_proto::http::{Request, Response};

use super::h3_streams::SharedConnection;
use crate::failure::{Failure, FailureKind};
use crate::http::check_body_length;
use crate::http_messages::payload_url;

/// The body goes out in DATA frames of this size.
static BODY_FRAME: [u8; 64 * 1024] = [b'x'; 64 * 1024];

/// A `Stage` is how far one end of a connection has come.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Stage {
    Started,
    /// The client has the response's headers, or the server has the request.
    FirstByte,
    LastByte,
    /// The client has seen that the body has no further bytes.
    Ended,
}

fn http_failure(error: impl Display) -> Failure {
    Failure::new(FailureKind::Http, error)
}

/// Fetches a body of `payload_bytes`, and fails if it has another length. It returns only on a failure.
pub async fn fetch_payload(
    connection: SharedConnection,
    host: String,
    payload_bytes: u64,
    stage: Rc<Cell<Stage>>,
) -> Result<(), Failure> {
    // Reserved frames are left out, because their random lengths would differ between samples.
    let built = h3::client::builder().send_grease(false).build(connection).await;
    let (mut control, mut requests) = built.map_err(http_failure)?;
    let mut exchange = pin!(async {
        let request = Request::get(payload_url(&host, payload_bytes)).body(()).map_err(http_failure)?;
        let mut stream = requests.send_request(request).await.map_err(http_failure)?;
        stream.finish().await.map_err(http_failure)?;
        let mut response = stream.recv_response().await.map_err(http_failure)?;
        stage.set(Stage::FirstByte);
        while response.status().is_informational() {
            response = stream.recv_response().await.map_err(http_failure)?;
        }
        if response.status() != 200 {
            return Err(http_failure(format!("status {}", response.status().as_u16())));
        }
        let mut received_bytes = 0;
        while let Some(data) = stream.recv_data().await.map_err(http_failure)? {
            received_bytes += data.remaining() as u64;
            if received_bytes > payload_bytes {
                break;
            }
            stage.set(if received_bytes == payload_bytes { Stage::LastByte } else { Stage::FirstByte });
        }
        check_body_length(payload_bytes, received_bytes)?;
        stage.set(Stage::Ended);
        pending().await
    });
    poll_fn(|context| match control.poll_close(context) {
        Poll::Ready(error) => Poll::Ready(Err(http_failure(error))),
        Poll::Pending => exchange.as_mut().poll(context),
    })
    .await
}

/// Answers one request. It returns only on a failure.
pub async fn serve_payload(connection: SharedConnection, stage: Rc<Cell<Stage>>) -> Result<(), Failure> {
    let built = h3::server::builder().send_grease(false).build(connection).await;
    let mut requests: h3::server::Connection<_, Bytes> = built.map_err(http_failure)?;
    let Some(incoming) = requests.accept().await.map_err(http_failure)? else { return pending().await };
    let (request, mut stream) = incoming.resolve_request().await.map_err(http_failure)?;
    stage.set(Stage::FirstByte);
    let size = request.uri().path().trim_start_matches('/').parse::<u64>();
    let mut left_bytes = size.map_err(|_| http_failure("the request is not GET /N"))?;
    let response = Response::builder().header(CONTENT_LENGTH, left_bytes).body(()).map_err(http_failure)?;
    stream.send_response(response).await.map_err(http_failure)?;
    while left_bytes > 0 {
        let frame = &BODY_FRAME[..left_bytes.min(BODY_FRAME.len() as u64) as usize];
        stream.send_data(Bytes::from_static(frame)).await.map_err(http_failure)?;
        left_bytes -= frame.len() as u64;
    }
    stream.finish().await.map_err(http_failure)?;
    pending().await
}
