//! The gateway, between real clients and stand-ins for what it meters.

mod bounds;
mod config;
mod driver;
mod http;
mod mcp;
mod mcp_sdks;
mod model_sdks;
mod models;
mod parsers;
mod process;
mod provider;
mod stand_in;
mod start;

use serde_json::{Value, json};
use tokio::net::TcpListener;
use weir_gateway::{Bounds, Config, Gateway};

use crate::support::{Api, Weir, eventually};

const PROVIDER_KEY: &str = "sk-test-0a1b2c3d4e5f6a7b8c9d-WXYZ";
const MAX_CONNECTIONS: usize = 60;

/// A gateway on a service's meter.
struct Front {
    /// With no key.
    caller: Api,
    admin: Api,
    gateway: Gateway,
}

impl Front {
    /// `routes` is the gateway's file, in which `PROVIDER_KEY` is set.
    async fn start(weir: &Weir, routes: &str) -> Self {
        Self::within(Bounds::default(), weir, routes).await
    }

    async fn within(bounds: Bounds, weir: &Weir, routes: &str) -> Self {
        let mut config = Config::parse(routes, |name| (name == "PROVIDER_KEY").then(|| PROVIDER_KEY.into())).unwrap();
        config.bounds = bounds;
        let gateway = weir::cli::gateway::open(config, &weir.control, MAX_CONNECTIONS).await.unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let caller = Api::new(&format!("http://{}", listener.local_addr().unwrap()), "");
        let serving = gateway.clone();
        tokio::spawn(async move { serving.serve(listener).await });
        Self { caller, admin: weir.api.clone(), gateway }
    }

    /// A caller with a key of a new client, which has these limits.
    async fn client(&self, client: &str, limits: Value) -> Api {
        self.admin.limit_client(client, limits).await;
        self.caller.with_token(&self.admin.issue_key(client).await.1)
    }

    async fn charged(&self, client: &str) -> Value {
        self.gateway.flush().await;
        charged(&self.admin, client).await
    }

    /// The same, for a client with a [`budget`], once none of its calls is in progress.
    async fn charged_in_the_end(&self, client: &str) -> Value {
        eventually("its calls have ended", async || (self.held(client).await == "0").then_some(())).await;
        self.charged(client).await
    }

    /// What is held of a client's [`budget`].
    async fn held(&self, client: &str) -> Value {
        self.gateway.flush().await;
        let held = self.admin.limit(json!({"client": client}), "budget").await["held"].take();
        if held.is_null() { "0".into() } else { held }
    }

    /// The calls that history has under each tool.
    async fn tools(&self, client: &str) -> Value {
        self.gateway.flush().await;
        let usage = self.admin.get(&format!("/v1/usage?step=day&group_by=tool&client={client}")).await.ok();
        let used = usage["points"].as_array().unwrap().iter().filter(|point| point["calls"] != 0);
        used.map(|point| (point["tool"].as_str().unwrap(), point["calls"].clone())).collect()
    }
}

/// Calls, dollars, and the dollars among those that are an estimate.
async fn charged(admin: &Api, client: &str) -> Value {
    let total = admin.get(&format!("/v1/usage?step=day&client={client}")).await.ok()["total"].take();
    json!([total["calls"], total["usd"], total["estimated_usd"]])
}

fn budget(usd: &str) -> Value {
    json!([{"name": "budget", "meter": "usd", "window": "month", "max": usd}])
}

fn calls_a_day(max: u64) -> Value {
    json!([{"name": "day", "meter": "calls", "window": "day", "max": max}])
}

/// One route of a gateway's file. `more` are further lines.
fn route(path: &str, kind: &str, upstream: &str, more: &str) -> String {
    format!("[[route]]\npath = '{path}'\nkind = '{kind}'\nupstream = '{upstream}'\n{more}\n")
}
