//! Mounts the dashboard: its pages behind the sign-in, its assets, and the stream that keeps a page live.

mod assets;
mod stream;

use axum::Router;
use axum::extract::{FromRequestParts, Request, State};
use axum::http::HeaderValue;
use axum::http::header::REFERRER_POLICY;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use tower_http::compression::CompressionLayer;
use tower_http::set_header::SetResponseHeaderLayer;
use weir_app::Site;
use weir_control::Control;

use crate::http::auth::{SignedIn, by_session};
use crate::http::peer::Peer;
use crate::http::problem::Problem;

pub fn routes(control: Control) -> Router {
    let site = Site { control: control.clone(), assets: assets::FOLDER, started: control.now() };
    let pages = weir_app::routes(site).layer(from_fn_with_state(control.clone(), identify));
    stream::routes(control, pages.clone())
        .merge(pages.layer(CompressionLayer::new()))
        .merge(assets::routes())
        // Set-up and invitation links hold a secret, which no other site may learn.
        .layer(SetResponseHeaderLayer::overriding(REFERRER_POLICY, HeaderValue::from_static("same-origin")))
}

/// Tells the pages who is signed in, if anyone is, and their address. The pages decide what needs that.
async fn identify(State(control): State<Control>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    // A link from another site, such as an alert's, must open. Nothing else from there may.
    let session = match parts.method.is_safe() {
        true => by_session(&control, &parts.headers).await.map_err(Problem::from),
        false => SignedIn::from_request_parts(&mut parts, &control).await.map(|SignedIn(session)| session),
    };
    match session {
        Ok(session) => drop(parts.extensions.insert(session.actor())),
        // A store that is down has not signed anyone out.
        Err(problem) if problem.status >= 500 => return problem.into_response(),
        Err(_) => {}
    }
    if let Ok(Peer(ip)) = Peer::from_request_parts(&mut parts, &control).await {
        parts.extensions.insert(ip);
    }
    next.run(Request::from_parts(parts, body)).await
}
