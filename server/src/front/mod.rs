//! The first stop of every request. Checks go straight to their handler; the rest go to the router.

mod failures;
mod listen;
mod room;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{ConnectInfo, Request};
use axum::http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use futures_util::future::BoxFuture;
use hyper::body::Incoming;
use tower::ServiceExt;
use tower_http::set_header::SetResponseHeaderLayer;
use weir_control::Control;

use crate::api;
use crate::api::proxies::{envoy, forward_auth, grpc};
use crate::http::budget;
use crate::http::problem::Problem;
use failures::note;

pub use listen::{Beside, serve, serve_beside};
pub use room::spare_files;

const CHECK: &str = "/v1/check";

type Answering = BoxFuture<'static, Result<Response, Infallible>>;

struct Front {
    control: Control,
    router: Router,
}

impl Front {
    fn new(control: Control) -> Self {
        let router = api::router().with_state(control.clone());
        #[cfg(feature = "dashboard")]
        let router = router.merge(crate::dashboard::routes(control.clone()));
        let router = router
            .fallback(async || Problem::new(StatusCode::NOT_FOUND, "there is no such route"))
            .method_not_allowed_fallback(async || {
                Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this route does not take this method")
            });
        #[cfg(feature = "dashboard")]
        let router = crate::dashboard::with_failure_pages(router, control.clone());
        let router = router
            .layer(axum::middleware::from_fn(budget::keep))
            .layer(axum::middleware::from_fn(failures::watch))
            .layer(SetResponseHeaderLayer::if_not_present(CACHE_CONTROL, HeaderValue::from_static("no-store")))
            .layer(SetResponseHeaderLayer::overriding(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")));
        Self { control, router }
    }
}

/// Each kind of request has a future of its own, with only the parts that it needs. One for all kinds would be
/// kilobytes, copied with every check. `holder` is kept until the request has been answered.
fn answer<Holder>(holder: Arc<Holder>, mut request: Request<Incoming>, peer: SocketAddr) -> Answering
where
    Holder: AsRef<Front> + Send + Sync + 'static,
{
    if let Some(uri) = without_base(request.uri(), control(&holder).config().base_path()) {
        *request.uri_mut() = uri;
    }
    let is_post = request.method() == Method::POST;
    match request.uri().path() {
        CHECK if is_post => {
            let (Parts { headers, .. }, body) = request.into_parts();
            Box::pin(async move {
                let answer = api::checks::answer(control(&holder), headers, body).await;
                Ok(answer.map_err(|it| note(CHECK, it)).into_response())
            })
        }
        forward_auth::PATH => {
            let (Parts { uri, headers, .. }, _) = request.into_parts();
            Box::pin(async move {
                let answer = forward_auth::answer(control(&holder), uri, headers).await;
                Ok(answer.map_err(|it| note(forward_auth::PATH, it)).into_response())
            })
        }
        envoy::PATH if is_post => {
            let (Parts { headers, .. }, body) = request.into_parts();
            Box::pin(async move {
                let answer = envoy::answer(control(&holder), headers, body).await;
                Ok(answer.unwrap_or_else(|it| grpc::failure(note(envoy::PATH, it))))
            })
        }
        grpc::HEALTH_PATH if is_post => {
            Box::pin(async move { Ok(grpc::health(control(&holder), request).await.unwrap_or_else(grpc::failure)) })
        }
        _ => {
            request.extensions_mut().insert(ConnectInfo(peer));
            Box::pin(async move { (*holder).as_ref().router.clone().oneshot(request.map(Body::new)).await })
        }
    }
}

fn control(holder: &Arc<impl AsRef<Front>>) -> &Control {
    &(**holder).as_ref().control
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
