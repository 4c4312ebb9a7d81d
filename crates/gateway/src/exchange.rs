//! Sends an allowed call upstream, once, and decides how its answer comes back.

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use http::response::Parts;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Either, Full};
use hyper::body::{Body, Incoming};
use parking_lot::Mutex;
use tokio::time::timeout;

use crate::books::{Books, Call, Ending, Seen};
use crate::config::Route;
use crate::failure::Failure;
use crate::headers;
use crate::relay::{Answer, Flow, Relay, Until};
use crate::room::Buffer;
use crate::sse::Splitter;
use crate::upstream::{Outgoing, ProviderKey};

/// An error's body is cut off after this, where it must be searched for the provider's key.
const MAX_ERROR_BYTES: usize = 256 << 10;
/// An answer that is no longer than this needs no share of the room.
const SHORT_BYTES: usize = 256 << 10;

pub struct Exchange {
    books: Arc<Books>,
    route: Arc<Route>,
    pub call: Call,
    /// How long to read on if the caller leaves. By default the upstream is left too, at once.
    pub patience: Duration,
    /// Its stream only keeps a session open.
    pub is_standing: bool,
}

impl Exchange {
    pub fn new(books: &Arc<Books>, route: &Arc<Route>, call: Call) -> Self {
        Self { books: books.clone(), route: route.clone(), call, patience: Duration::ZERO, is_standing: false }
    }

    pub async fn run(mut self, request: Request<Outgoing>) -> Result<Response<Answer>, Failure> {
        let upstream = &self.route.upstream;
        let has_body = request.method() != Method::HEAD;
        self.call.is_sent = true;
        let (parts, body) = match timeout(upstream.timeout, upstream.send(request)).await {
            Ok(Ok(response)) => response.into_parts(),
            Ok(Err(error)) if error.is_connect() => {
                self.call.end_as(Ending::Free);
                return Err(failure(&self.route, "upstream_unreachable", "the upstream cannot be reached", &error));
            }
            Ok(Err(error)) => {
                return Err(failure(&self.route, "upstream_failed", "the upstream gave no answer", &error));
            }
            Err(_) => return Err(silence(&self.route)),
        };

        if self.call.reader.as_ref().is_some_and(|reader| reader.is_free(parts.status)) {
            self.call.end_as(Ending::Free);
        }
        let is_error = parts.status.is_client_error() || parts.status.is_server_error();
        if is_error && has_body && self.route.upstream.key.is_some() {
            return self.pass_error(parts, body).await;
        }
        let Some(reader) = &mut self.call.reader else { return Ok(self.relay(parts, Bytes::new(), body, None)) };
        if headers::is_encoded(&parts.headers) {
            reader.lose_track();
            return Ok(self.relay(parts, Bytes::new(), body, None));
        }
        if headers::has_type(&parts.headers, "text/event-stream") {
            return Ok(self.relay(parts, Bytes::new(), body, Some(Splitter::default())));
        }
        let max_bytes = reader.max_bytes();
        self.pass_whole(parts, body, max_bytes).await
    }

    async fn pass_whole(
        mut self,
        mut parts: Parts,
        mut body: Incoming,
        max_bytes: usize,
    ) -> Result<Response<Answer>, Failure> {
        let (mut bytes, is_whole) = read(&self.route, &mut body, max_bytes, self.buffer()).await?;
        let reader = self.call.reader.as_mut().expect("only a reader needs it whole");
        if !is_whole || bytes.len() > max_bytes {
            reader.lose_track();
            return Ok(self.relay(parts, bytes, body, None));
        }
        if reader.read_whole(&bytes) == Seen::Error
            && let Some(key) = &self.route.upstream.key
        {
            bytes = hide(key, &mut parts, &bytes);
        }
        Ok(Response::from_parts(parts, Either::Left(Full::new(bytes))))
    }

