//! Billing and spend, as JSON or CSV, and the sources that they rest on.

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::{ACCEPT, CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use utoipa_axum::routes;
use weir_control::reports::{Bill, BillQuery, Format, SpendQuery, SpendReport};
use weir_control::sources::Source;

use super::{Routes, Service};
use crate::http::auth::As;
use crate::http::extract::Query;
use crate::http::problem::{Answer, Problem};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(billing)).routes(routes!(spend)).routes(routes!(list_sources))
}

/// Read a month's included, used and overage figures
#[utoipa::path(get, path = "/v1/billing", tag = "usage", params(BillQuery), responses((status = 200, content((Bill = "application/json"), (String = "text/csv")))))]
async fn billing(
    State(control): Service,
    As(actor): As,
    headers: HeaderMap,
    Query(query): Query<BillQuery>,
) -> Result<Response, Problem> {
    let bill = control.billing(&actor, &query).await?;
    Ok(if wants_csv(query.format, &headers) {
        download(&format!("billing-{}", bill.month), bill.to_csv())
    } else {
        Json(bill).into_response()
    })
}

/// Compare spend with the period before
#[utoipa::path(get, path = "/v1/spend", tag = "usage", params(SpendQuery), responses((status = 200, content((SpendReport = "application/json"), (String = "text/csv")))))]
async fn spend(
    State(control): Service,
    As(actor): As,
    headers: HeaderMap,
    Query(query): Query<SpendQuery>,
) -> Result<Response, Problem> {
    let report = control.spend_report(&actor, &query).await?;
    Ok(if wants_csv(query.format, &headers) {
        download(&format!("spend-{}", report.from.to_utc().date_naive()), report.to_csv())
    } else {
        Json(report).into_response()
    })
}

/// List who reports usage, and when each was last heard
#[utoipa::path(get, path = "/v1/sources", tag = "usage", responses((status = 200, body = Vec<Source>)))]
async fn list_sources(State(control): Service, As(actor): As) -> Answer<Vec<Source>> {
    Ok(Json(control.sources(&actor).await?))
}

fn wants_csv(format: Option<Format>, headers: &HeaderMap) -> bool {
    let accepts_csv = || headers.get(ACCEPT).is_some_and(|accept| accept.as_bytes().starts_with(b"text/csv"));
    format.map_or_else(accepts_csv, |format| format == Format::Csv)
}

fn download(name: &str, csv: Vec<u8>) -> Response {
    let file = format!("attachment; filename=\"weir-{name}.csv\"");
    ([(CONTENT_TYPE, "text/csv; charset=utf-8"), (CONTENT_DISPOSITION, file.as_str())], csv).into_response()
}
