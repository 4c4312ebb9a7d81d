//! The check, as proxies ask it. The front calls both forms directly, with no router in between.

pub mod envoy;
pub mod forward_auth;

use std::borrow::Cow;

use axum::http::HeaderMap;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use weir_engine::Decision;

pub(super) use forward_auth::routes;

/// Where a proxy puts its token, as `Authorization` belongs to the caller.
pub(super) const TOKEN: &str = "x-weir-token";

fn proxy_token(headers: &HeaderMap) -> Option<&str> {
    headers.get(TOKEN)?.to_str().ok()
}

/// Headers that tell the upstream who an allowed call was counted as.
fn identity(decision: &Decision) -> impl Iterator<Item = (&'static str, Cow<'_, str>)> {
    // A client's id may be any text.
    const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');
    [("x-weir-client", &decision.client), ("x-weir-tier", &decision.tier)]
        .into_iter()
        .filter_map(|(name, value)| Some((name, utf8_percent_encode(value.as_ref()?, ESCAPED).into())))
}
