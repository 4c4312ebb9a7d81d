//! The benchmarks behind docs/performance.md. Servers are pinned to core 0 and the load to core 1.

mod baseline;
mod checks;
mod commands;
mod cost;
mod events;
mod feed;
mod fleet;
mod flood;
mod floor;
mod gateway;
mod grpc;
mod late;
mod limitador;
mod local;
mod memory;
mod neighbours;
mod network;
mod pages;
mod process;
mod race;
mod users;
mod weir;
mod wrk;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// /v1/check beside Limitador in memory and on disk
    Check,
    /// Each other kind of caller, forward-auth and arrays, beside the plain check
    Callers,
    /// One client with 100,000 users, beside the plain check, alone and in a fleet
    Users,
    /// A million clients: checks, start-up and the feed
    Million,
    Grpc,
    Events,
    /// A million events spread over a week, and the report after them
    Late,
    /// Pricing events and holds, repricing, and refunds
    Cost,
    Fleet,
    /// Three nodes at 2 ms and at 20 ms from both stores
    Network,
    /// A bystander's slowest check beside the largest requests, an import and scans
    Neighbours,
    /// The gateway, beside LiteLLM and plain nginx
    Gateway,
    Memory,
    /// weir-client in local mode, beside governor
    Local,
    /// The dashboard and reports over a long history
    Pages,
    /// Refusals from a million addresses, and the size of their log
    Flood,
    /// Import and replay
    Commands,
    /// Ten minutes of load
    Sustained,
}

#[derive(Clone, Parser)]
pub struct Setup {
    /// What to measure [default: everything, which takes about an hour]
    parts: Vec<Part>,
    #[arg(long, default_value = "target/release/weir")]
    weir: PathBuf,
    /// A limitador-server binary; without it, Weir is measured alone
    #[arg(long, env = "LIMITADOR")]
    limitador: Option<PathBuf>,
    /// The `litellm` program of an install that has its Rust gateway; without it, the part gateway leaves LiteLLM out
    #[arg(long, env = "LITELLM")]
    litellm: Option<PathBuf>,
    /// An earlier weir binary, which the parts check, grpc, events, fleet and flood also run
    #[arg(long, env = "BASELINE")]
    baseline: Option<PathBuf>,
    /// Runs of each contender, of which the median is reported
    #[arg(long, default_value_t = 5)]
    runs: usize,
    #[arg(long, default_value_t = 6)]
    seconds: u64,
    /// How many clients the load is spread over
    #[arg(long, default_value_t = 10_000)]
    clients: usize,
    #[arg(long, hide = true)]
    serve_floor: Option<u16>,
}

impl Setup {
    /// The same, with the earlier binary in Weir's place. `None` when there is none.
    fn for_baseline(&self) -> Option<Self> {
        Some(Self { weir: self.baseline.clone()?, ..self.clone() })
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let setup = Setup::parse();
    if let Some(port) = setup.serve_floor {
        return floor::serve(port).await;
    }
    weir_control::secrets::enable_tls();
    process::pin_self()?;
    for part in if setup.parts.is_empty() { Part::value_variants() } else { &setup.parts } {
        match part {
            Part::Check => checks::beside_limitador(&setup).await?,
            Part::Callers => checks::by_kind_of_caller(&setup).await?,
            Part::Users => users::measure(&setup).await?,
            Part::Million => checks::with_a_million_clients(&setup).await?,
            Part::Grpc => checks::over_grpc(&setup).await?,
            Part::Events => events::measure(&setup).await?,
            Part::Late => late::measure(&setup).await?,
            Part::Cost => cost::measure(&setup).await?,
            Part::Fleet => fleet::measure(&setup).await?,
            Part::Network => network::measure(&setup).await?,
            Part::Neighbours => neighbours::measure(&setup).await?,
            Part::Gateway => gateway::measure(&setup).await?,
            Part::Local => local::measure(&setup).await?,
            Part::Pages => pages::measure(&setup).await?,
            Part::Flood => flood::measure(&setup).await?,
            Part::Memory => memory::per_client(&setup).await?,
            Part::Commands => commands::measure(&setup).await?,
            Part::Sustained => memory::sustained(&setup).await?,
        }
    }
    Ok(())
}
