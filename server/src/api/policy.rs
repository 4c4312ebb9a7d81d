//! The policy as a whole, and the settings.

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use utoipa_axum::routes;
use weir_control::changes::Done;
use weir_control::policy::{Export, Part};
use weir_control::{Intent, Written};
use weir_engine::Invalid;
use weir_engine::policy::SettingsEdit;
use weir_engine::policy::{PolicyFile, Settings};

use super::{Routes, Service};
use crate::http::audience::Operators;
use crate::http::auth::As;
use crate::http::body::LARGE;
use crate::http::extract::{Query, Write};
use crate::http::large;
use crate::http::problem::{Answer, Problem};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(export_policy, apply_policy)).routes(routes!(get_settings, edit_settings))
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct ExportQuery {
    /// Some of `tiers`, `settings`, `clients`, `lifts`, `blocks` and `prices`, with commas between.
    #[param(example = "tiers,settings")]
    only: Option<String>,
}

/// Export the policy
#[utoipa::path(get, path = "/v1/policy", tag = "policy", params(ExportQuery), responses((status = 200, body = Export)))]
async fn export_policy(
    State(control): Service,
    As(actor): As,
    Query(query): Query<ExportQuery>,
) -> Result<Response, Problem> {
    let parts: Vec<Part> = match query.only {
        Some(only) => {
            let parts = only.split(',').map(str::parse::<Part>).collect::<Result<_, _>>();
            parts.map_err(|cause| Invalid::new("only", cause.to_string()))?
        }
        None => Part::ALL.into(),
    };
    large::json(control.policy_files.export(&actor, &parts).await?).await
}

/// Lay a policy over the one in force
///
/// An export gets 409 if it would undo what anything but this route has changed since, unless `exported` is left out.
#[utoipa::path(patch, path = "/v1/policy", tag = "policy", params(Intent), request_body = PolicyFile, responses((status = 200, body = Written<Done>)))]
async fn apply_policy(
    State(control): Service,
    As(actor): As,
    Write(intent, file, _): Write<Operators, PolicyFile, LARGE>,
) -> Answer<Written<Done>> {
    Ok(Json(control.policy_files.apply(&actor, &intent, file).await?))
}

/// Read the settings
#[utoipa::path(get, path = "/v1/settings", tag = "policy", responses((status = 200, body = Settings)))]
async fn get_settings(State(control): Service, As(actor): As) -> Answer<Settings> {
    Ok(Json(control.settings.get(&actor)?))
}

/// Set the default tier or the service's daily budget
#[utoipa::path(patch, path = "/v1/settings", tag = "policy", params(Intent), request_body = SettingsEdit, responses((status = 200, body = Written<Settings>)))]
async fn edit_settings(
    State(control): Service,
    As(actor): As,
    Write(intent, edit, _): Write<Operators, SettingsEdit>,
) -> Answer<Written<Settings>> {
    Ok(Json(control.settings.edit(&actor, &intent, edit).await?))
}
