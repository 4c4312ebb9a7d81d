//! Shows a browser a page where a program would get a problem.

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{ACCEPT, CONTENT_ENCODING, CONTENT_LENGTH};
use axum::middleware::Next;
use axum::response::Response;
use weir_app::Site;

use crate::http::problem::Detail;

pub async fn as_page(State(site): State<Site>, request: Request, next: Next) -> Response {
    let is_browsing = is_browsing(&request);
    let mut response = next.run(request).await;
    let Some(Detail(detail)) = response.extensions_mut().remove().filter(|_| is_browsing) else { return response };
    let cause =
        if response.status() == StatusCode::NOT_FOUND { "there is no page at this address".into() } else { detail };
    let (page, body) = site.failure(response.status(), cause).await.into_parts();
    // The problem's status stands, and so do headers such as `retry-after`, but not those about its bytes.
    response.headers_mut().remove(CONTENT_LENGTH);
    response.headers_mut().remove(CONTENT_ENCODING);
    response.headers_mut().extend(page.headers);
    response.map(|_| body)
}

fn is_browsing(request: &Request) -> bool {
    let mut accepted = request.headers().get_all(ACCEPT).iter().filter_map(|line| line.to_str().ok());
    request.uri().path().split('/').nth(1) != Some("v1") && accepted.any(|line| line.contains("text/html"))
}
