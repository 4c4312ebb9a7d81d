//! Billing and spend, as JSON or CSV, and the sources that they rest on.

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::{ACCEPT, CONTENT_DISPOSITION};
use axum::response::{IntoResponse, Response};
use utoipa_axum::routes;
use weir_control::reports::Source;
use weir_control::reports::{Bill, BillQuery, Format, SpendQuery, SpendReport};

use super::{Routes, Service};
use crate::http::auth::As;
use crate::http::body::BYTE_ORDER_MARK;
use crate::http::extract::Query;
use crate::http::large;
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
    let bill = control.reports.billing(&actor, &query).await?;
    let name = format!("billing-{}", bill.month);
    encode(bill, wants_csv(query.format, &headers).then_some(Bill::to_csv), name, query.bom).await
}

/// Compare spend with the period before
#[utoipa::path(get, path = "/v1/spend", tag = "usage", params(SpendQuery), responses((status = 200, content((SpendReport = "application/json"), (String = "text/csv")))))]
async fn spend(
    State(control): Service,
    As(actor): As,
    headers: HeaderMap,
    Query(query): Query<SpendQuery>,
) -> Result<Response, Problem> {
    let report = control.reports.spend(&actor, &query).await?;
    let name = format!("spend-{}", report.from.to_utc().date_naive());
    encode(report, wants_csv(query.format, &headers).then_some(SpendReport::to_csv), name, query.bom).await
}

/// List who reports usage, when each was last heard, and what was rejected
#[utoipa::path(get, path = "/v1/sources", tag = "usage", responses((status = 200, body = Vec<Source>)))]
async fn list_sources(State(control): Service, As(actor): As) -> Answer<Vec<Source>> {
    Ok(Json(control.reports.sources(&actor).await?))
}

pub(super) fn wants_csv(format: Option<Format>, headers: &HeaderMap) -> bool {
    let accepts_csv = || headers.get(ACCEPT).is_some_and(|accept| accept.as_bytes().starts_with(b"text/csv"));
    format.map_or_else(accepts_csv, |format| format == Format::Csv)
}

/// As a CSV file to save if there is a `to_csv`, and otherwise as JSON.
pub(super) async fn encode<T: serde::Serialize + Send + 'static>(
    report: T,
    to_csv: Option<fn(&T) -> Vec<u8>>,
    name: String,
    with_mark: bool,
) -> Result<Response, Problem> {
    let Some(to_csv) = to_csv else { return large::json(report).await };
    let write = move || if with_mark { [BYTE_ORDER_MARK, &to_csv(&report)].concat() } else { to_csv(&report) };
    let file = format!("attachment; filename=\"weir-{name}.csv\"");
    Ok(([(CONTENT_DISPOSITION, file)], large::answer("text/csv; charset=utf-8", write).await?).into_response())
}
