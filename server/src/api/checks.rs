//! Checks, and a caller's standing.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, HeaderValue};
use axum::response::Response;
use utoipa_axum::routes;
use weir_control::{Control, MAX_CHECKS, Need};
use weir_engine::values::from_json;
use weir_engine::{Check, Decision, Status, Who};

use super::{Routes, Service};
use crate::http::audience::Backends;
use crate::http::auth::{As, by_token};
use crate::http::extract::Body;
use crate::http::json::list;
use crate::http::problem::{Answer, Problem};
use crate::http::{body, budget};

/// Room for a usual decision, so that writing one grows no buffer.
const DECISION_BYTES: usize = 400;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(check)).routes(routes!(status))
}

#[derive(utoipa::ToSchema, serde::Serialize)]
#[serde(untagged)]
#[expect(dead_code, reason = "describes the body for OpenAPI")]
pub(super) enum OneOrMany<T> {
    One(T),
    Many(Vec<T>),
}

/// Decide whether a call may go ahead
///
/// An array of checks gets an array of decisions. A decision always comes with status 200.
#[utoipa::path(post, path = "/v1/check", tag = "checks", request_body = OneOrMany<Check>, responses((status = 200, body = OneOrMany<Decision>)))]
async fn check(State(control): Service, request: Request) -> Result<Response, Problem> {
    let (parts, body) = request.into_parts();
    answer(&control, parts.headers, body).await
}

/// The front calls this directly, with no router or middleware in between.
pub async fn answer(control: &Control, mut headers: HeaderMap, body: impl body::Source) -> Result<Response, Problem> {
    let actor = by_token(control, &headers).await?;
    actor.require(Need::Backend)?;
    let (bytes, _held) = body::read(&headers, body, body::SMALL, &budget::BACKENDS).await?;
    // The request's header map is reused for the answer. Emptying it now also frees hyper's read buffer.
    headers.clear();

    let mut json;
    let written = if bytes.trim_ascii_start().starts_with(b"[") {
        // The second reading stops at the same fault, and names its field.
        let checks: Vec<Check> = list(&bytes, MAX_CHECKS).or_else(|_| from_json(&bytes))?;
        json = Vec::with_capacity(checks.len() * DECISION_BYTES);
        serde_json::to_writer(&mut json, &Box::pin(control.metering.check_all(&actor, &checks)).await?)
    } else {
        let check: Check = from_json(&bytes)?;
        drop(bytes);
        let decision = control.metering.check(&actor, &check).await?;
        json = Vec::with_capacity(DECISION_BYTES);
        serde_json::to_writer(&mut json, &decision)
    };
    written.expect("a decision is always valid JSON");
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    let mut response = Response::new(json.into());
    *response.headers_mut() = headers;
    Ok(response)
}

/// Read a caller's standing, uncharged
#[utoipa::path(post, path = "/v1/status", tag = "checks", request_body = Who, responses((status = 200, body = Status)))]
async fn status(State(control): Service, As(actor): As, Body(who, _): Body<Backends, Who>) -> Answer<Status> {
    Ok(Json(control.metering.status(&actor, &who).await?))
}
