//! The address that a request came from.

use std::net::SocketAddr;

use axum::extract::{ConnectInfo, FromRequestParts};
use axum::http::HeaderMap;
use axum::http::request::Parts;
use weir_control::Control;
use weir_engine::Invalid;
use weir_engine::values::Ip;

use super::problem::Problem;

/// The address of whoever is asking Weir itself.
pub struct Peer(pub Ip);

impl FromRequestParts<Control> for Peer {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, control: &Control) -> Result<Self, Problem> {
        let socket = parts.extensions.get::<ConnectInfo<SocketAddr>>().expect("the front adds it").ip().to_canonical();
        // Unless told otherwise, only a proxy on this machine is believed: anyone can write the header.
        let hops = control.config().proxy_hops.unwrap_or(socket.is_loopback().into());
        Ok(Self(forwarded_for(&parts.headers, hops)?.unwrap_or(socket.into())))
    }
}

/// The address that the outermost of `hops` proxies saw. Entries before that one are the caller's own claims.
pub fn forwarded_for(headers: &HeaderMap, hops: usize) -> Result<Option<Ip>, Invalid> {
    let lines = headers.get_all("x-forwarded-for").iter();
    let entries = lines.rev().flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b','));
    let parse =
        |entry: &[u8]| String::from_utf8_lossy(entry).parse().map_err(|why| Invalid::new("x-forwarded-for", why));
    entries.filter(|entry| !entry.trim_ascii().is_empty()).take(hops).last().map(parse).transpose()
}
