//! Errors, as RFC 9457 problems.

use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use weir_control::Error;
use weir_engine::Invalid;
use weir_engine::policy::CostReview;

pub type Answer<T> = Result<axum::Json<T>, Problem>;

#[derive(Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Problem {
    #[serde(rename = "type")]
    pub kind: String,
    pub title: String,
    pub status: u16,
    /// The whole sentence, field included.
    pub detail: String,
    #[serde(flatten)]
    pub more: Box<More>,
}

#[derive(Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default)]
pub struct More {
    /// The field at fault, as a path such as `limits[1].max`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// The changes that need a `reason`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cost_review: Vec<CostReview>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after: Option<u64>,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        let title = status.canonical_reason().unwrap_or_default().into();
        Self { kind: "about:blank".into(), title, status: status.as_u16(), detail: detail.into(), more: Box::default() }
    }
}

impl From<Invalid> for Problem {
    fn from(invalid: Invalid) -> Self {
        Error::Invalid(invalid).into()
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let mut detail = error.to_string();
        let at = |invalid: Invalid| More { field: Some(invalid.field), ..More::default() };
        let after = |seconds| More { retry_after: Some(seconds), ..More::default() };
        let (status, more) = match error {
            Error::Invalid(invalid) => (StatusCode::BAD_REQUEST, at(invalid)),
            Error::NeedsReason(cost_review) => {
                (StatusCode::BAD_REQUEST, More { cost_review, ..at(Invalid::new("reason", "")) })
            }
            Error::Unauthenticated => (StatusCode::UNAUTHORIZED, More::default()),
            Error::Forbidden(_) => (StatusCode::FORBIDDEN, More::default()),
            Error::NotFound(_) => (StatusCode::NOT_FOUND, More::default()),
            Error::Conflict(invalid) => (StatusCode::CONFLICT, at(invalid)),
            Error::Gone(_) => (StatusCode::GONE, More::default()),
            Error::TooLarge(invalid) => (StatusCode::PAYLOAD_TOO_LARGE, at(invalid)),
            Error::Throttled { retry_after } => (StatusCode::TOO_MANY_REQUESTS, after(retry_after)),
            Error::Unavailable(_) => (StatusCode::SERVICE_UNAVAILABLE, after(1)),
            Error::Store(_) => {
                tracing::error!(cause = detail, "a request failed");
                detail = "the database did not answer; Weir's log has the cause".into();
                (StatusCode::SERVICE_UNAVAILABLE, after(1))
            }
            Error::Internal(_) => {
                tracing::error!(cause = detail, "a request failed");
                detail = "something went wrong in Weir; its log has the cause".into();
                (StatusCode::INTERNAL_SERVER_ERROR, More::default())
            }
        };
        Self { more: Box::new(more), ..Self::new(status, detail) }
    }
}

/// A problem's `detail`, left on its response for whatever shows it in another form.
#[derive(Clone)]
pub struct Detail(pub String);

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response = (status, axum::Json(&self)).into_response();
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/problem+json"));
        headers.extend(self.more.retry_after.map(|seconds| (RETRY_AFTER, seconds.into())));
        headers.extend(
            (status == StatusCode::UNAUTHORIZED).then(|| (WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
        );
        response.extensions_mut().insert(Detail(self.detail));
        response
    }
}
