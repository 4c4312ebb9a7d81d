//! Reported usage.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use serde_json::value::RawValue;
use utoipa_axum::routes;
use weir_control::Need;
use weir_control::events::MAX_EVENTS;
use weir_engine::event::Receipt;
use weir_engine::values::from_json;
use weir_engine::{Event, Invalid};

use super::{Routes, Service};
use crate::http::auth::As;
use crate::http::body;
use crate::http::problem::Answer;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(report))
}

/// Report usage
///
/// Takes one event, an array or JSON Lines. One bad event does not fail its batch.
#[utoipa::path(post, path = "/v1/events", tag = "usage", request_body = Event, responses((status = 200, body = Receipt)))]
async fn report(State(control): Service, As(actor): As, request: Request) -> Answer<Receipt> {
    actor.require(Need::Backend)?;
    let (parts, body) = request.into_parts();
    let bytes = body::read(&parts.headers, body, body::EVENTS).await?;
    let content_type = parts.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let media_type = content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    // One more than the limit is enough for the batch to be refused.
    let events = split(&media_type, &bytes)?.take(MAX_EVENTS + 1).map(from_json::<Event>).collect();
    Ok(Json(control.report(&actor, events).await?))
}

/// Each event's own JSON.
fn split<'a>(media_type: &str, body: &'a [u8]) -> Result<Box<dyn Iterator<Item = &'a [u8]> + 'a>, Invalid> {
    if matches!(media_type, "application/x-ndjson" | "application/jsonl") {
        return Ok(Box::new(body.split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty())));
    }
    let not_json =
        |cause| Invalid::new("body", format!("is not valid JSON (JSON Lines needs application/x-ndjson): {cause}"));
    let events: Vec<&RawValue> = match body.trim_ascii_start().first() {
        Some(b'[') => serde_json::from_slice(body).map_err(not_json)?,
        Some(b'{') => vec![serde_json::from_slice(body).map_err(not_json)?],
        _ => return Err(Invalid::new("body", "must be a JSON object or a list of them")),
    };
    Ok(Box::new(events.into_iter().map(|event| event.get().as_bytes())))
}
