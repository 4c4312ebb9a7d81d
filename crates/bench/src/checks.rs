//! Checks, through each interface and by each kind of caller.

use std::net::Ipv4Addr;

use anyhow::Result;
use reqwest::Method;
use serde_json::{Value, json};
use weir_engine::Span;

use crate::Setup;
use crate::grpc::Calls;
use crate::limitador::Limitador;
use crate::race::{Contender, Load, race, race_with_baselines};
use crate::weir::{PLENTY, Weir};
use crate::wrk::Script;

const ARRAY: usize = 100;

pub fn client_id(number: usize) -> String {
    format!("client-{number}")
}

pub fn by_client(clients: usize) -> impl Iterator<Item = Value> {
    (0..clients).map(|client| json!({"client": client_id(client)}))
}

/// Addresses in the range that is set aside for benchmarks. They are data; nothing connects to them.
fn address(number: usize) -> Ipv4Addr {
    Ipv4Addr::from_bits(Ipv4Addr::new(198, 18, 0, 0).to_bits() + 4 * number as u32)
}

fn in_arrays(weir: &Weir, clients: usize) -> Result<Contender<'_>> {
    let checks: Vec<Value> = by_client(clients.next_multiple_of(ARRAY)).collect();
    let script = weir.checks(checks.chunks(ARRAY).map(|array| json!(array)))?;
    Ok(Contender { decisions_per_request: ARRAY as u64, ..Contender::weir("Weir, arrays of 100", weir, script) })
}

fn singly_and_in_arrays<'a>(setup: &Setup, weir: &'a Weir, for_arrays: &'a Weir) -> Result<Vec<Contender<'a>>> {
    let singly = Contender::weir("Weir", weir, weir.checks(by_client(setup.clients))?);
    Ok(vec![singly, in_arrays(for_arrays, setup.clients)?])
}

pub async fn beside_limitador(setup: &Setup) -> Result<()> {
    let weir = Weir::start(setup).await?;
    let for_arrays = Weir::start(setup).await?;
    let others = [
        ("Limitador, memory", Limitador::start(setup, Limitador::IN_MEMORY)?),
        ("Limitador, disk", Limitador::start(setup, &["disk", "counters"])?),
    ];
    let mut contenders = Vec::new();
    for (name, limitador) in others.iter().filter_map(|(name, other)| Some((name, other.as_ref()?))) {
        contenders.push(Contender::other(name, Load::Http(limitador.checks(setup.clients)?)));
    }
    contenders.extend(singly_and_in_arrays(setup, &weir, &for_arrays)?);
    let (_floor, requests) = crate::floor::start(setup.clients)?;
    contenders.push(Contender::other("A socket that answers a constant", Load::Http(requests)));

    let earlier = Weir::start_baseline(setup).await?.zip(Weir::start_baseline(setup).await?);
    let baselines = match &earlier {
        Some((weir, for_arrays)) => singly_and_in_arrays(setup, weir, for_arrays)?,
        None => Vec::new(),
    };
    race_with_baselines(setup, &format!("Checks over HTTP, {} clients", setup.clients), &contenders, &baselines).await
}

