//! The gateway's file. It and the environment are the only sources of upstreams and their keys.

use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

use serde::Deserialize;
use weir_engine::Invalid;

use crate::upstream::{ProviderKey, Upstream};

const DEFAULT_LISTEN: &str = "127.0.0.1:8080";
/// Within the 30 s that Kubernetes allows.
const DEFAULT_DRAIN_SECONDS: u32 = 20;
/// As long as the providers' SDKs wait.
const DEFAULT_TIMEOUT_SECONDS: u32 = 600;

/// Not `Debug`: it holds providers' keys.
pub struct Config {
    pub listen: String,
    /// How long calls in progress get to finish when the service stops.
    pub(crate) drain: Duration,
    pub(crate) routes: Vec<Route>,
    pub bounds: Bounds,
}

/// What the gateway keeps in memory at once. The file does not set these.
#[derive(Clone, Copy)]
pub struct Bounds {
    /// For the requests that are read whole.
    pub request_bytes: usize,
    /// For the long answers that are read whole.
    pub answer_bytes: usize,
    /// While so many settlements, or so many corrections, wait for the store, new charged calls are refused.
    pub waiting_events: usize,
}

impl Default for Bounds {
    fn default() -> Self {
        Self { request_bytes: 512 << 20, answer_bytes: 512 << 20, waiting_events: 200_000 }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Http,
    Mcp,
    OpenAi,
    Anthropic,
}

impl Kind {
    pub fn is_model(self) -> bool {
        matches!(self, Self::OpenAi | Self::Anthropic)
    }
}

pub struct Route {
    /// With no slash at its end, so the root's is empty.
    pub path: String,
    pub kind: Kind,
    pub upstream: Upstream,
    pub pass_authorization: bool,
    /// Each is what follows `path`.
    pub free: Vec<String>,
    pub queries: Option<String>,
    pub anonymous: bool,
    pub allow: Vec<String>,
    pub max_tokens: Option<u64>,
    /// The upstream ignores `max_completion_tokens`.
    pub needs_max_tokens: bool,
    pub provider: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    listen: Option<String>,
    drain_seconds: Option<u32>,
    #[serde(default)]
    route: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    path: String,
    kind: Kind,
    upstream: String,
    key_env: Option<String>,
    timeout_seconds: Option<NonZeroU32>,
    #[serde(default)]
    pass_authorization: bool,
    #[serde(default)]
    free: Vec<String>,
    queries: Option<String>,
    #[serde(default)]
    anonymous: bool,
    #[serde(default)]
    allow: Vec<String>,
    max_tokens: Option<NonZeroU64>,
    #[serde(default)]
    needs_max_tokens: bool,
    provider: Option<String>,
}

impl Config {
    /// `variable` reads the environment.
    pub fn parse(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self, Invalid> {
        // The parser's whole report quotes the line, where someone may have put a key.
        let file: File = toml::from_str(text).map_err(|error| {
            let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start)];
            Invalid::new(format!("line {}", before.split(|byte| *byte == b'\n').count()), error.message())
        })?;
        if file.route.is_empty() {
            return Err(Invalid::new("route", "is missing; add a [[route]] with a path, a kind and an upstream"));
        }
        let mut routes: Vec<Route> = Vec::new();
        for (index, entry) in file.route.into_iter().enumerate() {
            let route = entry.into_route(&variable).map_err(|why| why.within(format_args!("route[{index}]")))?;
            if routes.iter().any(|earlier| earlier.path.eq_ignore_ascii_case(&route.path)) {
                return Err(Invalid::new(format!("route[{index}].path"), "is that of an earlier route"));
            }
            routes.push(route);
        }
        Ok(Self {
            listen: file.listen.unwrap_or_else(|| DEFAULT_LISTEN.into()),
            drain: Duration::from_secs(file.drain_seconds.unwrap_or(DEFAULT_DRAIN_SECONDS).into()),
            routes,
            bounds: Bounds::default(),
        })
    }
}

