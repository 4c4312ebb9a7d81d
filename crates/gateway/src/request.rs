//! A caller's request, on its way through one route.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::{ACCESS_CONTROL_REQUEST_METHOD, AUTHORIZATION, CONTENT_LENGTH, EXPECT, ORIGIN};
use http::{HeaderMap, Method, Request, StatusCode, Uri};
use http_body_util::{BodyExt, Either, Full};
use hyper::body::{Body, Incoming};
use tokio::time::timeout;
use weir_engine::headers::{api_key, bearer, caller_key, forwarded_for, trusted_hops};
use weir_engine::values::{Ip, Secret};
use weir_engine::{Check, Invalid};

use crate::config::Route;
use crate::failure::Failure;
use crate::headers;
use crate::room::Buffer;
use crate::upstream::Outgoing;

/// Anthropic's own bound.
const MAX_BODY_BYTES: usize = 32 << 20;
const BODY_TIME: Duration = Duration::from_secs(120);
/// A body's stated length is believed up to this, and only its bytes beyond.
const BELIEVED_BYTES: usize = 1 << 20;
/// Room for what Weir may add to a body.
const SPARE_BYTES: usize = 128;
const DISCARD_TIME: Duration = Duration::from_secs(2);

pub struct Asked {
    pub route: Arc<Route>,
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    body: Option<Incoming>,
    pub key: Option<Secret>,
    pub ip: Ip,
    /// Whether a proxy that Weir believes is in front of it.
    pub is_proxied: bool,
    pub is_from_page: bool,
    /// An MCP request's id, once it has been read.
    pub rpc_id: serde_json::Value,
    /// Since it came, or since its body did.
    pub since: Instant,
    /// How long after that it was ready to send.
    pub ready_after: Option<Duration>,
}

impl Asked {
    pub fn new(route: Arc<Route>, request: Request<Incoming>, peer: IpAddr) -> Self {
        let since = Instant::now();
        let (mut parts, body) = request.into_parts();
        let key = if route.pass_authorization { api_key(&parts.headers) } else { caller_key(&parts.headers) };
        // Some clients send their one key in two headers.
        if route.pass_authorization && key.as_ref().is_some_and(|key| bearer(&parts.headers) == Some(key.expose())) {
            parts.headers.remove(AUTHORIZATION);
        }
        Self {
            route,
            is_from_page: parts.headers.contains_key(ORIGIN),
            method: parts.method,
            uri: parts.uri,
            headers: parts.headers,
            body: Some(body),
            key,
            ip: peer.into(),
            is_proxied: false,
            rpc_id: serde_json::Value::Null,
            since,
            ready_after: None,
        }
    }

    /// Takes its address from the proxies in front, if there are any.
    pub fn see_through_proxies(&mut self, proxy_hops: Option<usize>) -> Result<(), Invalid> {
        if let Some(ip) = forwarded_for(&self.headers, trusted_hops(proxy_hops, self.ip))? {
            self.ip = ip;
            self.is_proxied = true;
        }
        Ok(())
    }

    /// What follows the route's path.
    pub fn rest(&self) -> &str {
        &self.uri.path()[self.route.path.len()..]
    }

    pub fn has_body(&self) -> bool {
        self.body.as_ref().is_some_and(|body| !body.is_end_stream())
    }

    pub fn is_preflight(&self) -> bool {
        self.method == Method::OPTIONS
            && self.is_from_page
            && self.headers.contains_key(ACCESS_CONTROL_REQUEST_METHOD)
            && !self.has_body()
    }

    pub fn has_free_path(&self) -> bool {
        self.route.free.iter().any(|free| match free.strip_suffix('*') {
            Some(folder) => self.rest().starts_with(folder),
            None => self.rest() == free,
        })
    }

    /// A check of one call by its caller. It takes the key.
    pub fn check(&mut self) -> Check {
        Check { key: self.key.take(), ip: Some(self.ip), ..Check::default() }
    }

    /// Reads a body that must be JSON, and labels it so.
    pub async fn read_json(&mut self, buffer: Buffer) -> Result<Buffer, Failure> {
        let unsupported = |why| Failure::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "unsupported_body", why);
        if headers::is_encoded(&self.headers) {
            return Err(unsupported("the body must not be compressed"));
        }
        // A page may post other types to any origin without asking first.
        if self.is_from_page && !headers::has_type(&self.headers, "application/json") {
            return Err(unsupported("the body must be labelled application/json"));
        }
        let body = self.body.as_mut().expect("a body is read once");
        let received = timeout(BODY_TIME, read_whole(body, buffer)).await.unwrap_or_else(|_| {
            Err(Failure::new(StatusCode::REQUEST_TIMEOUT, "slow_body", "the body did not arrive within 120 s"))
        })?;
        self.body = None;
        self.since = Instant::now();
        headers::label_as_json(&mut self.headers);
        Ok(received)
    }

    /// The request for the upstream, which takes the headers. With no `read` body, its own goes on as it comes.
    pub fn outgoing(&mut self, read: Option<Buffer>) -> Request<Outgoing> {
        let body = match read {
            Some(read) => Either::Left(Full::new(Bytes::from_owner(read))),
            None => Either::Right(self.body.take().expect("its body has not been read")),
        };
        if body.size_hint().exact().is_none() {
            self.headers.remove(CONTENT_LENGTH);
        }
        let headers = std::mem::take(&mut self.headers);
        // The URI shares the connection's buffer, which must be free while the answer streams.
        let uri = std::mem::take(&mut self.uri);
        self.ready_after = Some(self.since.elapsed());
        let rest = &uri.path()[self.route.path.len()..];
        self.route.upstream.request(self.method.clone(), rest, uri.query(), headers, body)
    }

    /// A client that is still sending when its connection closes may never read why it was refused.
    pub async fn discard_body(&mut self) {
        if self.has_body()
            && !self.headers.contains_key(EXPECT)
            && let Some(mut body) = self.body.take()
        {
            let _ = timeout(DISCARD_TIME, async { while let Some(Ok(_)) = body.frame().await {} }).await;
        }
    }
}

async fn read_whole(body: &mut Incoming, mut buffer: Buffer) -> Result<Buffer, Failure> {
    let too_large = || Failure::new(StatusCode::PAYLOAD_TOO_LARGE, "body_too_large", "the body is over 32 MiB");
    let stated = body.size_hint().lower();
    if stated > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    buffer.bytes.reserve_exact(BELIEVED_BYTES.min(stated as usize) + SPARE_BYTES);
    while !body.is_end_stream()
        && let Some(frame) = body.frame().await
    {
        let frame = frame.map_err(|_| Invalid::new("body", "was cut short"))?;
        let Some(data) = frame.data_ref() else { continue };
        if buffer.bytes.len() + data.len() > MAX_BODY_BYTES {
            return Err(too_large());
        }
        if !buffer.claim(data.len()) {
            let why = "Weir has no room for this body just now";
            return Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", why));
        }
        buffer.bytes.extend_from_slice(data);
    }
    Ok(buffer)
}
