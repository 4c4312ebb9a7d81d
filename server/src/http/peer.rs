//! The address that a request came from.

use std::net::SocketAddr;

use axum::extract::{ConnectInfo, FromRequestParts};
use axum::http::request::Parts;
use weir_control::Control;
pub use weir_engine::headers::forwarded_for;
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
