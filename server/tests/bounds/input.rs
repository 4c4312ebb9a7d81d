//! Each stated limit on input, tried on the real binary under a cap on its memory.

use std::io::Write;
use std::process::Command;
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use reqwest::Method;
use serde_json::{Value, json};
use weir_control::Actor;
use weir_engine::{Check, Span};

use crate::support::{Api, Backend, Process, Reply, Stores, Weir, pick};

const MEMORY_KIB: usize = 512 << 10;
pub const MIB: usize = 1 << 20;
/// Only there to turn a hang into a failure.
const DEADLINE: Duration = Duration::from_secs(60);

/// `weir serve`, unable to allocate more than [`MEMORY_KIB`].
pub fn capped(stores: &Stores, arguments: &[&str]) -> Process {
    let weir = Process::command(stores);
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", &format!("ulimit -d {MEMORY_KIB} && exec \"$@\""), "sh"]);
    shell.arg(weir.get_program()).args(weir.get_args()).args(arguments).env_clear();
    // Each thread's stack counts against the cap, so their number must not depend on the machine.
    shell.env("TOKIO_WORKER_THREADS", "2").envs(weir.get_envs().filter_map(|(name, value)| Some((name, value?))));
    Process::spawn(&mut shell)
}

pub async fn send(api: &Api, route: &str, body: impl Into<reqwest::Body>) -> Reply {
    let (method, path) = route.split_once(' ').unwrap();
    Reply::to(api.request(Method::from_bytes(method.as_bytes()).unwrap(), path).timeout(DEADLINE).body(body)).await
}

/// Gzip members may follow one another, so a huge body is made from one small piece.
pub fn gzipped(start: &str, piece: &str, times: usize, end: &str) -> Vec<u8> {
    let member = |text: &str| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    [member(start), member(piece).repeat(times), member(end)].concat()
}

#[track_caller]
pub fn says(reply: Reply, status: u16, field: &str, limit: &str) {
    let problem = reply.refused(status, field);
    assert!(problem["detail"].as_str().unwrap().contains(limit), "{problem}");
}

#[tokio::test]
async fn bodies_are_bounded_as_sent_inflated_and_parsed() {
    let stores = Stores::new(Backend::Sqlite).await;
    let weir = capped(&stores, &[]);
    let zipped = weir.with_header("content-encoding", "gzip");
    let bomb = gzipped("", &" ".repeat(MIB), 600, "");
    for (route, limit) in [
        ("POST /v1/check", "1 MiB"),
        ("POST /v1/lifts", "1 MiB"),
        ("POST /v1/search", "1 MiB"),
        ("POST /v1/events", "8 MiB"),
        ("POST /v1/quotes", "8 MiB"),
        ("PUT /v1/catalogue", "16 MiB"),
        ("PATCH /v1/policy", "64 MiB"),
        ("POST /v1/import", "64 MiB"),
        ("POST /v1/prices", "64 MiB"),
    ] {
        says(send(&zipped, route, bomb.clone()).await, 413, "body", limit);
    }
    for path in ["session", "setup", "join", "ask", "uplift/exchange"] {
        says(
            send(&weir.with_token(""), &format!("POST /v1/{path}"), " ".repeat(32 * 1024 + 1)).await,
            413,
            "body",
            "32 KiB",
        );
    }
    let padded = |size: usize| format!("{{\"client\":\"a\"}}{}", " ".repeat(size - 14));
    send(&weir, "POST /v1/check", padded(MIB)).await.ok();
    says(send(&zipped, "POST /v1/check", gzipped(&padded(MIB + 1), "", 0, "")).await, 413, "body", "1 MiB");

    // Each of these is within the limit on bytes, and would take gigabytes once parsed.
    for item in ["{\"a\":0},", "[0],", "0,"] {
        let list = gzipped("{\"lifts\":[", &item.repeat(MIB / item.len()), 60, "0]}");
        says(send(&zipped, "PATCH /v1/policy", list).await, 413, "body", "262144 objects");
    }
    says(
        send(&zipped, "POST /v1/events", gzipped("[", &"0,".repeat(MIB / 2), 7, "0]")).await,
        413,
        "body",
        "10000 events",
    );
    says(send(&weir, "POST /v1/check", format!("[{}{{}}]", "{},".repeat(300_000))).await, 413, "body", "1000 checks");
    says(send(&weir, "POST /v1/lifts", "[".repeat(100_000)).await, 400, "body", "recursion limit");

    // Had the bodies been read first, these would be a 413 and a 400.
    let billing = weir.as_role("billing").await;
    for route in ["PATCH /v1/policy", "POST /v1/lifts", "POST /v1/tokens", "POST /v1/search", "POST /v1/status"] {
        let bomb = gzipped("", &" ".repeat(MIB), 65, "");
        assert_eq!(send(&billing.with_header("content-encoding", "gzip"), route, bomb).await.status, 403, "{route}");
        assert_eq!(send(&billing, route, "x".repeat(MIB)).await.status, 403, "{route}");
    }
    if cfg!(feature = "dashboard") {
        let (viewer, _) = crate::access::operator(&weir, "viewer", "viewer").await;
        let page = "POST /api/view/preview_tier";
        says(send(&viewer.with_header("content-encoding", "gzip"), page, bomb).await, 413, "body", "1 MiB");
        says(send(&viewer, page, format!("{{\"a\":[{}0]}}", "{},".repeat(5000))).await, 413, "body", "4096 objects");
    }
    assert_eq!(weir.check(json!({"client": "a"})).await["allowed"], true);
}

