//! `weir auth`: a caller gets an uplift token, inspects it, or prints it.

mod saved;
mod sign_in;

use reqwest::Method;
use url::Url;
use weir_control::Clock;
use weir_control::uplift::Minted;
use weir_engine::Status;

use super::exit::Exit;
use super::output::{self, say};
use super::remote::{Remote, address};
use saved::Saved;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Sign in with GitHub, and save an uplift token in your config folder
    Github {
        /// The Weir to sign in to
        #[arg(long, env = "WEIR_URL", default_value = "http://127.0.0.1:3000", hide_env_values = true, value_parser = address)]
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
            let path = saved::path()?;
            let Minted { token, record } = sign_in::run(&Remote::new(&url, "".into())?, !no_browser).await?;
            let saved = Saved { url: url.into(), login: record.login, expires: record.expires, token };
            saved.write(&path)?;
            say(format_args!("{}. The token is in {}.", describe(&saved), path.display()))
        }
        Command::Status { json } => status(&Saved::read()?, json).await,
        Command::Token => match Saved::read()? {
            Saved { expires, .. } if expires <= Clock::default().now() => {
                Err(Exit::Denied.because(format!("the token expired at {expires}; run `weir auth github`")))
            }
            Saved { token, .. } => say(token.expose()),
        },
    }
}

async fn status(saved: &Saved, as_json: bool) -> anyhow::Result<()> {
    let weir = Remote::new(&saved.url.parse()?, saved.token.clone())?;
    let status: Status = weir.send(weir.request(Method::GET, "/v1/me")).await?;
    if as_json {
        output::json(&status)?;
    }
    if !status.token.valid {
        return Err(Exit::Denied.because("the token has expired or was revoked; run `weir auth github`"));
    }
    if as_json {
        return Ok(());
    }
    say(format_args!("{}, in the tier {}.", describe(saved), status.tier.unwrap_or_default()))?;
    let rows = status.limits.into_iter().map(|it| [it.name, it.max.to_string(), it.remaining.to_string()]);
    output::table(["LIMIT", "MAX", "REMAINING"], rows)
}

fn describe(saved: &Saved) -> String {
    format!("Signed in as {} until {}", saved.login.escape_debug(), saved.expires)
}
