//! This module speaks the HTTP/3 of a sample, in which a request for `/N` returns a body of N bytes.

use std::cell::Cell;
use std::future::{pending, poll_fn};
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;

use bytes::{Buf, Bytes};
use h3::client::SendRequest;

use super::h3_streams::SharedConnection;
use crate::failure::Failure;
use crate::http::http_failure;
use crate::multiplexing::{self, body_chunks};
use crate::workload::{Exchanges, Request, Stage};

/// Makes a workload's requests. It returns only on a failure.
pub async fn fetch(
    connection: SharedConnection,
    host: String,
    exchanges: Rc<Exchanges>,
) -> Result<(), Failure> {
    // Reserved frames are left out, because their random lengths would differ between samples.
    let built = h3::client::builder().send_grease(false).build(connection).await;
    let (mut control, sender) = built.map_err(http_failure)?;
    let mut requests = pin!(async {
        let start = |request| exchange(sender.clone(), &host, &exchanges, request);
        multiplexing::make_requests(&exchanges, start).await?;
        exchanges.stage.set(Stage::Ended);
        pending().await
    });
    poll_fn(|context| match control.poll_close(context) {
        Poll::Ready(error) => Poll::Ready(Err(http_failure(error))),
        Poll::Pending => requests.as_mut().poll(context),
    })
    .await
}

async fn exchange(
    mut sender: SendRequest<SharedConnection, Bytes>,
    host: &str,
    exchanges: &Exchanges,
    request: Request,
) -> Result<(), Failure> {
    let head = multiplexing::request_head(host, request)?;
    let mut stream = sender.send_request(head).await.map_err(http_failure)?;
    for chunk in body_chunks(request.upload_bytes) {
        stream.send_data(chunk).await.map_err(http_failure)?;
    }
    stream.finish().await.map_err(http_failure)?;
    let mut response = stream.recv_response().await.map_err(http_failure)?;
    exchanges.note_first_byte(request);
    while response.status().is_informational() {
        response = stream.recv_response().await.map_err(http_failure)?;
    }
    if response.status() != 200 {
        return Err(http_failure(format!("status {}", response.status().as_u16())));
    }
    let next_chunk =
        async || Ok(stream.recv_data().await.map_err(http_failure)?.map(|data| data.remaining()));
    multiplexing::receive_body(exchanges, request, next_chunk).await
}

/// Answers every request. It returns only on a failure.
pub async fn serve(connection: SharedConnection, stage: Rc<Cell<Stage>>) -> Result<(), Failure> {
    let built = h3::server::builder().send_grease(false).build(connection).await;
    let (mut requests, stage): (h3::server::Connection<_, Bytes>, _) =
        (built.map_err(http_failure)?, &*stage);
    let accept = async || {
        let Some(incoming) = requests.accept().await.map_err(http_failure)? else { return pending().await };
        Ok(async move {
            let (request, mut stream) = incoming.resolve_request().await.map_err(http_failure)?;
            if request.method() == "POST" {
                while stream.recv_data().await.map_err(http_failure)?.is_some() {}
            }
            stage.set(Stage::FirstByte);
            let (size_bytes, head) = multiplexing::response_head(&request)?;
            Ok(async move {
                stream.send_response(head).await.map_err(http_failure)?;
                for chunk in body_chunks(size_bytes) {
                    stream.send_data(chunk).await.map_err(http_failure)?;
                }
                stream.finish().await.map_err(http_failure)
            })
        })
    };
    match multiplexing::answer_in_order(accept).await? {}
}
