//! Probes for whatever runs the service.

use axum::extract::State;
use utoipa_axum::routes;
use weir_control::Error;

use super::{Routes, Service};
use crate::http::problem::Problem;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(healthz)).routes(routes!(readyz))
}

/// See that the process is alive
#[utoipa::path(get, path = "/healthz", tag = "operations", security(()), responses((status = 200, body = String)))]
async fn healthz() -> &'static str {
    "ok\n"
}

/// See that every kind of call can be decided
#[utoipa::path(get, path = "/readyz", tag = "operations", security(()), responses((status = 200, body = String)))]
async fn readyz(State(control): Service) -> Result<&'static str, Problem> {
    if control.is_ready() {
        Ok("ready\n")
    } else {
        Err(Error::Unavailable("the store is out of reach, or Weir is stopping").into())
    }
}
