//! Tiers.

use axum::Json;
use axum::extract::State;
use utoipa_axum::routes;
use weir_control::policy::Done;
use weir_control::tiers::TierView;
use weir_control::{Intent, Written};
use weir_engine::policy::Tier;

use super::{Routes, Service};
use crate::http::auth::As;
use crate::http::extract::{Path, Write};
use crate::http::problem::Answer;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_tiers)).routes(routes!(get_tier, put_tier, delete_tier))
}

/// List the tiers
#[utoipa::path(get, path = "/v1/tiers", tag = "tiers", responses((status = 200, body = Vec<TierView>)))]
async fn list_tiers(State(control): Service, As(actor): As) -> Answer<Vec<TierView>> {
    Ok(Json(control.tiers(&actor)?))
}

/// Read a tier
#[utoipa::path(get, path = "/v1/tiers/{name}", tag = "tiers", params(("name" = String, Path)), responses((status = 200, body = TierView)))]
async fn get_tier(State(control): Service, As(actor): As, Path(name): Path<String>) -> Answer<TierView> {
    Ok(Json(control.tier(&actor, &name)?))
}

/// Create or replace a tier
///
/// What `GET` answers may be sent back, edited.
#[utoipa::path(put, path = "/v1/tiers/{name}", tag = "tiers", params(("name" = String, Path), Intent), request_body = Tier, responses((status = 200, body = Written<TierView>)))]
async fn put_tier(
    State(control): Service,
    As(actor): As,
    Path(name): Path<String>,
    Write(intent, mut fields): Write<serde_json::Map<String, serde_json::Value>>,
) -> Answer<Written<TierView>> {
    fields.retain(|field, _| !matches!(field.as_str(), "name" | "worst_case" | "overrides"));
    Ok(Json(control.put_tier(&actor, &intent, &name, weir_engine::values::from_value(fields.into())?).await?))
}

/// Remove a tier that nothing uses
#[utoipa::path(delete, path = "/v1/tiers/{name}", tag = "tiers", params(("name" = String, Path), Intent), responses((status = 200, body = Written<Done>)))]
async fn delete_tier(
    State(control): Service,
    As(actor): As,
    Path(name): Path<String>,
    Write(intent, _): Write,
) -> Answer<Written<Done>> {
    Ok(Json(control.delete_tier(&actor, &intent, &name).await?))
}
