//! Stands between a client and the test's own Weir, and fails on request.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::IntoResponse;

use crate::support::Api;

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    None,
    /// Takes requests and never answers.
    Hangs,
    /// Passes each request on, and then answers 502.
    LosesAnswers,
}

struct State {
    weir: Api,
    fault: Fault,
    requests: usize,
}

pub struct Relay {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Relay {
    pub async fn to(weir: &Api) -> Self {
        let state = Arc::new(Mutex::new(State { weir: weir.with_token(""), fault: Fault::None, requests: 0 }));
        let shared = state.clone();
        let pass_on = async move |request: Request| {
            let (weir, fault) = {
                let mut state = shared.lock().unwrap();
                state.requests += 1;
                (state.weir.clone(), state.fault)
            };
            if fault == Fault::Hangs {
                std::future::pending::<()>().await;
            }
            let (parts, body) = request.into_parts();
            let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
            // As nginx does by default.
            if body.len() > 1 << 20 {
                return StatusCode::PAYLOAD_TOO_LARGE.into_response();
            }
            match weir.request(parts.method, &parts.uri.to_string()).headers(parts.headers).body(body).send().await {
                Ok(answer) if fault == Fault::None => {
                    (answer.status(), answer.bytes().await.unwrap_or_default()).into_response()
                }
                _ => StatusCode::BAD_GATEWAY.into_response(),
            }
        };
        Self { url: super::serve(Router::new().fallback(pass_on)).await.url, state }
    }

    pub fn set(&self, fault: Fault) {
        self.state.lock().unwrap().fault = fault;
    }

    /// For a Weir that has come back on another port.
    pub fn point_at(&self, weir: &Api) {
        self.state.lock().unwrap().weir = weir.with_token("");
    }

    pub fn requests(&self) -> usize {
        self.state.lock().unwrap().requests
    }
}
