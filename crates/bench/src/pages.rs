//! Pages and reports over a long history, and what watching costs the checks.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use reqwest::Method;
use serde_json::json;
use tempfile::TempDir;
use weir_control::{Actor, Clock, Config, Control};
use weir_engine::{Event, Span, Usd};

use crate::Setup;
use crate::checks::{by_client, client_id};
use crate::race::median;
use crate::weir::Weir;

const DAYS: i64 = 90;
const LOADS: usize = 20;
const DASHBOARDS: usize = 50;
const LIVE_STREAM: &str = "/stream?reads=/api/view/live_page&page=/";
const PATHS: [&str; 23] = [
    "/",
    "/clients",
    "/clients?q=client-77",
    "/clients/client-77",
    "/usage",
    "/usage?range=7d",
    "/usage?range=30d",
    "/usage?range=30d&tool=search",
    "/usage?from={start}",
    "/spend",
    "/spend?range=30d",
    "/spend/billing?month={month}",
    "/lifts",
    "/refusals",
    "/tiers/consumer",
    "/audit",
    "/alerts",
    "/v1/usage",
    "/v1/usage?from={start}&step=day&group_by=model",
    "/v1/usage?from={start}&step=day&client=client-77",
    "/v1/usage?from={yesterday}&step=day&group_by=client",
    "/v1/spend",
    "/v1/billing?month={month}",
];

/// A server with 90 days of history, in which a tenth of the clients calls each day.
async fn with_history(setup: &Setup, clients: usize) -> Result<Weir> {
    let folder = TempDir::new()?;
    let now = Clock::default().now();
    let clock = Clock::manual(now - Span::days(DAYS));
    let url = format!("sqlite://{}", folder.path().join("weir.db").display());
    let control = Control::open(Config { clock: clock.clone(), upkeep: false, ..Config::new(url) }).await?;
    let mut everyone = (0..clients).cycle();
    while clock.now() < now {
        let event = |client: usize| {
            Ok(Event {
                id: format!("{}-{client}", clock.now().0),
                client: Some(client_id(client).into()),
                tool: Some(["search", "recall", "fetch", "summarise"][fastrand::usize(..4)].into()),
                model: Some(["large", "small"][fastrand::usize(..2)].into()),
                calls: Some(fastrand::u64(1..20)),
                usd: Some(Usd(fastrand::u64(..100_000_000)).into()),
                ..Event::default()
            })
        };
        control.metering.report(&Actor::system(), everyone.by_ref().take(clients / 40).map(event).collect()).await?;
        control.meter().fold().await?;
        clock.advance(Span::hours(6));
    }
    control.reports.prune_history().await?;
    control.close().await;
    Weir::start_in(setup, folder, &[]).await
}

async fn open(weir: &Weir, cookie: &str, path: &str) -> Result<reqwest::Response> {
    let response =
        weir.http.get(weir.url(path)).header("cookie", cookie).header("accept-encoding", "identity").send().await?;
    ensure!(response.status() == 200 && !response.url().path().contains("sign-in"), "{path}: {}", response.status());
    Ok(response)
}

pub async fn measure(setup: &Setup) -> Result<()> {
    let sizes = [setup.clients, 10 * setup.clients];
    let mut servers = Vec::new();
    for clients in sizes {
        let weir = with_history(setup, clients).await?;
        servers.push((weir.sign_in().await?, weir));
    }
    let now = Clock::default().now();
    let day = |days_ago: i64| (now - Span::days(days_ago)).to_utc().date_naive().to_string();
    let fill = |path: &str| {
        path.replace("{start}", &day(DAYS)).replace("{yesterday}", &day(1)).replace("{month}", &day(31)[..7])
    };
    let paths = PATHS.map(fill);
    let mut columns = Vec::new();
    for (cookie, weir) in &servers {
        columns.push(time_each(weir, cookie, &paths).await?);
    }
    let (cookie, weir) = &servers[1];
    // A quarter is left out, to stay within the API's points.
    for checks in by_client(sizes[1] * 3 / 4).collect::<Vec<_>>().chunks(1000) {
        weir.call(Method::POST, "/v1/check", json!(checks)).await?;
    }
    weir.counted("calls").await?;
    columns.push(time_each(weir, cookie, &paths).await?);
    println!("\nPages and reports over {DAYS} days, p95 of {LOADS} loads in ms\n");
    println!("| | {} clients | {} clients | Once most have called today |\n|---|---:|---:|---:|", sizes[0], sizes[1]);
    for (index, path) in PATHS.iter().enumerate() {
        println!("| `{path}` | {:.0} | {:.0} | {:.0} |", columns[0][index], columns[1][index], columns[2][index]);
    }

    println!();
    for coding in ["br", "gzip"] {
        println!("Scripts and WASM as sent with {coding}: {} kB", asset_bytes(weir, cookie, coding).await? / 1000);
    }
    println!(
        "From a call to the frame that shows it, slowest of ten: {} ms",
        slowest_frame(weir, cookie).await?.as_millis()
    );
    beside_checks(setup, weir, cookie, &format!("/v1/billing?format=csv&month={}", &day(31)[..7])).await
}

