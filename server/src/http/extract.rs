//! Extractors whose failures are problems that name the field.

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use weir_control::{Control, Error, Intent, Need};
use weir_engine::Invalid;
use weir_engine::values::from_value;

use super::auth::As;
use super::problem::Problem;
use super::{body, json};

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

impl<T: DeserializeOwned, S: Sync, const MAX_BYTES: usize> FromRequest<S> for Body<T, MAX_BYTES> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let (parts, body) = request.into_parts();
        Ok(Self(from_value(json::parse(&body::read(&parts.headers, body, MAX_BYTES).await?, MAX_BYTES)?)?))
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
        let (mut parts, body) = request.into_parts();
        if MAX_BYTES > body::SMALL {
            // The operation would refuse anyone else, but only after all this had been read.
            As::from_request_parts(&mut parts, control).await?.0.require(Need::Operate)?;
        }
        let in_query: Intent = from_query(parts.uri.query().unwrap_or_default())?;
        let bytes = body::read(&parts.headers, body, MAX_BYTES).await?;
        // A large body takes a second to parse, which checks must not wait for.
        let parse =
            move || if bytes.trim_ascii().is_empty() { Ok(Map::new().into()) } else { json::parse(&bytes, MAX_BYTES) };
        let parsed = tokio::task::spawn_blocking(parse).await.map_err(|cause| Error::Internal(cause.to_string()))?;
        let Value::Object(mut fields) = parsed? else {
            return Err(Invalid::new("body", "must be a JSON object").into());
        };
        let intent = ["reason", "dry_run", "version"].into_iter().filter_map(|name| fields.remove_entry(name));
        let in_body: Intent = from_value(Value::Object(intent.collect()))?;
        let intent = Intent {
            reason: in_body.reason.or(in_query.reason),
            dry_run: in_body.dry_run || in_query.dry_run,
            version: in_body.version.or(in_query.version),
        };
        Ok(Self(intent, from_value(Value::Object(fields))?))
    }
}
