//! Unary gRPC calls, and the standard health check. They are framed here, which spares them tonic's buffers and boxes.

use std::convert::Infallible;

use axum::body::Body;
use axum::extract::Request;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::Response;
use bytes::{Buf, Bytes};
use http_body_util::{BodyExt, Limited, StreamBody};
use hyper::body::{Frame, Incoming};
use prost::Message;
use weir_control::Control;
use weir_engine::Invalid;

use crate::http::problem::Problem;

pub const HEALTH_PATH: &str = "/grpc.health.v1.Health/Check";

/// A flag for compression, and the message's length.
const PREFIX_BYTES: usize = 5;
const USUAL_REPLY_BYTES: usize = 256;
const MAX_HEALTH_REQUEST_BYTES: usize = 1024;
/// The empty name stands for the whole server.
const SERVICES: [&str; 2] = ["", "envoy.service.ratelimit.v3.RateLimitService"];
const SERVING: i32 = 1;
const NOT_SERVING: i32 = 2;

#[derive(Message)]
struct HealthCheckRequest {
    #[prost(string, tag = "1")]
    service: String,
}

#[derive(Message)]
struct HealthCheckResponse {
    #[prost(int32, tag = "1")]
    status: i32,
}

/// Says what `/readyz` does, and like it takes no token.
pub async fn health(control: &Control, request: Request<Incoming>) -> Result<Response, Problem> {
    let body = Limited::new(request.into_body(), MAX_HEALTH_REQUEST_BYTES).collect().await;
    let body = body.map_err(|cause| Invalid::new("body", format!("cannot be read: {cause}")))?;
    let asked: HealthCheckRequest = unframed(body.to_bytes())?;
    if !SERVICES.contains(&asked.service.as_str()) {
        return Err(Problem::new(StatusCode::NOT_FOUND, "there is no such service"));
    }
    let status = if control.is_ready() { SERVING } else { NOT_SERVING };
    Ok(framed(|out| HealthCheckResponse { status }.encode_raw(out), HeaderMap::new()))
}

pub(super) fn unframed<M: Message + Default>(mut frame: Bytes) -> Result<M, Invalid> {
    if frame.len() < PREFIX_BYTES || frame.get_u8() != 0 || frame.get_u32() as usize != frame.len() {
        return Err(Invalid::new("body", "must be one uncompressed gRPC message"));
    }
    M::decode(frame).map_err(|cause| Invalid::new("body", format!("is not this call's message: {cause}")))
}

/// `write` appends the reply's fields.
pub(super) fn framed(write: impl FnOnce(&mut Vec<u8>), mut headers: HeaderMap) -> Response {
    let mut message = Vec::with_capacity(USUAL_REPLY_BYTES);
    message.extend([0; PREFIX_BYTES]);
    write(&mut message);
    let length = (message.len() - PREFIX_BYTES) as u32;
    message[1..PREFIX_BYTES].copy_from_slice(&length.to_be_bytes());
    let mut trailers = HeaderMap::with_capacity(1);
    trailers.insert("grpc-status", HeaderValue::from_static("0"));
    let frames = [Frame::data(Bytes::from(message)), Frame::trailers(trailers)].map(Ok::<_, Infallible>);
    let mut response = Response::new(Body::new(StreamBody::new(futures_util::stream::iter(frames))));
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    *response.headers_mut() = headers;
    response
}

pub fn failure(problem: Problem) -> Response {
    let code = match problem.status {
        400 | 415 => tonic::Code::InvalidArgument,
        401 => tonic::Code::Unauthenticated,
        403 => tonic::Code::PermissionDenied,
        404 => tonic::Code::NotFound,
        408 => tonic::Code::DeadlineExceeded,
        413 => tonic::Code::ResourceExhausted,
        503 => tonic::Code::Unavailable,
        _ => tonic::Code::Internal,
    };
    tonic::Status::new(code, problem.detail).into_http()
}
