//! Answers that may run to many megabytes, made and sent so that no check waits for them.

use std::convert::Infallible;

use axum::body::Body;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use weir_control::Error;

use super::problem::Problem;

/// The connection copies each piece, and lets other tasks run between a few of them.
const PIECE_BYTES: usize = 64 << 10;

pub async fn json(value: impl serde::Serialize + Send + 'static) -> Result<Response, Problem> {
    answer("application/json", move || serde_json::to_vec(&value).expect("our answers are always valid JSON")).await
}

/// `write` runs on a thread of its own, which also frees what it owns.
pub async fn answer(
    content_type: &'static str,
    write: impl FnOnce() -> Vec<u8> + Send + 'static,
) -> Result<Response, Problem> {
    let bytes = Bytes::from(tokio::task::spawn_blocking(write).await.map_err(Error::from)?);
    let length = bytes.len();
    let piece = move |start: usize| Ok::<_, Infallible>(bytes.slice(start..length.min(start + PIECE_BYTES)));
    let body = Body::from_stream(futures_util::stream::iter((0..length).step_by(PIECE_BYTES).map(piece)));
    Ok(([(CONTENT_TYPE, content_type)], [(CONTENT_LENGTH, length)], body).into_response())
}
