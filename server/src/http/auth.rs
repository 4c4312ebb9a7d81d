//! Who a request comes from.

use axum::extract::FromRequestParts;
use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use weir_control::{Actor, Control, Error};
use weir_engine::values::Secret;

use super::problem::Problem;

/// The token or operator behind a request. Each operation decides whether it may go on.
pub struct As(pub Actor);

impl FromRequestParts<Control> for As {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, control: &Control) -> Result<Self, Problem> {
        Ok(Self(by_token(control, &parts.headers).await?))
    }
}

pub async fn by_token(control: &Control, headers: &HeaderMap) -> Result<Actor, Error> {
    control.authenticate(bearer(headers).ok_or(Error::Unauthenticated)?).await
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    without_bearer(headers.get(AUTHORIZATION)?.to_str().ok()?)
}

/// What follows `Bearer`, in any letter case.
pub fn without_bearer(value: &str) -> Option<&str> {
    let (scheme, rest) = value.split_once(' ').unwrap_or((value, ""));
    scheme.eq_ignore_ascii_case("bearer").then(|| rest.trim())
}

/// The key that a caller sent with its own request.
pub fn caller_key(headers: &HeaderMap) -> Option<Secret> {
    let header = || headers.get("x-api-key").map(|value| String::from_utf8_lossy(value.as_bytes()).trim().into());
    bearer(headers).filter(|key| !key.is_empty()).map(Secret::from).or_else(header)
}
