//! Several nodes on real PostgreSQL, and Redis or Valkey, behaving as one through every fault.

/// Declares each `async fn name(flavour: Flavour)` as a test on Redis and on Valkey.
macro_rules! on_both_flavours {
    ($($test:ident),* $(,)?) => {
        on_both_flavours!(@ redis Redis $($test)*);
        on_both_flavours!(@ valkey Valkey $($test)*);
    };
    (@ $module:ident $flavour:ident $($test:ident)*) => {
        mod $module {
            $(#[tokio::test]
            async fn $test() {
                super::$test($crate::support::Flavour::$flavour).await;
            })*
        }
    };
}

mod budgets;
mod corrections;
mod degraded;
mod distance;
mod exact;
mod failovers;
mod frozen;
mod poolers;
mod postgres_faults;
mod redis_faults;
mod redis_kinds;
mod restores;
mod round_trips;
mod shards;
mod slow_journal;
mod users;

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use weir_control::{Clock, Config};

use crate::support::{Api, Backend, Flavour, Process, Redis, START, Stores, Weir, eventually, free_port};

/// Short enough to wait out in a test, and long enough for a busy test machine.
const OUTAGE_TIMEOUT: Duration = Duration::from_secs(2);

/// Three nodes that share a clock.
async fn three_nodes(stores: &Stores, configure: impl Fn(&mut Config)) -> [Weir; 3] {
    let clock = Clock::manual(START.parse().unwrap());
    let node = || {
        Weir::with(stores.clone(), |config| {
            config.clock = clock.clone();
            configure(config);
        })
    };
    // Started at once, so that they race to migrate the empty database.
    let (a, b, c) = tokio::join!(node(), node(), node());
    [a, b, c]
}

async fn on_redis(url: String) -> Stores {
    Stores { redis_url: Some(url), ..Stores::new(Backend::Postgres).await }
}

/// The primaries come first. `node_timeout_ms` is how long members wait before they give one up.
async fn cluster_of(flavour: Flavour, primaries: usize, replicas_each: usize, node_timeout_ms: &str) -> Vec<Redis> {
    let member = |_| {
        let bus = free_port().to_string();
        let cluster = ["--cluster-enabled", "yes", "--cluster-port", &bus, "--cluster-node-timeout", node_timeout_ms];
        Redis::start_as(flavour, free_port(), &[&cluster[..], &["--repl-diskless-sync-delay", "0"]].concat())
    };
    let members: Vec<Redis> = (0..primaries * (1 + replicas_each)).map(member).collect();
    let addresses: Vec<String> = members.iter().map(|member| format!("127.0.0.1:{}", member.port)).collect();
    let replicas = replicas_each.to_string();
    let mut create = vec!["--cluster", "create"];
    create.extend(addresses.iter().map(String::as_str));
    create.extend(["--cluster-replicas", &replicas, "--cluster-yes"]);
    members[0].run(&create);
    for member in &members {
        let is_ready = || {
            member.run(&["CLUSTER", "INFO"]).contains("cluster_state:ok")
                && !member.run(&["INFO", "replication"]).contains("master_link_status:down")
        };
        eventually("the cluster has formed", async || is_ready().then_some(())).await;
    }
    members
}

/// What the binary says when it will not start on these stores.
fn refusal_to_start(stores: &Stores) -> String {
    let output = Process::command(stores).output().unwrap();
    assert!(!output.status.success());
    String::from_utf8_lossy(&output.stderr).into()
}

fn expecting_outages(config: &mut Config) {
    config.store_timeout = Some(OUTAGE_TIMEOUT);
}

/// Gives `acme` 100 calls and $10 a day, on every node.
async fn limit_acme(nodes: &[Weir]) {
    let calls = json!({"name": "day", "meter": "calls", "window": "day", "max": 100});
    nodes[0].limit_client("acme", json!([calls, {"name": "budget", "meter": "usd", "window": "day", "max": 10}])).await;
    for node in nodes {
        node.control.meter().policy_cache().sync().await.unwrap();
    }
}

fn acme() -> Value {
    json!({"client": "acme"})
}

/// Sends `each` single checks to every node, eight at a time on each, and counts those allowed.
async fn allowed_across<N: std::ops::Deref<Target = Api>>(nodes: &[N], each: usize, check: &Value) -> usize {
    let caller = async |node: &N| {
        let mut allowed = 0;
        for _ in 0..each / 8 {
            allowed += usize::from(node.check(check.clone()).await["allowed"] == true);
        }
        allowed
    };
    join_all(nodes.iter().cycle().take(8 * nodes.len()).map(caller)).await.into_iter().sum()
}

/// Waits until each node decides a quota again, with no help.
async fn recovered(nodes: &[Weir]) {
    for node in nodes {
        let is_whole = async || {
            let probe = node.post("/v1/check", json!({"client": "probe", "units": 0})).await;
            (probe.status == 200 && probe.json["degraded"].is_null() && node.get("/readyz").await.status == 200)
                .then_some(())
        };
        eventually("the node has recovered", is_whole).await;
    }
}

/// While a store is out, a rate limit is still decided and a quota is not.
async fn assert_degraded(node: &Weir) {
    assert_eq!(node.post("/v1/check", acme()).await.status, 503);
    let decision = node.check(json!({"ip": "203.0.113.7"})).await;
    assert_eq!((&decision["allowed"], &decision["degraded"]), (&json!(true), &json!(true)), "{decision}");
    assert_eq!(node.allowed(20, json!({"ip": "203.0.113.7"})).await, 9);
    assert_eq!(node.get("/readyz").await.status, 503);
    assert_eq!(node.get("/healthz").await.status, 200);
}