impl Entry {
    fn into_route(self, variable: &impl Fn(&str) -> Option<String>) -> Result<Route, Invalid> {
        self.check_fields_suit_kind()?;
        let path = plain_path("path", &self.path)?.trim_end_matches('/');
        let mut free = Vec::new();
        for listed in &self.free {
            plain_path("free", listed.strip_suffix('*').filter(|it| it.ends_with('/')).unwrap_or(listed))?;
            // It may be written as callers write it, or as what follows the route's path.
            free.push(beneath(path, listed).unwrap_or(listed).to_owned());
        }
        let key = self.key_env.as_deref().map(|name| self.provider_key(name, variable)).transpose()?;
        let timeout = self.timeout_seconds.map_or(DEFAULT_TIMEOUT_SECONDS, NonZeroU32::get);
        Ok(Route {
            path: path.into(),
            kind: self.kind,
            upstream: Upstream::new(&self.upstream, key, Duration::from_secs(timeout.into()))?,
            pass_authorization: self.pass_authorization,
            free,
            queries: self.queries,
            anonymous: self.anonymous,
            allow: self.allow,
            max_tokens: self.max_tokens.map(NonZeroU64::get),
            needs_max_tokens: self.needs_max_tokens,
            provider: self.provider,
        })
    }

    /// A setting that would do nothing is a mistake, and may be a costly one.
    fn check_fields_suit_kind(&self) -> Result<(), Invalid> {
        let is_model = self.kind.is_model();
        for (field, is_misplaced, kinds) in [
            ("free", !self.free.is_empty() && is_model, "http and mcp"),
            ("queries", self.queries.is_some() && self.kind != Kind::Mcp, "mcp"),
            ("anonymous", self.anonymous && !is_model, "openai and anthropic"),
            ("allow", !self.allow.is_empty() && !is_model, "openai and anthropic"),
            ("max_tokens", self.max_tokens.is_some() && !is_model, "openai and anthropic"),
            ("needs_max_tokens", self.needs_max_tokens && self.kind != Kind::OpenAi, "openai"),
            ("provider", self.provider.is_some() && !is_model, "openai and anthropic"),
        ] {
            if is_misplaced {
                return Err(Invalid::new(field, format!("is only for {kinds} routes")));
            }
        }
        if self.pass_authorization && self.key_env.is_some() {
            return Err(Invalid::new(
                "pass_authorization",
                "cannot go with key_env: the upstream gets one or the other",
            ));
        }
        Ok(())
    }

    fn provider_key(&self, name: &str, variable: &impl Fn(&str) -> Option<String>) -> Result<ProviderKey, Invalid> {
        let Some(secret) = variable(name).filter(|secret| !secret.trim().is_empty()) else {
            // Anything else may be the key itself, which must not be printed.
            let is_name = name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_');
            let why = if is_name { format!("{name} is not set") } else { "must name a variable that is set".into() };
            return Err(Invalid::new("key_env", why));
        };
        let key = match self.kind {
            Kind::Anthropic => ProviderKey::in_api_key(secret.trim()),
            _ => ProviderKey::as_bearer(secret.trim()),
        };
        key.ok_or_else(|| Invalid::new("key_env", "names a variable whose value cannot go in a header"))
    }
}

/// What follows `base` in `path`, if it begins with those whole segments.
pub fn beneath<'a>(base: &str, path: &'a str) -> Option<&'a str> {
    path.strip_prefix(base).filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn plain_path<'a>(field: &str, path: &'a str) -> Result<&'a str, Invalid> {
    let is_plain = path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-_.~:@".contains(&byte));
    let has_dots = path.split('/').any(|segment| matches!(segment, "." | ".."));
    if !path.starts_with('/') || !is_plain || has_dots || path.contains("//") {
        return Err(Invalid::new(field, "must be a plain path that starts with a slash, such as /api"));
    }
    Ok(path)
}
