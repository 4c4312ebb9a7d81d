//! GitHub's side of the sign-in: the OAuth web flow, and two questions to its REST API.

use std::time::Duration;

use reqwest::header::ACCEPT;
use reqwest::{RequestBuilder, Response, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;
use weir_engine::policy::GITHUB_PREFIX;
use weir_engine::values::{Secret, check_id, check_name};

use super::User;
use crate::{Error, Result};

const PUBLIC_SITE: &str = "https://github.com";
const PUBLIC_API: &str = "https://api.github.com";
const DEFAULT_TOKEN_DAYS: u32 = 30;
const MAX_TOKEN_DAYS: u32 = 90;
const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 1 << 20;
const NO_ANSWER: Error = Error::Unavailable("GitHub did not answer as it should; try again in a moment");

/// An OAuth app, as its operator describes it.
#[derive(Clone, Debug)]
pub struct GitHubSettings {
    pub client_id: String,
    pub client_secret: Secret,
    /// Only this organisation's members get a token.
    pub organisation: Option<String>,
    pub url: Option<Url>,
    pub api_url: Option<Url>,
    pub token_days: Option<u32>,
}

/// Those settings, checked and ready for use.
#[derive(Clone)]
pub struct GitHub {
    client_id: String,
    client_secret: Secret,
    pub(super) organisation: Option<String>,
    pub(super) token_days: u32,
    site: Url,
    api: Url,
    http: reqwest::Client,
}

impl GitHub {
    pub fn new(settings: GitHubSettings) -> Result<Self> {
        let GitHubSettings { client_id, client_secret, organisation, url, api_url, token_days } = settings;
        let token_days = token_days.unwrap_or(DEFAULT_TOKEN_DAYS);
        if !(1..=MAX_TOKEN_DAYS).contains(&token_days) {
            return Err(Error::invalid("WEIR_UPLIFT_DAYS", format!("must be 1 to {MAX_TOKEN_DAYS}")));
        }
        organisation.iter().try_for_each(|name| check_name("WEIR_GITHUB_ORG", name))?;
        for (field, url) in [("WEIR_GITHUB_URL", &url), ("WEIR_GITHUB_API_URL", &api_url)] {
            if url.as_ref().is_some_and(|url| !matches!(url.scheme(), "http" | "https")) {
                return Err(Error::invalid(field, "must look like https://github.example.com"));
            }
        }
        let [public_site, public_api] = [PUBLIC_SITE, PUBLIC_API].map(|url| Url::parse(url).expect("a valid URL"));
        let site = url.unwrap_or_else(|| public_site.clone());
        // An Enterprise Server's access tokens must never go to the public API.
        let api = api_url.unwrap_or_else(|| if site == public_site { public_api } else { under(&site, "/api/v3") });

        crate::secrets::enable_tls();
        let http = reqwest::Client::builder()
            .user_agent(concat!("weir/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .timeout(TIMEOUT)
            .build()
            .map_err(|cause| Error::Internal(format!("cannot set up HTTPS for GitHub: {cause:?}")))?;
        Ok(Self { client_id, client_secret, organisation, token_days, site, api, http })
    }

    pub(super) fn authorize_url(&self, redirect_uri: &str, state: &str, challenge: &str) -> Url {
        let mut url = under(&self.site, "/login/oauth/authorize");
        url.query_pairs_mut()
            .extend_pairs([("client_id", &*self.client_id), ("redirect_uri", redirect_uri), ("state", state)])
            .extend_pairs([("code_challenge", challenge), ("code_challenge_method", "S256")])
            .extend_pairs(self.organisation.as_ref().map(|_| ("scope", "read:org")));
        url
    }

    /// Who a code stands for. The access token is used for this alone, and is not kept.
    pub(super) async fn user(&self, code: &str, verifier: &str, redirect_uri: &str) -> Result<User> {
        #[derive(Deserialize)]
        struct Account {
            id: u64,
            login: String,
        }

        let access = self.access_token(code, verifier, redirect_uri).await?;
        let Account { id, login } = read(self.ask("/user", &access).await?).await?;
        check_id("login", &login).map_err(no_answer)?;
        if let Some(organisation) = &self.organisation {
            self.require_membership(organisation, &login, &access).await?;
        }
        Ok(User { client: format!("{GITHUB_PREFIX}{id}"), login })
    }

    async fn access_token(&self, code: &str, verifier: &str, redirect_uri: &str) -> Result<Secret> {
        /// GitHub sends its OAuth errors with status 200.
        #[derive(Deserialize)]
        struct Grant {
            access_token: Option<Secret>,
            #[serde(default)]
            error: String,
        }

        let form = [
            ("client_id", &*self.client_id),
            ("client_secret", self.client_secret.expose()),
            ("code", code),
            ("code_verifier", verifier),
            ("redirect_uri", redirect_uri),
        ];
        let request = self.http.post(under(&self.site, "/login/oauth/access_token")).form(&form);
        let grant: Grant = read(send(request.header(ACCEPT, "application/json")).await?).await?;
        grant.access_token.ok_or_else(|| refusal(&grant.error))
    }

    async fn require_membership(&self, organisation: &str, login: &str, access: &Secret) -> Result<()> {
        #[derive(Deserialize)]
        struct Membership {
            state: String,
        }

        let response = self.ask(&format!("/user/memberships/orgs/{organisation}"), access).await?;
        let headers = response.headers();
        let is_throttled =
            headers.contains_key("retry-after") || headers.get("x-ratelimit-remaining").is_some_and(|left| left == "0");
        Err(Error::Forbidden(match response.status() {
            StatusCode::NOT_FOUND => format!("{login} is not a member of the GitHub organisation {organisation}"),
            StatusCode::FORBIDDEN if !is_throttled => {
                format!("GitHub will not say who is in {organisation}; one of its owners may need to approve this app")
            }
            _ if read::<Membership>(response).await?.state == "active" => return Ok(()),
            _ => format!("{login} has not yet accepted the invitation to the GitHub organisation {organisation}"),
        }))
    }

    async fn ask(&self, path: &str, access: &Secret) -> Result<Response> {
        let request = self.http.get(under(&self.api, path)).bearer_auth(access.expose());
        send(request.header(ACCEPT, "application/vnd.github+json")).await
    }
}

/// One of GitHub's OAuth errors, in Weir's words. Its own description can come in a URL, so it is never shown.
pub(super) fn refusal(error: &str) -> Error {
    let why = match error {
        "access_denied" => "the sign-in was declined on GitHub",
        "bad_verification_code" => "GitHub's code has expired or was already used; start again",
        "unverified_user_email" => "GitHub needs you to verify your primary email address first",
        "incorrect_client_credentials" => "GitHub does not accept this Weir's client id and secret; tell its operator",
        "redirect_uri_mismatch" => "the GitHub app's callback URL is not this Weir's; tell its operator",
        "application_suspended" => "GitHub has suspended this Weir's app; tell its operator",
        _ => return no_answer(format_args!("{error:.64}")),
    };
    Error::Forbidden(why.into())
}

fn under(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}{path}", base.path().trim_end_matches('/')));
    url
}

async fn send(request: RequestBuilder) -> Result<Response> {
    request.send().await.map_err(no_answer)
}

async fn read<T: DeserializeOwned>(response: Response) -> Result<T> {
    let mut response = response.error_for_status().map_err(no_answer)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(no_answer)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_REPLY_BYTES {
            return Err(no_answer("the reply is too long"));
        }
    }
    // A parser's message may quote the reply, and the reply may hold an access token.
    serde_json::from_slice(&body).map_err(|_| no_answer("the reply is not the documented JSON"))
}

fn no_answer(cause: impl std::fmt::Debug) -> Error {
    tracing::warn!(cause = ?format!("{cause:?}"), "a GitHub sign-in failed");
    NO_ANSWER
}