/// The p95 of each path, in ms.
async fn time_each(weir: &Weir, cookie: &str, paths: &[String]) -> Result<Vec<f64>> {
    let mut p95s = Vec::new();
    for path in paths {
        let mut times = Vec::new();
        for _ in 0..LOADS {
            let asked = Instant::now();
            open(weir, cookie, path).await?.bytes().await?;
            times.push(asked.elapsed());
        }
        times.sort();
        p95s.push(times[LOADS * 95 / 100 - 1].as_secs_f64() * 1e3);
    }
    Ok(p95s)
}

async fn asset_bytes(weir: &Weir, cookie: &str, coding: &str) -> Result<usize> {
    let page = open(weir, cookie, "/").await?.text().await?;
    let folder =
        page.split_once("assets/").and_then(|(_, rest)| rest.split_once('/')).context("the page has no assets")?.0;
    let mut bytes = 0;
    for name in ["weir.js", "weir_bg.wasm"] {
        let request = weir.http.get(weir.url(&format!("/assets/{folder}/{name}"))).header("accept-encoding", coding);
        bytes += request.send().await?.error_for_status()?.bytes().await?.len();
    }
    Ok(bytes)
}

async fn slowest_frame(weir: &Weir, cookie: &str) -> Result<Duration> {
    let mut stream = open(weir, cookie, LIVE_STREAM).await?;
    let mut slowest = Duration::ZERO;
    for number in 0..10 {
        let client = format!("newcomer-{number}");
        let asked = Instant::now();
        weir.call(Method::POST, "/v1/check", json!({"client": client, "units": 1_000_000})).await?;
        let mut heard = String::new();
        while !heard.contains(&client) {
            ensure!(asked.elapsed().as_secs() < 10, "{client} never showed");
            heard += &String::from_utf8_lossy(&stream.chunk().await?.context("the stream ended")?);
        }
        slowest = slowest.max(asked.elapsed());
    }
    Ok(slowest)
}

/// What runs beside the checks.
#[derive(Clone, Copy)]
enum Beside {
    Nothing,
    Dashboards,
    Export,
}

async fn beside_checks(setup: &Setup, weir: &Weir, cookie: &str, export: &str) -> Result<()> {
    let script = weir.checks(by_client(setup.clients))?;
    let watch = async |_| {
        let mut stream = open(weir, cookie, LIVE_STREAM).await?;
        while stream.chunk().await?.is_some() {}
        anyhow::bail!("a stream ended")
    };
    let meanwhile = async |beside: Beside| match beside {
        Beside::Nothing => std::future::pending().await,
        Beside::Dashboards => try_join_all((0..DASHBOARDS).map(watch)).await.map(|_: Vec<()>| ()),
        Beside::Export => open(weir, cookie, export).await?.bytes().await.map(drop).map_err(Into::into),
    };
    let mut rates = [const { Vec::new() }; 3];
    for beside in [Beside::Nothing, Beside::Dashboards, Beside::Export].repeat(setup.runs) {
        let other = async { meanwhile(beside).await.err() };
        let run = tokio::select! {
            run = script.run(setup.seconds) => run?,
            Some(failure) = other => return Err(failure),
        };
        rates[beside as usize].push(run.answered as f64 / run.seconds);
        weir.counted("calls").await?;
    }
    let rates = rates.map(median);
    println!("\n| Checks beside | Checks/s | Ratio |\n|---|---:|---:|");
    for (name, rate) in ["nothing", "50 open dashboards", "an export of a month's bill"].into_iter().zip(rates) {
        println!("| {name} | {rate:.0} | {:.2} |", rate / rates[0]);
    }
    Ok(())
}
