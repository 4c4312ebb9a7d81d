//! `weir auth`: a caller gets an uplift token, inspects it, or prints it.

mod saved;
mod sign_in;

use anyhow::{Context, bail, ensure};
use reqwest::RequestBuilder;
use serde::de::DeserializeOwned;
use url::Url;
use weir_control::Clock;
use weir_engine::Status;

use crate::http::problem::Problem;
use saved::Saved;

const TIMEOUT: std::time::Duration = std::time::Duration::from_secs(30);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Sign in with GitHub, and save an uplift token in your config folder
    Github {
        /// The Weir to sign in to
        #[arg(long, env = "WEIR_URL", default_value = "http://127.0.0.1:3000")]
        url: Url,
        /// Print the sign-in link without opening it
        #[arg(long)]
        no_browser: bool,
    },
    /// Ask the Weir that issued the saved token whether it is valid, and what it allows
    Status {
        /// Print the answer as JSON
        #[arg(long)]
        json: bool,
    },
    /// Print the saved token, for other tools
    Token,
}

pub async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Github { url, no_browser } => {
            let (url, path) = (url.as_str().trim_end_matches('/'), saved::path()?);
            let minted = sign_in::run(url, !no_browser).await?;
            let (login, expires) = (minted.record.login, minted.record.expires);
            Saved { url: url.into(), login: login.clone(), expires, token: minted.token }.write(&path)?;
            println!(
                "Signed in as {}. The token is in {} and expires at {expires}.",
                login.escape_debug(),
                path.display()
            );
            Ok(())
        }
        Command::Status { json } => status(&Saved::read()?, json).await,
        Command::Token => {
            let Saved { token, expires, .. } = Saved::read()?;
            ensure!(Clock::default().now() < expires, "the token expired at {expires}; run `weir auth github`");
            println!("{}", token.expose());
            Ok(())
        }
    }
}

async fn status(saved: &Saved, as_json: bool) -> anyhow::Result<()> {
    let status: Status = ask(http()?.get(format!("{}/v1/me", saved.url)).bearer_auth(saved.token.expose())).await?;
    if as_json {
        println!("{}", serde_json::to_string_pretty(&status)?);
    } else if status.token.valid {
        println!("Signed in to {} as {} until {}", saved.url, saved.login.escape_debug(), saved.expires);
        println!("Tier: {}", status.tier.as_deref().unwrap_or_default());
        status.limits.iter().for_each(|limit| println!("  {}: {} of {} left", limit.name, limit.remaining, limit.max));
    }
    ensure!(
        status.token.valid,
        "{} no longer accepts the token: it has expired or was revoked; run `weir auth github`",
        saved.url
    );
    Ok(())
}

fn http() -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none()).build()
}

async fn ask<T: DeserializeOwned>(request: RequestBuilder) -> anyhow::Result<T> {
    let response = request.send().await.context("cannot reach Weir")?;
    let status = response.status();
    if !status.is_success() {
        bail!(response.json::<Problem>().await.map_or_else(|_| format!("the answer was {status}"), |it| it.detail));
    }
    response.json().await.context("the answer is not Weir's; check the URL")
}
