//! The check for nginx, Caddy and Traefik: the caller's headers come in, and only an allowed call gets a 2xx.

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::ORIGIN;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, Uri};
use axum::response::Response;
use utoipa_axum::routes;
use weir_control::{Control, Error, Need};
use weir_engine::headers::{READABLE_BY_PAGES, identity};
use weir_engine::{Check, Decision, Invalid, Text};

use super::proxy_token;
use crate::api::{Routes, Service};
use crate::http::auth::caller_key;
use crate::http::peer::forwarded_for;
use crate::http::problem::Problem;

pub const PATH: &str = "/v1/forward-auth";

pub(in crate::api) fn routes() -> Routes {
    Routes::new().routes(routes!(forward_auth))
}

/// What the proxy says in its own URL.
#[derive(Default, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct Options {
    /// A client that the proxy vouches for.
    #[param(value_type = Option<String>)]
    client: Option<Text>,
    #[param(value_type = Option<String>)]
    tool: Option<Text>,
    /// `nginx` refuses with 403, and puts the real status and body in `x-weir-status` and `x-weir-body`.
    #[param(value_type = Option<String>, pattern = "^(nginx|caddy|traefik)$")]
    proxy: Option<Text>,
    /// Which entry of `X-Forwarded-For`, from the end, is the caller; 1 by default.
    #[param(minimum = 1, maximum = 255)]
    hops: Option<u8>,
}

impl Options {
    /// Strict, so that a proxy which passes on its caller's query is noticed at once.
    fn read(query: &str) -> Result<Self, Invalid> {
        let mut options = Self::default();
        for (name, value) in url::form_urlencoded::parse(query.as_bytes()).filter(|(_, value)| !value.is_empty()) {
            let is_repeat = match (&*name, &*value) {
                ("client", client) => options.client.replace(client.into()).is_some(),
                ("tool", tool) => options.tool.replace(tool.into()).is_some(),
                ("proxy", proxy @ ("nginx" | "caddy" | "traefik")) => options.proxy.replace(proxy.into()).is_some(),
                ("proxy", _) => return Err(Invalid::new("proxy", "must be nginx, caddy or traefik")),
                ("hops", hops) => {
                    let hops = hops.parse().ok().filter(|hops| *hops > 0);
                    options.hops.replace(hops.ok_or_else(|| Invalid::new("hops", "must be 1 to 255"))?).is_some()
                }
                _ => {
                    let why = "is not client, tool, proxy or hops; the proxy must not pass on its caller's query";
                    return Err(Invalid::new(name, why));
                }
            };
            if is_repeat {
                return Err(Invalid::new(name, "is given twice"));
            }
        }
        Ok(options)
    }
}

/// Decide a call for a proxy
///
/// Takes any method. The caller's key comes from `Authorization: Bearer`, `x-api-key`, `api-key` or `x-goog-api-key`,
/// and its address from `X-Forwarded-For`. A refusal has the status, headers and body of the caller's contract.
#[utoipa::path(get, path = "/v1/forward-auth", tag = "checks", security(("proxy_token" = [])),
    params(Options, ("x-forwarded-for" = Option<String>, Header, nullable = false, example = "203.0.113.7")),
    responses(
        (status = 200, description = "Allowed. Has the rate headers, `x-weir-client` and `x-weir-tier`"),
        (status = "4XX", description = "Refused, or the proxy's own request is wrong",
            content(("application/json"), ("application/problem+json")))))]
async fn forward_auth(State(control): Service, request: Request) -> Result<Response, Problem> {
    let (parts, _) = request.into_parts();
    answer(&control, parts.uri, parts.headers).await
}

pub async fn answer(control: &Control, uri: Uri, mut headers: HeaderMap) -> Result<Response, Problem> {
    let actor = control.tokens.authenticate(proxy_token(&headers).ok_or(Error::Unauthenticated)?).await?;
    actor.require(Need::Backend)?;
    let Options { client, tool, proxy, hops } = Options::read(uri.query().unwrap_or_default())?;
    let ip = forwarded_for(&headers, hops.unwrap_or(1).into())?;
    let check = Check { key: caller_key(&headers), client, ip, tool, ..Check::default() };
    if check.ip.is_none() && check.key.is_none() && check.client.is_none() {
        return Err(Invalid::new("x-forwarded-for", "is missing, and nothing else names the caller").into());
    }
    let is_from_page = headers.contains_key(ORIGIN);
    // The request's header map is reused for the answer. With it and the URI go hyper's read buffer.
    headers.clear();
    drop(uri);
    let decision = control.metering.check(&actor, &check).await?;
    if is_from_page && !decision.allowed {
        for (name, value) in READABLE_BY_PAGES {
            headers.insert(name, HeaderValue::from_static(value));
        }
    }
    Ok(respond(decision, headers, proxy.is_some_and(|proxy| proxy == "nginx")))
}

fn respond(decision: Decision, mut headers: HeaderMap, is_nginx: bool) -> Response {
    let value = |text: &str| HeaderValue::from_str(text).expect("a decision's texts are printable");
    for (name, text) in decision.headers.iter() {
        headers.insert(HeaderName::from_lowercase(name.as_bytes()).expect("a contract's own name"), value(text));
    }
    let mut response = Response::new(Body::empty());
    if let Some(reason) = decision.reason.filter(|_| !decision.allowed) {
        let status = StatusCode::from_u16(reason.http_status()).expect("a reason's own status");
        let body = decision.body.unwrap_or_default();
        if is_nginx {
            headers.insert("x-weir-status", status.as_u16().into());
            headers.insert("x-weir-body", value(&body));
            *response.status_mut() = StatusCode::FORBIDDEN;
        } else {
            *response.status_mut() = status;
            *response.body_mut() = body.into_string().into();
        }
    } else {
        for (name, text) in identity(&decision) {
            headers.insert(name, value(&text));
        }
    }
    *response.headers_mut() = headers;
    response
}
