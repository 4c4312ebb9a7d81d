//! The gateway, with keys, limits, holds and durability on, beside LiteLLM's Rust gateway and plain nginx.

mod open_streams;
mod peers;

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;
use weir_testbed::free_port;

use crate::Setup;
use crate::race::{Contender, Load, median, race};
use crate::weir::{PLENTY, Weir, three_limits};
use crate::wrk::Script;
use peers::{LITELLM_KEY, MODEL, Peer, STREAM_EVENTS, STREAMING_MODEL};

const CLIENTS: usize = 50;
const LONE_CALLS: usize = 2000;

struct Gateway {
    weir: Weir,
    port: u16,
    keys: Vec<String>,
}

impl Gateway {
    async fn start(setup: &Setup, upstream: u16) -> Result<Self> {
        let port = free_port();
        let mut file = format!("listen = '127.0.0.1:{port}'\n");
        for (path, kind) in [("/", "anthropic"), ("/stream", "anthropic"), ("/mcp", "mcp"), ("/api", "http")] {
            file += &format!("[[route]]\npath = '{path}'\nkind = '{kind}'\n");
            file += &format!("upstream = 'http://127.0.0.1:{upstream}{path}'\n");
        }
        let folder = TempDir::new()?;
        std::fs::write(folder.path().join("gateway.toml"), file)?;
        let weir = Weir::start_in(setup, folder, &[("WEIR_GATEWAY", "gateway.toml")]).await?;

        let mut tier = three_limits(PLENTY);
        let budget = json!({"name": "budget", "meter": "usd", "window": "month", "max": 1_000_000});
        tier["limits"].as_array_mut().context("no limits")?.push(budget);
        weir.call(Method::PATCH, "/v1/policy", json!({"tiers": {"consumer": tier}, "reason": "a benchmark"})).await?;
        let mut keys = Vec::new();
        for client in 0..CLIENTS {
            weir.call(Method::PUT, &format!("/v1/clients/{client}"), json!({"reason": "a benchmark"})).await?;
            let made = weir.call(Method::POST, &format!("/v1/clients/{client}/keys"), json!({})).await?;
            keys.push(made["key"].as_str().context("no key")?.into());
        }
        Ok(Self { weir, port, keys })
    }
}

/// One kind of request that the gateways are raced on.
struct Workload<'a> {
    title: &'a str,
    path: &'a str,
    body: Value,
    /// Whether nginx runs it too.
    has_nginx: bool,
}

fn prompt(model: &str, bytes: usize) -> Value {
    let line = "A weir is a low dam across a river, over which the \"head\" of water can be measured.\n";
    let messages = json!([{"role": "user", "content": line.repeat(bytes / line.len())}]);
    json!({"model": model, "max_tokens": 1000, "stream": model == STREAMING_MODEL, "messages": messages})
}

fn post(path: &str, key: &str, body: &Value) -> String {
    let body = body.to_string();
    let headers = format!("host: 127.0.0.1\r\ncontent-type: application/json\r\nauthorization: Bearer {key}\r\n");
    format!(
        "POST {path} HTTP/1.1\r\n{headers}anthropic-version: 2023-06-01\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

pub async fn measure(setup: &Setup) -> Result<()> {
    // There are eleven contenders.
    let setup = &Setup { runs: setup.runs.min(3), seconds: setup.seconds.min(2), ..setup.clone() };
    let upstream = Peer::upstream()?;
    let nginx = Peer::nginx(upstream.port)?;
    let litellm = Peer::litellm(setup, upstream.port).await?;
    let gateway = Gateway::start(setup, upstream.port).await?;

    let tool_call =
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "search", "arguments": {}}});
    let streams = format!("Streams of {STREAM_EVENTS} events");
    let workloads = [
        Workload { title: "Prompts of 1 kB", path: "/v1/messages", body: prompt(MODEL, 1000), has_nginx: true },
        Workload { title: "Prompts of 400 kB", path: "/v1/messages", body: prompt(MODEL, 400_000), has_nginx: false },
        Workload {
            title: &streams,
            path: "/stream/v1/messages",
            body: prompt(STREAMING_MODEL, 1000),
            has_nginx: false,
        },
        Workload { title: "MCP tool calls", path: "/mcp", body: tool_call, has_nginx: true },
        Workload { title: "HTTP calls", path: "/api", body: json!({"query": "dam"}), has_nginx: true },
    ];
    for Workload { title, path, body, has_nginx } in workloads {
        let load =
            |peer: &Peer, path| Script::new(peer.port, [post(path, LITELLM_KEY, &body)].into_iter()).map(Load::Http);
        let mut contenders = Vec::new();
        if let Some(litellm) = &litellm
            && path.ends_with("/v1/messages")
        {
            contenders.push(Contender::other("LiteLLM, Rust gateway", load(litellm, "/v1/messages")?));
        }
        if has_nginx {
            contenders.push(Contender::other("nginx, plain proxy", load(&nginx, path)?));
        }
        let script = Script::new(gateway.port, gateway.keys.iter().map(|key| post(path, key, &body)))?;
        contenders.push(Contender::weir("Weir", &gateway.weir, script));
        race(setup, &format!("Gateway: {title}"), &contenders).await?;
        if path == "/stream/v1/messages" {
            let settled = gateway.weir.counted("uses").await?;
            let calls = gateway.weir.counted("calls").await?;
            ensure!(settled * 100 >= calls * 99, "only {settled} of {calls} model calls were settled");
        }
    }

    let direct = lone_call_ms(&gateway, upstream.port).await?;
    println!("\nGateway: a lone call with a 1 kB prompt, which takes {direct:.3} ms directly\n");
    println!("| | Added ms |\n|---|---:|");
    println!("| nginx, plain proxy | {:.3} |", lone_call_ms(&gateway, nginx.port).await? - direct);
    println!("| Weir | {:.3} |", lone_call_ms(&gateway, gateway.port).await? - direct);
    drop(gateway);
    drop(litellm);
    open_streams::measure(setup).await
}

/// The median.
async fn lone_call_ms(gateway: &Gateway, port: u16) -> Result<f64> {
    let request = gateway.weir.http.post(format!("http://127.0.0.1:{port}/v1/messages"));
    let request = request.bearer_auth(&gateway.keys[0]).json(&prompt(MODEL, 1000));
    let mut times = Vec::new();
    for _ in 0..LONE_CALLS {
        let request = request.try_clone().context("its body is in memory")?;
        let began = Instant::now();
        request.send().await?.error_for_status()?.bytes().await?;
        times.push(began.elapsed().as_secs_f64() * 1000.0);
    }
    Ok(median(times))
}
