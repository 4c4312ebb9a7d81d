//! Refuses a caller of the wrong role before its body is read. The operation still decides for itself.

use axum::extract::{FromRequestParts, MatchedPath};
use axum::http::Method;
use axum::http::request::Parts;
use weir_control::{Control, Need};

use super::auth::As;
use super::budget::{self, Share};
use super::problem::Problem;

/// The share of the budget that this caller's body draws on.
pub async fn admit(parts: &mut Parts, control: &Control) -> Result<&'static Share, Problem> {
    let need = need_of(&parts.method, parts.extensions.get::<MatchedPath>().map_or("", MatchedPath::as_str));
    As::from_request_parts(parts, control).await?.0.require(need)?;
    Ok(if need == Need::Backend { &budget::BACKENDS } else { &budget::OPERATORS })
}

/// The access test holds this against every route.
fn need_of(method: &Method, route: &str) -> Need {
    match route {
        "/v1/status" => Need::Backend,
        "/v1/clients/{id}" if method == Method::PATCH => Need::EditClient,
        "/v1/search" | "/v1/session/password" | "/v1/lifts/preview" | "/v1/tiers/{name}/preview" => Need::View,
        _ if ["/v1/operators", "/v1/tokens", "/v1/webhooks"].iter().any(|it| route.starts_with(it)) => Need::Admin,
        _ => Need::Operate,
    }
}
