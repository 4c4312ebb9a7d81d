//! The command line's half of a sign-in: a loopback redirect brings a code, and the code buys the token.

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::{Context, ensure};
use axum::Router;
use axum::http::{Method, StatusCode};
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use url::Url;
use weir_control::secrets::new_secret;
use weir_control::uplift::{Exchange, Minted, NOT_CONFIGURED, UpliftInfo, challenge_of};
use weir_engine::values::Secret;

use crate::cli::exit::Exit;
use crate::cli::remote::Remote;
use crate::http::extract::Query;
use crate::http::oauth::page;

const PATIENCE: Duration = Duration::from_secs(600);
/// How long the browser gets to receive its last page.
const DRAIN: Duration = Duration::from_secs(1);

#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct Redirected {
    state: String,
    code: Option<Secret>,
    error: String,
}

pub async fn run(weir: &Remote, may_open_browser: bool) -> anyhow::Result<Minted> {
    let info: UpliftInfo = weir.send(weir.request(Method::GET, "/v1/uplift")).await?;
    let listener = TcpListener::bind("127.0.0.1:0").await.context("cannot listen for the browser")?;
    let state = new_secret("");
    let verifier = new_secret("pkce_");
    let port = listener.local_addr()?.port().to_string();
    let challenge = challenge_of(&verifier);
    let query = [("port", &*port), ("state", state.expose()), ("challenge", &challenge)];
    let link = Url::parse_with_params(&info.sign_in_url.context(NOT_CONFIGURED)?, query)?;
    ensure!(matches!(link.scheme(), "http" | "https"), "the sign-in link is not a web address");

    eprintln!("Open this link in a browser on this machine:\n{link}");
    if may_open_browser && std::io::stderr().is_terminal() {
        // The link is printed either way.
        let _ = open::that_detached(link.as_str());
    }
    let Redirected { code, error, .. } = wait_for_browser(listener, state).await?;
    let code = code.ok_or_else(|| Exit::Denied.because(error.replace(char::is_control, " ")))?;
    weir.send(weir.request(Method::POST, "/v1/uplift/exchange").json(&Exchange { code, verifier })).await
}

async fn wait_for_browser(listener: TcpListener, state: Secret) -> anyhow::Result<Redirected> {
    let (arrived, mut arrivals) = mpsc::channel(1);
    let callback = async move |Query(redirected): Query<Redirected>| {
        // Any page in the browser can call this port, but only this sign-in knows the state.
        if redirected.state != state.expose() {
            return page(StatusCode::FORBIDDEN, "Not this sign-in", "<p>Use the link in your terminal.</p>");
        }
        let title = if redirected.code.is_some() { "Signed in" } else { "No token was issued" };
        let _ = arrived.try_send(redirected);
        page(StatusCode::OK, title, "<p>You can close this tab. Your terminal says more.</p>")
    };
    let (stop, stopped) = oneshot::channel::<()>();
    let server = axum::serve(listener, Router::new().route("/callback", get(callback)));
    let until_stopped = async {
        let _ = stopped.await;
    };
    let server = tokio::spawn(server.with_graceful_shutdown(until_stopped).into_future());
    let redirected = timeout(PATIENCE, arrivals.recv()).await.ok().flatten();
    drop(stop);
    let _ = timeout(DRAIN, server).await;
    redirected.context("nobody signed in within 10 minutes")
}
