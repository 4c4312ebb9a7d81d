//! The policy as a whole, the settings and the prices.

use axum::Json;
use axum::extract::State;
use std::collections::BTreeMap;
use utoipa_axum::routes;
use weir_control::policy::Done;
use weir_control::settings::SettingsEdit;
use weir_control::{Intent, Written};
use weir_engine::policy::{PolicyFile, Price, Settings};

use super::{Routes, Service};
use crate::http::auth::As;
use crate::http::body::LARGE;
use crate::http::extract::{Path, Write};
use crate::http::problem::Answer;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(export_policy, apply_policy))
        .routes(routes!(get_settings, edit_settings))
        .routes(routes!(list_prices))
        .routes(routes!(put_price, delete_price))
}

/// Export the policy
#[utoipa::path(get, path = "/v1/policy", tag = "policy", responses((status = 200, body = PolicyFile)))]
async fn export_policy(State(control): Service, As(actor): As) -> Answer<PolicyFile> {
    Ok(Json(control.export_policy(&actor)?))
}

/// Lay a policy over the one in force
#[utoipa::path(patch, path = "/v1/policy", tag = "policy", params(Intent), request_body = PolicyFile, responses((status = 200, body = Written<Done>)))]
async fn apply_policy(
    State(control): Service,
    As(actor): As,
    Write(intent, file): Write<PolicyFile, LARGE>,
) -> Answer<Written<Done>> {
    Ok(Json(control.apply_policy(&actor, &intent, file).await?))
}

/// Read the settings
#[utoipa::path(get, path = "/v1/settings", tag = "policy", responses((status = 200, body = Settings)))]
async fn get_settings(State(control): Service, As(actor): As) -> Answer<Settings> {
    Ok(Json(control.settings(&actor)?))
}

/// Set the default tier or the service's daily budget
#[utoipa::path(patch, path = "/v1/settings", tag = "policy", params(Intent), request_body = SettingsEdit, responses((status = 200, body = Written<Settings>)))]
async fn edit_settings(
    State(control): Service,
    As(actor): As,
    Write(intent, edit): Write<SettingsEdit>,
) -> Answer<Written<Settings>> {
    Ok(Json(control.edit_settings(&actor, &intent, edit).await?))
}

/// List the prices, by model
#[utoipa::path(get, path = "/v1/prices", tag = "prices", responses((status = 200, body = BTreeMap<String, Price>)))]
async fn list_prices(State(control): Service, As(actor): As) -> Answer<BTreeMap<String, Price>> {
    Ok(Json(control.prices(&actor)?))
}

/// Set a model's price
#[utoipa::path(put, path = "/v1/prices/{model}", tag = "prices", params(("model" = String, Path), Intent), request_body = Price, responses((status = 200, body = Written<Price>)))]
async fn put_price(
    State(control): Service,
    As(actor): As,
    Path(model): Path<String>,
    Write(intent, price): Write<Price>,
) -> Answer<Written<Price>> {
    Ok(Json(control.put_price(&actor, &intent, &model, price).await?))
}

/// Remove a model's price
#[utoipa::path(delete, path = "/v1/prices/{model}", tag = "prices", params(("model" = String, Path), Intent), responses((status = 200, body = Written<Price>)))]
async fn delete_price(
    State(control): Service,
    As(actor): As,
    Path(model): Path<String>,
    Write(intent, _): Write,
) -> Answer<Written<Price>> {
    Ok(Json(control.delete_price(&actor, &intent, &model).await?))
}
