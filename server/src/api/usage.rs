//! History.

use axum::extract::State;
use axum::response::Response;
use utoipa_axum::routes;
use weir_control::reports::{Usage, UsageQuery};

use super::{Routes, Service};
use crate::http::auth::As;
use crate::http::extract::Query;
use crate::http::large;
use crate::http::problem::Problem;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(usage))
}

/// Read usage over time
#[utoipa::path(get, path = "/v1/usage", tag = "usage", params(UsageQuery), responses((status = 200, body = Usage)))]
async fn usage(State(control): Service, As(actor): As, Query(query): Query<UsageQuery>) -> Result<Response, Problem> {
    let usage = control.reports.usage(&actor, query).await?;
    // It may have a point for every client.
    large::json(usage).await
}