#[tokio::test]
async fn objects_values_and_rows_are_counted_to_the_last() {
    let weir = Weir::start().await;
    for (path, field, item, most, bound) in [
        ("/v1/session", "name", json!([]), 128, "128 objects"),
        ("/v1/session", "name", json!(0), 2048, "2048 values"),
        ("/v1/lifts", "note", json!([]), 4096, "4096 objects"),
        ("/v1/lifts", "note", json!(0), 65_536, "65536 values"),
    ] {
        // The body and its list count too.
        let holding = |count: usize| json!({ field: vec![item.clone(); count - 2] });
        says(weir.post(path, holding(most)).await, 400, field, "must be a string");
        says(weir.post(path, holding(most + 1)).await, 413, "body", bound);
    }
    let rows = format!(r#"{{"rows":[{}{{"client":"a"}}]}}"#, r#"{"client":"a"},"#.repeat(250_000));
    says(send(&weir, "POST /v1/import", rows).await, 413, "rows", "250000 rows");
}

#[tokio::test]
async fn an_imported_key_has_16_to_1024_bytes() {
    let weir = Weir::start().await;
    weir.put("/v1/clients/acme", json!({})).await.ok();
    let key = |bytes: usize| json!({"key": "k".repeat(bytes)});
    for bytes in [15, 1025] {
        says(weir.post("/v1/clients/acme/keys", key(bytes)).await, 400, "key", "16 to 1,024");
    }
    for bytes in [16, 1024] {
        weir.post("/v1/clients/acme/keys", key(bytes)).await.ok();
        assert_eq!(weir.check(key(bytes)).await["client"], "acme");
    }
}

#[tokio::test]
async fn ids_lists_and_amounts_are_bounded() {
    let stores = Stores::new(Backend::Sqlite).await;
    let weir = capped(&stores, &[]);
    let text = |bytes: usize| "x".repeat(bytes);
    let names = |count: usize| (0..count).map(|number| format!("n{number}")).collect::<Vec<_>>();
    let each =
        |count: usize, value: Value| Value::from_iter(names(count).into_iter().map(|name| (name, value.clone())));
    let limit = json!({"name": "a", "meter": "calls", "window": "day", "max": 1});
    let with = |mut base: Value, field: &str, value: Value| {
        base[field] = value;
        base
    };
    let check = |field, value| ("POST /v1/check", with(json!({"client": "a"}), field, value));
    let tier = |field, value| ("PUT /v1/tiers/t", json!({"limits": [with(limit.clone(), field, value)]}));
    let block = json!({"tool": "t", "ends": "2999-01-01"});
    let lift = json!({"client": "a", "limits": {"day": 2000}, "starts": "2999-01-01", "ends": "2999-01-02"});
    let lifts: Vec<Value> = names(10_001).into_iter().map(|name| with(lift.clone(), "client", name.into())).collect();
    let blocks: Vec<Value> = names(10_001).into_iter().map(|name| with(block.clone(), "tool", name.into())).collect();
    let policy = |part: &str, value: Value| ("PATCH /v1/policy", json!({ part: value }));
    let too_dear = "1000000001";
    let dollars = "1,000,000,000 dollars";
    let dear_limit = json!({"name": "a", "meter": "usd", "window": "day", "max": too_dear});
    let crowded_lift = with(with(lift.clone(), "client", Value::Null), "networks", vec!["192.0.2.1"; 1001].into());
    let long_tier = format!("PUT /v1/tiers/{}", text(65));

    let before = weir.get("/v1/policy").await.ok();
    for ((route, body), status, field, limit) in [
        (check("client", text(257).into()), 400, "client", "256 bytes"),
        (check("tool", text(257).into()), 400, "tool", "256 bytes"),
        (check("units", json!(1_000_000_000_001u64)), 400, "units", "1,000,000,000,000"),
        (check("queries", names(10_001).into()), 400, "queries", "10000"),
        (check("hold", json!({"id": text(257), "usd": 1})), 400, "hold.id", "256 bytes"),
        (check("hold", json!({"usd": "1000000001"})), 400, "hold.usd", "1,000,000,000 dollars"),
        (check("hold", json!({"usd": 1, "seconds": 86_401})), 400, "hold.seconds", "86400"),
        (check("user", text(257).into()), 400, "user", "256 bytes"),
        (check("hold", json!({"tokens": 1_000_000_000_001u64})), 400, "hold.tokens", "1,000,000,000,000"),
        (check("hold", json!({"usd": "0".repeat(400) + "7"})), 400, "hold.usd", "400 bytes"),
        (("POST /v1/tokens", json!({"name": text(257), "role": "backend"})), 400, "name", "256 bytes"),
        (("POST /v1/operators", json!({"name": text(257), "role": "viewer"})), 400, "name", "256 bytes"),
        (("POST /v1/lifts", with(lift.clone(), "note", text(2001).into())), 400, "note", "2000 bytes"),
        (("POST /v1/lifts", with(lift.clone(), "budget_usd", too_dear.into())), 400, "budget_usd", dollars),
        (("POST /v1/lifts", crowded_lift), 400, "networks", "1000 networks"),
        (("PATCH /v1/settings", json!({"daily_budget_usd": too_dear})), 400, "daily_budget_usd", dollars),
        (("PUT /v1/tiers/t", json!({"limits": [dear_limit]})), 400, "limits[0].max", dollars),
        ((long_tier.as_str(), json!({"limits": []})), 400, "name", "64"),
        (("POST /v1/check", vec![json!({"client": "a"}); 1001].into()), 413, "body", "1000 checks"),
        (("POST /v1/events", vec![json!({}); 10_001].into()), 413, "body", "10000 events"),
        (("PUT /v1/clients/a", json!({"name": text(2001)})), 400, "name", "2000 bytes"),
        (("PUT /v1/clients/a", json!({"reason": text(2001)})), 400, "reason", "2000 bytes"),
        (("PUT /v1/tiers/t", json!({"limits": vec![&limit; 33]})), 400, "limits", "32 limits"),
        (tier("name", text(65).into()), 400, "limits[0].name", "64"),
        (tier("tools", names(1001).into()), 400, "limits[0].tools", "1000 tools"),
        (tier("max", json!(1_000_000_000_001u64)), 400, "limits[0].max", "1,000,000,000,000"),
        (("POST /v1/lifts", with(lift.clone(), "ends", "2999-04-02".into())), 400, "ends", "90 days"),
        (("POST /v1/blocks", with(block.clone(), "networks", vec!["192.0.2.1"; 1001].into())), 400, "networks", "1000"),
        (("POST /v1/lifts/preview", json!({"headcount": 1_000_001})), 400, "headcount", "1,000,000"),
        (("PUT /v1/prices/m", json!({"input_cost_per_token": 1001})), 400, "input_cost_per_token", "1,000 dollars"),
        (("POST /v1/search", json!({"q": text(2001)})), 400, "q", "2000 bytes"),
        (("POST /v1/session", json!({"name": text(257), "password": ""})), 400, "name", "256 bytes"),
        (("GET /v1/clients?limit=1001", Value::Null), 400, "limit", "1000"),
        (policy("tiers", each(1000, json!({"limits": []}))), 413, "body", "1000 tiers"),
        (policy("prices", each(100_001, json!({"input_cost_per_token": 1}))), 413, "body", "100000 prices"),
        (policy("lifts", lifts.into()), 413, "body", "10000 lifts"),
        (policy("blocks", blocks.into()), 413, "body", "10000 blocks"),
    ] {
        says(send(&weir, route, body.to_string()).await, status, field, limit);
    }
    for (field, value, limit) in [
        ("id", text(257).into(), "256 bytes"),
        ("source", text(257).into(), "256 bytes"),
        ("model", text(257).into(), "256 bytes"),
        ("calls", json!(1_000_000_000_001u64), "1,000,000,000,000"),
        ("input_tokens", json!(1_000_000_000_001u64), "1,000,000,000,000"),
        ("usd", json!(1_000_001), "1,000,000 dollars"),
    ] {
        let receipt = weir.report(with(json!({"id": "1", "client": "a", "calls": 1}), field, value)).await;
        let error = receipt["rejected"][0]["error"].as_str().unwrap();
        assert!(error.starts_with(field) && error.contains(limit), "{error}");
    }
    assert_eq!(weir.get("/v1/policy").await.ok(), before);
}

#[tokio::test]
async fn clients_holds_tools_and_models_are_bounded() {
    let stores = Stores::new(Backend::Sqlite).await;
    let weir = capped(&stores, &["--max-clients", "2"]);
    weir.limit_client("open", json!([])).await;
    assert_eq!(weir.check(json!({"client": "second"})).await["allowed"], true);
    let refused = weir.check(json!({"client": "third"})).await;
    assert_eq!([&refused["reason"], &refused["limit"]], ["blocked", "max-clients"]);
    let receipt = weir.report(json!({"id": "1", "client": "third", "calls": 1})).await;
    assert!(receipt["rejected"][0]["error"].as_str().unwrap().contains("WEIR_MAX_CLIENTS"));
    says(weir.put("/v1/clients/third", json!({})).await, 413, "body", "at most 2 clients");
    weir.put("/v1/clients/second", json!({"name": "An edit still fits"})).await.ok();

    let holding = json!({"client": "open", "hold": {"usd": 1}});
    for _ in 0..10 {
        assert_eq!(weir.allowed(1000, holding.clone()).await, 1000);
    }
    assert_eq!(weir.check(holding).await["reason"], "held");

    let event = |n| json!({"id": format!("e{n}"), "client": "second", "tool": format!("t{n}"), "model": format!("m{n}"), "usd": 1});
    assert_eq!(weir.report((0..2500).map(event).collect()).await["accepted"], 2500);
    for by in ["tool", "model"] {
        let usage = weir.get(&format!("/v1/usage?client=second&step=day&group_by={by}")).await.ok();
        let others = usage["points"].as_array().unwrap().iter().find(|point| point[by] == "(other)").unwrap();
        assert_eq!([&usage["total"]["usd"], &others["usd"]], ["2500", "500"]);
    }
}

#[tokio::test]
async fn a_flood_of_networks_is_bounded_then_released_and_frees_no_throttled_caller() {
    let weir = Weir::with(Stores::new(Backend::Sqlite).await, |config| config.max_addresses = 10_000).await;
    let throttled = json!({"ip": "203.0.113.7"});
    weir.report(json!({"id": "debt", "ip": "203.0.113.7", "calls": 6000})).await;
    for thousand in 0..200u128 {
        let network =
            |number: u128| std::net::IpAddr::V6((0x2001_0db8 << 96 | (thousand * 1000 + number) << 76).into());
        let checks = (0..1000).map(|number| Check { ip: Some(network(number).into()), ..Check::default() });
        weir.control.metering.check_all(&Actor::system(), &checks.collect::<Vec<_>>()).await.unwrap();
    }
    assert!((10_000..=12_501).contains(&weir.control.meter().readings().callers()));
    assert_eq!(weir.check(throttled.clone()).await["reason"], "rate_limited");

    weir.clock.advance(Span::minutes(2));
    weir.control.meter().sweep().await;
    assert_eq!(weir.control.meter().readings().callers(), 1);
    assert_eq!(weir.check(throttled).await["reason"], "rate_limited");
}

#[tokio::test]
async fn a_restart_reloads_no_idle_address_and_frees_no_throttled_one() {
    for backend in [Backend::Sqlite, Backend::Fleet] {
        let weir = Weir::with(Stores::new(backend).await, |config| config.max_addresses = 1000).await;
        let throttled = json!({"ip": "203.0.113.7"});
        weir.report(json!({"id": "debt", "ip": "203.0.113.7", "calls": 6000})).await;
        let crowd = |site: u32| (0..500).map(move |net| json!({"ip": format!("2001:db8:{site}:{net}::1")}));
        // One crowd is folded into the stored counters, and the other is still in the journal.
        weir.check(crowd(1).collect()).await;
        weir.control.meter().fold().await.unwrap();
        weir.check(crowd(2).collect()).await;
        weir.control.meter().follow().await.unwrap();
        assert!(weir.control.meter().readings().callers() >= 1000);

        weir.clock.advance(Span::minutes(2));
        let weir = weir.restart().await;
        assert_eq!(weir.control.meter().readings().callers(), 1);
        assert_eq!(weir.check(throttled).await["reason"], "rate_limited");
        // Were there no room, they would share their network's 10 calls.
        let visitors = weir.check((1..=30).map(|host| json!({"ip": format!("198.51.100.{host}")})).collect()).await;
        assert_eq!(pick(&visitors, &["allowed"]), json!(vec![[true]; 30]));
    }
}
