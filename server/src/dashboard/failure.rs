//! Shows a browser a page where a program would get a problem.

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{ACCEPT, CONTENT_ENCODING, CONTENT_LENGTH};
use axum::middleware::Next;
use axum::response::Response;
use weir_app::{Failure, Site};
use weir_control::Error;

use super::pages::render;
use crate::http::problem::{Detail, Problem};

pub fn of_error(error: Error) -> Failure {
    let problem = Problem::from(error);
    Failure { status: problem.status, field: problem.more.field, detail: problem.detail }
}

pub async fn as_page(State(site): State<Site>, request: Request, next: Next) -> Response {
    let is_browsing = is_browsing(&request);
    let mut response = next.run(request).await;
    let Some(Detail(detail)) = response.extensions_mut().remove() else { return response };
    if !is_browsing {
        return response;
    }
    let status = response.status();
    let detail = if status == StatusCode::NOT_FOUND { "there is no page at this address".into() } else { detail };
    // It has no navigation, which would need the store.
    let failure = Failure { status: status.as_u16(), field: None, detail };
    let (page, body) = render(site, None, Some(failure), Request::new(Body::empty())).await.into_parts();
    // The problem's status stands, and so do headers such as `retry-after`, but not those about its bytes.
    response.headers_mut().remove(CONTENT_LENGTH);
    response.headers_mut().remove(CONTENT_ENCODING);
    response.headers_mut().extend(page.headers);
    response.map(|_| body)
}

fn is_browsing(request: &Request) -> bool {
    let mut accepted = request.headers().get_all(ACCEPT).iter().filter_map(|line| line.to_str().ok());
    let is_for_programs = matches!(request.uri().path().split('/').nth(1), Some("v1" | "api"));
    !is_for_programs && accepted.any(|line| line.contains("text/html"))
}
