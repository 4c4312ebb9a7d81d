//! The first stop of every request. Checks go straight to their handler; the rest go to the router.

use std::net::SocketAddr;

use axum::Router;
use axum::body::Body;
use axum::extract::{ConnectInfo, Request};
use axum::http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use tower::ServiceExt;
use tower_http::set_header::SetResponseHeaderLayer;
use weir_control::Control;

use super::problem::Problem;
use crate::api;

pub struct Front {
    pub control: Control,
    router: Router,
}

impl Front {
    pub fn new(control: Control) -> Self {
        let router = api::router().with_state(control.clone());
        let router = router
            .fallback(async || Problem::new(StatusCode::NOT_FOUND, "there is no such route"))
            .method_not_allowed_fallback(async || {
                Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this route does not take this method")
            })
            .layer(SetResponseHeaderLayer::if_not_present(CACHE_CONTROL, HeaderValue::from_static("no-store")))
            .layer(SetResponseHeaderLayer::overriding(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")));
        Self { control, router }
    }

    pub async fn answer(&self, mut request: Request<Incoming>, peer: SocketAddr) -> Response {
        if let Some(uri) = without_base(request.uri(), self.control.config().base_path()) {
            *request.uri_mut() = uri;
        }
        if request.method() == Method::POST && request.uri().path() == "/v1/check" {
            return api::checks::answer(&self.control, request).await.into_response();
        }
        request.extensions_mut().insert(ConnectInfo(peer));
        self.router.clone().oneshot(request.map(Body::new)).await.into_response()
    }
}

/// A proxy may pass the sub-path on or strip it, and backends may call without it.
fn without_base(uri: &Uri, base: &str) -> Option<Uri> {
    if base.is_empty() {
        return None;
    }
    match uri.path_and_query()?.as_str().strip_prefix(base)? {
        rest if rest.starts_with('/') => rest.parse().ok(),
        rest if rest.is_empty() || rest.starts_with('?') => format!("/{rest}").parse().ok(),
        _ => None,
    }
}
