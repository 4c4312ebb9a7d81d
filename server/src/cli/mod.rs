//! The command line.

mod auth;
mod demo;
mod exit;
mod github;
mod operator;
mod remote;
mod serve;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Meters and limits the callers of an API or MCP server.
#[derive(Parser)]
#[command(name = "weir", version, after_help = exit::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the service and its dashboard
    Serve(Box<serve::Args>),
    /// Get, inspect or print your own uplift token
    #[command(subcommand)]
    Auth(auth::Command),
    /// Run it on a throw-away database, with made-up history and live traffic
    Demo(demo::Args),
    /// Get an operator back in
    #[command(subcommand)]
    Operator(operator::Command),
}

pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    weir_control::secrets::enable_tls();
    match runtime().map_err(Into::into).and_then(|runtime| runtime.block_on(run(command))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => exit::report(&error),
    }
}

async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Serve(args) => serve::run(*args).await,
        Command::Auth(command) => auth::run(command).await,
        Command::Demo(args) => demo::run(args).await,
        Command::Operator(command) => operator::run(command).await,
    }
}

fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    // With one core there is no work to steal, and the simpler scheduler is quicker.
    let mut builder = match std::thread::available_parallelism()?.get() {
        1 => tokio::runtime::Builder::new_current_thread(),
        _ => tokio::runtime::Builder::new_multi_thread(),
    };
    builder.enable_all().build()
}
