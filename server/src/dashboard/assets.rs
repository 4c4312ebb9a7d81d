//! The files that build.rs made. Their folder is named for their content, so a browser keeps them for good.

use std::io::Read;

use axum::Router;
use axum::http::HeaderMap;
use axum::http::header::{ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, VARY};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use flate2::read::GzDecoder;

pub const FOLDER: &str = env!("WEIR_ASSETS");

macro_rules! asset {
    ($name:literal, $kind:literal) => {
        ($name, $kind, include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".gz")))
    };
}

static ASSETS: [(&str, &str, &[u8]); 4] = [
    asset!("weir.js", "text/javascript"),
    asset!("weir_bg.wasm", "application/wasm"),
    asset!("weir.css", "text/css; charset=utf-8"),
    asset!("icon.svg", "image/svg+xml"),
];

pub fn routes() -> Router {
    ASSETS.into_iter().fold(Router::new(), |router, (name, kind, gzipped)| {
        router.route(&format!("/{FOLDER}/{name}"), get(async move |headers: HeaderMap| send(kind, gzipped, &headers)))
    })
}

fn send(kind: &'static str, gzipped: &'static [u8], request: &HeaderMap) -> Response {
    let headers =
        [(CONTENT_TYPE, kind), (CACHE_CONTROL, "public, max-age=31536000, immutable"), (VARY, "accept-encoding")];
    if request.get(ACCEPT_ENCODING).and_then(|value| value.to_str().ok()).is_some_and(|value| value.contains("gzip")) {
        return (headers, [(CONTENT_ENCODING, "gzip")], gzipped).into_response();
    }
    let mut plain = Vec::new();
    GzDecoder::new(gzipped).read_to_end(&mut plain).expect("build.rs wrote valid gzip");
    (headers, plain).into_response()
}