pub async fn by_kind_of_caller(setup: &Setup) -> Result<()> {
    let clients = 0..setup.clients;
    let weir = Weir::start(setup).await?;
    let lifted = Weir::start(setup).await?;
    let full = Weir::start(setup).await?;

    let mut keys = Vec::new();
    for client in clients.clone() {
        let path = format!("/v1/clients/keyed-{client}");
        weir.call(Method::PUT, &path, json!({})).await?;
        keys.push(weir.call(Method::POST, &format!("{path}/keys"), json!({})).await?["key"].take());
    }
    let ends = weir_control::Clock::default().now() + Span::DAY;
    let lift = |client| json!({"networks": [format!("{}/30", address(client))], "limits": {"minute": 2 * PLENTY}, "ends": ends});
    lifted.call(Method::PATCH, "/v1/policy", json!({"lifts": clients.clone().map(lift).collect::<Value>()})).await?;
    let spent = json!({"contract": "bucket", "limits": [
        {"name": "minute", "meter": "calls", "window": "rolling", "seconds": 3600, "max": 1},
        {"name": "day", "meter": "calls", "window": "day", "max": PLENTY},
        {"name": "month", "meter": "calls", "window": "month", "max": PLENTY}]});
    full.call(Method::PUT, "/v1/tiers/consumer", spent).await?;
    for checks in by_client(setup.clients).collect::<Vec<_>>().chunks(1000) {
        full.call(Method::POST, "/v1/check", json!(checks)).await?;
    }

    let forward_auth = |client| {
        let head = format!("GET /v1/forward-auth?client={} HTTP/1.1\r\nhost: 127.0.0.1", client_id(client));
        format!("{head}\r\nx-weir-token: {}\r\nx-forwarded-for: {}\r\n\r\n", weir.token, address(client))
    };
    let tokens = weir.uplift_tokens(setup.clients).await?;
    let refused = Contender::weir("All refused", &full, full.checks(by_client(setup.clients))?);
    let contenders = [
        Contender::weir("By client id", &weir, weir.checks(by_client(setup.clients))?),
        Contender::weir("By API key", &weir, weir.checks(keys.iter().map(|key| json!({"key": key})))?),
        Contender::weir(
            "By address, each under a lift",
            &lifted,
            lifted.checks(clients.clone().map(|it| json!({"ip": address(it)})))?,
        ),
        Contender::weir("By uplift token", &weir, weir.checks(tokens.iter().map(|key| json!({"key": key})))?),
        Contender::weir("One hot client", &weir, weir.checks(by_client(1))?),
        Contender { counted_by: Some((&full, "refused")), ..refused },
        Contender::weir("Forward-auth", &weir, Script::new(weir.port, clients.map(forward_auth))?),
    ];
    race(setup, &format!("Checks by kind of caller, {} callers", setup.clients), &contenders).await
}

pub async fn with_a_million_clients(setup: &Setup) -> Result<()> {
    const MILLION: usize = 1_000_000;
    let few = Weir::start(setup).await?;
    let mut many = Weir::start(setup).await?;
    for checks in by_client(MILLION).collect::<Vec<_>>().chunks(1000) {
        many.call(Method::POST, "/v1/check", json!(checks)).await?;
    }
    let contenders = [
        Contender::weir("Few clients", &few, few.checks(by_client(setup.clients))?),
        Contender::weir("1,000,000 clients", &many, many.checks(by_client(MILLION))?),
    ];
    // Folding a million clients begins after a minute and is long, so only a longer run has all of one in it.
    let long = Setup { runs: 1, seconds: 20 * setup.seconds, ..setup.clone() };
    race(&long, &format!("Checks by number of clients, one run of {} s", long.seconds), &contenders).await?;

    many.checks(by_client(MILLION))?.run(setup.seconds).await?;
    let started = std::time::Instant::now();
    many.crash_and_restart().await?;
    println!("\nStart-up with 1,000,000 clients, after kill -9 under load: {:.2} s", started.elapsed().as_secs_f64());
    many.counted("calls").await?;
    crate::feed::measure(&many).await
}

pub async fn over_grpc(setup: &Setup) -> Result<()> {
    let weir = Weir::start(setup).await?;
    let limitador = Limitador::start(setup, Limitador::IN_MEMORY)?;
    let mut contenders = Vec::new();
    if let Some(limitador) = &limitador {
        let calls = Calls::new(limitador.grpc_port, &weir.token, setup.clients)?;
        contenders.push(Contender::other("Limitador, memory", Load::Grpc(Box::new(calls))));
    }
    contenders.push(grpc_contender(setup, &weir)?);

    let earlier = Weir::start_baseline(setup).await?;
    let mut baselines = Vec::new();
    if let Some(earlier) = &earlier {
        baselines.push(grpc_contender(setup, earlier)?);
    }
    let title = format!("Checks over Envoy's gRPC, {} clients", setup.clients);
    race_with_baselines(setup, &title, &contenders, &baselines).await
}

fn grpc_contender<'a>(setup: &Setup, weir: &'a Weir) -> Result<Contender<'a>> {
    let calls = Calls::new(weir.port, &weir.token, setup.clients)?;
    Ok(Contender { counted_by: Some((weir, "calls")), ..Contender::other("Weir", Load::Grpc(Box::new(calls))) })
}
