//! Calls to a running server.

use std::time::Duration;

use reqwest::{Method, RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;
use url::Url;
use weir_control::secrets::is_this_machine;
use weir_control::{Error, Intent};
use weir_engine::values::Secret;

use super::exit::Exit;
use crate::http::problem::Problem;

const CONNECT_WAIT: Duration = Duration::from_secs(10);
/// Long enough for the largest import.
const ANSWER_WAIT: Duration = Duration::from_secs(300);

/// Which server to call, and as whom.
#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub struct Server {
    /// The server's address
    #[arg(long, env = "WEIR_URL", default_value = "http://127.0.0.1:3000", hide_env_values = true, value_parser = address)]
    url: Url,
    /// An admin token; prefer the variable, which other users cannot see
    #[arg(long, env = "WEIR_TOKEN", hide_env_values = true)]
    token: Option<String>,
}

impl Server {
    pub fn connect(&self) -> anyhow::Result<Remote> {
        match self.token.as_deref().unwrap_or_default().trim() {
            "" => Err(Exit::Denied.because("set WEIR_TOKEN to an admin token")),
            token if token.contains(char::is_control) => Err(Exit::Denied.because("WEIR_TOKEN must be on one line")),
            token => Remote::new(&self.url, token.into()),
        }
    }
}

pub fn address(text: &str) -> Result<Url, &'static str> {
    let is_plain = |url: &Url| matches!(url.scheme(), "http" | "https") && url.query().or(url.fragment()).is_none();
    Url::parse(text).ok().filter(is_plain).ok_or("must look like http://127.0.0.1:3000 or https://example.com/weir")
}

/// What goes with a command that only reads.
#[derive(clap::Args)]
pub struct Read {
    /// Print the server's answer as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub server: Server,
}

/// What goes with any command that changes something.
#[derive(clap::Args)]
pub struct Change {
    /// Why, for the audit log; required when the change raises worst-case spend
    #[arg(long)]
    reason: Option<String>,
    /// Say what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Print the server's answer as JSON
    #[arg(long)]
    pub json: bool,
}

impl Change {
    pub fn intent(&self) -> Intent {
        Intent { reason: self.reason.clone(), dry_run: self.dry_run, version: None }
    }
}

pub struct Remote {
    /// With no slash at the end.
    url: String,
    token: Secret,
    http: reqwest::Client,
}

impl Remote {
    pub fn new(url: &Url, token: Secret) -> anyhow::Result<Self> {
        // A redirect would turn a write into a read, and report success.
        let http = client_for(url).redirect(reqwest::redirect::Policy::none());
        // The address is shown in errors, and only the token signs a call.
        let mut url = url.clone();
        let _ = url.set_username("");
        let _ = url.set_password(None);
        Ok(Self { url: url.as_str().trim_end_matches('/').into(), token, http: http.build()? })
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url)).bearer_auth(self.token.expose())
    }

    pub async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> anyhow::Result<T> {
        serde_json::from_slice(&self.fetch(request).await?).map_err(|_| self.not_weir(StatusCode::OK))
    }

    fn not_weir(&self, status: StatusCode) -> anyhow::Error {
        Exit::Failed.because(format!("{} answered {status}, and not as Weir does; check WEIR_URL", self.url))
    }

    /// The body of an answer that is a success.
    pub async fn fetch(&self, request: RequestBuilder) -> anyhow::Result<Vec<u8>> {
        let unreachable = |cause: reqwest::Error| {
            let cause = anyhow::Error::from(cause);
            Exit::Unavailable.because(format!("no answer from {} (WEIR_URL): {}", self.url, cause.root_cause()))
        };
        let response = request.send().await.map_err(unreachable)?;
        let status = response.status();
        let body = response.bytes().await.map_err(unreachable)?;
        if status.is_success() {
            return Ok(body.into());
        }
        let exit = Exit::for_status(status);
        let Ok(Problem { detail, .. }) = serde_json::from_slice(&body) else {
            return Err(match exit {
                // A proxy answers in its own words for a server that is down.
                Exit::Unavailable => exit.because(format!("{} answered {status}", self.url)),
                _ => self.not_weir(status),
            });
        };
        let message = match status {
            StatusCode::UNAUTHORIZED if detail == Error::Unauthenticated.to_string() => {
                "the server does not know this token (WEIR_TOKEN)".into()
            }
            _ if detail.starts_with("reason:") || detail.starts_with("force:") => format!("--{detail}"),
            _ => detail,
        };
        Err(exit.because(message))
    }
}

pub fn client_for(url: &Url) -> reqwest::ClientBuilder {
    let mut http = reqwest::Client::builder().connect_timeout(CONNECT_WAIT).timeout(ANSWER_WAIT);
    if url.scheme() == "http" {
        http = http.tls_certs_only([]);
    }
    if is_this_machine(url) {
        http = http.no_proxy();
    }
    http
}
