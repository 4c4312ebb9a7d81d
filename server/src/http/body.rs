//! Reads request bodies within bounds of size, time and memory.

use std::io::Read;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use axum::http::header::CONTENT_ENCODING;
use axum::http::{HeaderMap, StatusCode};
use bytes::Bytes;
use futures_util::poll;
use http_body_util::BodyExt;
use hyper::body::Body;
use weir_control::Error;
use weir_engine::Invalid;

use super::budget::{Held, Share};
use super::json;
use super::problem::Problem;

/// For the routes that need no token or sign-in.
pub const OPEN: usize = 32 << 10;
/// For checks, and for admin calls that carry one thing.
pub const SMALL: usize = 1 << 20;
pub const EVENTS: usize = 8 << 20;
/// Twenty times the published catalogue of prices.
pub const CATALOGUE: usize = 16 << 20;
/// For a whole policy, price table or client list.
pub const LARGE: usize = 64 << 20;

const STALL: Duration = Duration::from_secs(30);
/// A body this small, such as the ordinary check, pays for neither the budget nor a timer.
const FREE_BYTES: usize = 4 << 10;
/// Copying or looking through more than this would keep checks waiting for milliseconds, so it gets a thread of its own.
const QUICK_BYTES: usize = 1 << 20;
pub const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// A request's body, from the router or straight from its connection.
pub trait Source: Body<Data = Bytes> + Unpin + Send + 'static {}

impl<T: Body<Data = Bytes> + Unpin + Send + 'static> Source for T {}

/// A whole JSON body, inflated if it is gzipped. `max_bytes` holds before and after that.
/// Keep the [`Held`] for as long as the bytes, or what they are parsed to.
pub fn read(
    headers: &HeaderMap,
    body: impl Source,
    max_bytes: usize,
    share: &'static Share,
) -> impl Future<Output = Result<(Bytes, Held), Problem>> {
    read_any(headers, body, max_bytes, share, json::parsed_bytes)
}

/// The same for any format, given an estimate of the memory that parsing it takes.
pub async fn read_any(
    headers: &HeaderMap,
    body: impl Source,
    max_bytes: usize,
    share: &'static Share,
    parsed_bytes: fn(&[u8]) -> usize,
) -> Result<(Bytes, Held), Problem> {
    if body.size_hint().lower() > max_bytes as u64 {
        return Err(too_large(max_bytes));
    }
    let is_small = body.size_hint().upper().is_some_and(|bytes| bytes <= FREE_BYTES as u64);
    // A timer costs a tenth of a check. So a body that holds little memory is left to the connection's watch, and one
    // that has already arrived needs none.
    let (bytes, mut held) = {
        let mut collecting = pin!(collect(body, max_bytes, Held::nothing_of(share)));
        match poll!(&mut collecting) {
            Poll::Ready(collected) => collected?,
            Poll::Pending if is_small => collecting.await?,
            Poll::Pending => {
                let late = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive");
                Box::pin(tokio::time::timeout(STALL, collecting)).await.map_err(late)??
            }
        }
    };
    let is_gzipped = match headers.get(CONTENT_ENCODING).map(|value| value.as_bytes().to_ascii_lowercase()).as_deref() {
        None | Some(b"identity") => false,
        Some(b"gzip" | b"x-gzip") => true,
        Some(_) => return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "content-encoding: only gzip is read")),
    };
    let is_slow = is_gzipped || bytes.len() > QUICK_BYTES;
    let unpack = move || {
        let bytes = if is_gzipped { inflate(&bytes, max_bytes, &mut held)? } else { bytes };
        if bytes.len() > FREE_BYTES {
            held.grow(parsed_bytes(&bytes))?;
        }
        Ok((if bytes.starts_with(BYTE_ORDER_MARK) { bytes.slice(BYTE_ORDER_MARK.len()..) } else { bytes }, held))
    };
    if is_slow { aside(unpack).await } else { unpack() }
}

async fn aside<T: Send + 'static>(work: impl FnOnce() -> Result<T, Problem> + Send + 'static) -> Result<T, Problem> {
    tokio::task::spawn_blocking(work).await.map_err(Error::from)?
}

/// Drops the rest of a refused body as it comes. Closing on a caller who is still sending would lose it the answer.
pub fn discard(mut body: impl Source, max_bytes: usize) {
    tokio::spawn(tokio::time::timeout(STALL, async move {
        let mut bytes = 0;
        while bytes <= max_bytes {
            let Some(Ok(frame)) = body.frame().await else { return };
            bytes += frame.data_ref().map_or(0, Bytes::len);
        }
    }));
}

async fn collect(mut body: impl Source, max_bytes: usize, mut held: Held) -> Result<(Bytes, Held), Problem> {
    let mut all = Vec::new();
    loop {
        let Some(frame) = body.frame().await else { return Ok((all.into(), held)) };
        let Ok(data) = frame.map_err(|_| Invalid::new("body", "was cut short"))?.into_data() else { continue };
        // Nearly every body is small and comes in one piece, which needs no copy.
        if all.is_empty() && data.len() <= FREE_BYTES && body.is_end_stream() {
            return Ok((data, held));
        }
        let is_slow = all.len() > QUICK_BYTES;
        let add = move || append(&mut all, &data, max_bytes, &mut held).map(|()| (all, held));
        let added = if is_slow { aside(add).await } else { add() };
        (all, held) = match added {
            Ok(added) => added,
            Err(problem) => {
                discard(body, max_bytes);
                return Err(problem);
            }
        };
    }
}

fn inflate(gzipped: &[u8], max_bytes: usize, held: &mut Held) -> Result<Bytes, Problem> {
    let mut decoder = flate2::read::MultiGzDecoder::new(gzipped);
    let mut plain = Vec::new();
    let mut piece = [0; 32 << 10];
    loop {
        match decoder.read(&mut piece).map_err(|cause| Invalid::new("body", format!("is not valid gzip: {cause}")))? {
            0 => return Ok(plain.into()),
            size => append(&mut plain, &piece[..size], max_bytes, held)?,
        }
    }
}

/// Room is paid for as the bytes come, so a length that is only declared holds nothing.
fn append(all: &mut Vec<u8>, more: &[u8], max_bytes: usize, held: &mut Held) -> Result<(), Problem> {
    let length = all.len() + more.len();
    if length > max_bytes {
        return Err(too_large(max_bytes));
    }
    if length > all.capacity() {
        let capacity = length.next_power_of_two().min(max_bytes);
        if length > FREE_BYTES {
            held.grow(capacity - all.capacity())?;
        }
        all.reserve_exact(capacity - all.len());
    }
    all.extend_from_slice(more);
    Ok(())
}

fn too_large(max_bytes: usize) -> Problem {
    let limit = if max_bytes < SMALL { format!("{} KiB", max_bytes >> 10) } else { format!("{} MiB", max_bytes >> 20) };
    Error::TooLarge(Invalid::new("body", format!("is larger than this route's limit of {limit}"))).into()
}
