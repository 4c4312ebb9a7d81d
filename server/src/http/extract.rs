//! Extractors whose failures are problems that name the field.

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use weir_control::{Control, Error, Intent};
use weir_engine::Invalid;
use weir_engine::values::from_value;

use super::budget::{self, Held};
use super::problem::Problem;
use super::{body, gate, json};

/// The query string. A parameter that is left blank counts as left out.
pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        Ok(Self(from_query(parts.uri.query().unwrap_or_default())?))
    }
}

pub fn from_query<T: DeserializeOwned>(query: &str) -> Result<T, Invalid> {
    let given: Vec<&str> =
        query.split('&').filter(|pair| pair.split_once('=').is_some_and(|(_, value)| !value.is_empty())).collect();
    let given = given.join("&");
    let pairs = serde_urlencoded::Deserializer::new(url::form_urlencoded::parse(given.as_bytes()));
    serde_path_to_error::deserialize(pairs).map_err(|error| Invalid::from_serde(&error))
}

/// The path's parameters. An id that cannot be read names nothing, so it is a 404.
pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|_| Error::NotFound("id").into())
    }
}

/// A JSON body, whatever content type it is labelled with.
pub struct Body<T, const MAX_BYTES: usize = { body::SMALL }>(pub T);

impl<T: DeserializeOwned, const MAX_BYTES: usize> FromRequest<Control> for Body<T, MAX_BYTES> {
    type Rejection = Problem;

    async fn from_request(request: Request, control: &Control) -> Result<Self, Problem> {
        let (parts, bytes, held) = receive(request, control, MAX_BYTES).await?;
        held.until_answered(&parts.extensions);
        Ok(Self(from_value(json::parse(&bytes, MAX_BYTES)?)?))
    }
}

/// Reads the body of a caller whom the route may serve.
async fn receive(request: Request, control: &Control, max_bytes: usize) -> Result<(Parts, Bytes, Held), Problem> {
    let (mut parts, body) = request.into_parts();
    let share = if max_bytes == body::OPEN { Ok(&budget::STRANGERS) } else { gate::admit(&mut parts, control).await };
    match share {
        Ok(share) => {
            let (bytes, held) = body::read(&parts.headers, body, max_bytes, share).await?;
            Ok((parts, bytes, held))
        }
        Err(problem) => {
            body::discard(body, max_bytes);
            Err(problem)
        }
    }
}

/// The body of a write, and its `reason`, `dry_run` and `version` from the body or the query.
/// An empty body is `{}`.
pub struct Write<T = Nothing, const MAX_BYTES: usize = { body::SMALL }>(pub Intent, pub T);

/// The body of a write that has no fields of its own.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

impl<T: DeserializeOwned, const MAX_BYTES: usize> FromRequest<Control> for Write<T, MAX_BYTES> {
    type Rejection = Problem;

    async fn from_request(request: Request, control: &Control) -> Result<Self, Problem> {
        let (parts, bytes, held) = receive(request, control, MAX_BYTES).await?;
        let query = parts.uri.query().unwrap_or_default();
        let in_query: Intent = from_query(query)?;
        // Whoever writes the bare word means it, though a blank parameter is otherwise left out.
        let names_dry_run = query.split('&').any(|pair| pair == "dry_run");
        // A large body takes a second to parse, which checks must not wait for.
        let parse =
            move || if bytes.trim_ascii().is_empty() { Ok(Map::new().into()) } else { json::parse(&bytes, MAX_BYTES) };
        // The thread holds the body's room, since it runs on when the caller hangs up.
        let done = tokio::task::spawn_blocking(move || (parse(), held)).await;
        let (parsed, held) = done.map_err(|cause| Error::Internal(cause.to_string()))?;
        held.until_answered(&parts.extensions);
        let Value::Object(mut fields) = parsed? else {
            return Err(Invalid::new("body", "must be a JSON object").into());
        };
        let intent = ["reason", "dry_run", "version"].into_iter().filter_map(|name| fields.remove_entry(name));
        let in_body: Intent = from_value(Value::Object(intent.collect()))?;
        let intent = Intent {
            reason: in_body.reason.or(in_query.reason),
            dry_run: in_body.dry_run || in_query.dry_run || names_dry_run,
            version: in_body.version.or(in_query.version),
        };
        Ok(Self(intent, from_value(Value::Object(fields))?))
    }
}