    async fn pass_error(self, mut parts: Parts, mut body: Incoming) -> Result<Response<Answer>, Failure> {
        // Passed on, this would have the caller doubt a key of its own.
        if parts.status == StatusCode::UNAUTHORIZED {
            log(&self.route, "it answered 401 to the key that key_env names");
            return Err(Failure::new(
                StatusCode::BAD_GATEWAY,
                "upstream_refused_key",
                "the upstream refused Weir's own key",
            ));
        }
        let bytes = match headers::is_encoded(&parts.headers) {
            true => Bytes::new(),
            false => read(&self.route, &mut body, MAX_ERROR_BYTES, self.buffer()).await?.0,
        };
        let key = self.route.upstream.key.as_ref().expect("only a key needs hiding");
        let bytes = hide(key, &mut parts, &bytes);
        Ok(Response::from_parts(parts, Either::Left(Full::new(bytes))))
    }

    fn buffer(&self) -> Buffer {
        self.books.answer_room.buffer(self.call.client())
    }

    fn relay(self, mut parts: Parts, first: Bytes, rest: Incoming, events: Option<Splitter>) -> Response<Answer> {
        let Self { books, route, call, patience, is_standing } = self;
        if events.is_some() || rest.size_hint().exact().is_none() {
            parts.headers.remove(CONTENT_LENGTH);
        }
        if events.is_some() {
            // For an nginx in front of Weir.
            parts.headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
        }
        let until = if is_standing {
            let tasks = books.meter.tasks().clone();
            Until::Stopping(Box::pin(async move { tasks.stopping().await }))
        } else {
            Until::Silence(None)
        };
        let flow = Flow { route, call, first, rest: Some(rest), events, until };
        Response::from_parts(parts, Either::Right(Relay::new(flow, books, patience)))
    }
}

/// Reads to its end, or until there is more than `max_bytes` or no room. Says whether it reached the end.
async fn read(
    route: &Route,
    body: &mut Incoming,
    max_bytes: usize,
    mut kept: Buffer,
) -> Result<(Bytes, bool), Failure> {
    while let Some(frame) = timeout(route.upstream.timeout, body.frame()).await.map_err(|_| silence(route))? {
        let frame =
            frame.map_err(|error| failure(route, "upstream_failed", "the upstream's answer was cut short", &error))?;
        let Ok(chunk) = frame.into_data() else { continue };
        if kept.bytes.is_empty() && body.is_end_stream() {
            return Ok((chunk, true));
        }
        kept.bytes.extend_from_slice(&chunk);
        let has_room = kept.bytes.len() <= SHORT_BYTES || kept.claim(chunk.len());
        if !has_room || kept.bytes.len() > max_bytes {
            return Ok((Bytes::from_owner(kept), false));
        }
    }
    Ok((Bytes::from_owner(kept), true))
}

fn hide(key: &ProviderKey, parts: &mut Parts, body: &[u8]) -> Bytes {
    headers::remove_where(&mut parts.headers, |name, value| {
        matches!(*name, CONTENT_LENGTH | CONTENT_ENCODING)
            || key.hidden_in(value.as_bytes()).as_bytes() != value.as_bytes()
    });
    key.hidden_in(body).into()
}

/// The cause may name the upstream's address, so only the log has it.
fn failure(route: &Route, code: &'static str, message: &str, error: &(dyn Error + 'static)) -> Failure {
    let root = std::iter::successors(Some(error), |cause| (*cause).source()).last().unwrap_or(error);
    log(route, &root.to_string());
    Failure::new(StatusCode::BAD_GATEWAY, code, message)
}

fn silence(route: &Route) -> Failure {
    let message = format!("the upstream was silent for {} s", route.upstream.timeout.as_secs());
    log(route, &message);
    Failure::new(StatusCode::GATEWAY_TIMEOUT, "upstream_timeout", message)
}

/// An outage fails every call, so this writes a line a second at most.
fn log(route: &Route, cause: &str) {
    static LAST_LINE: Mutex<Option<Instant>> = Mutex::new(None);
    let mut last_line = LAST_LINE.lock();
    if last_line.is_none_or(|at| at.elapsed() >= Duration::from_secs(1)) {
        *last_line = Some(Instant::now());
        tracing::warn!(route = route.path, cause, "the gateway's upstream failed");
    }
}
