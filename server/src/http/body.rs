//! Reads request bodies within bounds of size and time.

use std::io::Read;
use std::time::Duration;

use axum::http::header::CONTENT_ENCODING;
use axum::http::{HeaderMap, StatusCode};
use bytes::{Bytes, BytesMut};
use http_body_util::BodyExt;
use hyper::body::Body;
use weir_control::Error;
use weir_engine::Invalid;

use super::problem::Problem;

/// For the routes that need no token or sign-in.
pub const OPEN: usize = 32 << 10;
/// For checks, and for admin calls that carry one thing.
pub const SMALL: usize = 1 << 20;
pub const EVENTS: usize = 8 << 20;
/// For a whole policy, price table or client list.
pub const LARGE: usize = 64 << 20;

const STALL: Duration = Duration::from_secs(30);
const UNTIMED_BYTES: u64 = 4 << 10;
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// The whole body, inflated if it is gzipped. `max_bytes` holds before and after that.
pub async fn read(
    headers: &HeaderMap,
    body: impl Body<Data = Bytes> + Unpin,
    max_bytes: usize,
) -> Result<Bytes, Problem> {
    if body.size_hint().lower() > max_bytes as u64 {
        return Err(too_large(max_bytes));
    }
    // A timer costs a tenth of a check, so a body that holds little memory is left to the connection's watch.
    let mut bytes = if body.size_hint().upper().is_some_and(|bytes| bytes <= UNTIMED_BYTES) {
        collect(body, max_bytes).await?
    } else {
        let late = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive");
        Box::pin(tokio::time::timeout(STALL, collect(body, max_bytes))).await.map_err(late)??
    };
    match headers.get(CONTENT_ENCODING).map(|value| value.as_bytes().to_ascii_lowercase()).as_deref() {
        None | Some(b"identity") => {}
        Some(b"gzip" | b"x-gzip") => bytes = inflate(&bytes, max_bytes)?,
        Some(_) => return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "content-encoding: only gzip is read")),
    }
    Ok(if bytes.starts_with(BYTE_ORDER_MARK) { bytes.slice(BYTE_ORDER_MARK.len()..) } else { bytes })
}

async fn collect(mut body: impl Body<Data = Bytes> + Unpin, max_bytes: usize) -> Result<Bytes, Problem> {
    let mut all = BytesMut::new();
    while let Some(frame) = body.frame().await {
        let Ok(data) = frame.map_err(|_| Invalid::new("body", "was cut short"))?.into_data() else { continue };
        if all.len() + data.len() > max_bytes {
            return Err(too_large(max_bytes));
        }
        // Nearly every body comes in one piece, which needs no copy.
        if all.is_empty() && body.is_end_stream() {
            return Ok(data);
        }
        all.extend_from_slice(&data);
    }
    Ok(all.freeze())
}

fn inflate(gzipped: &[u8], max_bytes: usize) -> Result<Bytes, Problem> {
    let mut plain = Vec::new();
    let mut decoder = flate2::read::MultiGzDecoder::new(gzipped).take(max_bytes as u64 + 1);
    decoder.read_to_end(&mut plain).map_err(|cause| Invalid::new("body", format!("is not valid gzip: {cause}")))?;
    if plain.len() > max_bytes { Err(too_large(max_bytes)) } else { Ok(plain.into()) }
}

fn too_large(max_bytes: usize) -> Problem {
    let limit = if max_bytes < SMALL { format!("{} KiB", max_bytes >> 10) } else { format!("{} MiB", max_bytes >> 20) };
    Error::TooLarge(Invalid::new("body", format!("is larger than this route's limit of {limit}"))).into()
}
