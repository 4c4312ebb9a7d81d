//! How often each kind of work waits for a store.

use std::time::Duration;

use serde_json::{Value, json};

use super::three_nodes;
use crate::support::{Backend, Postgres, Redis, Relay, Stores, Weir, free_port};

/// A connection's first use of a statement prepares it, so the fewest of some tries is the steady figure.
const TRIES: usize = 8;
/// Long enough for requests that are sent together to be under way together.
const ROUND_TRIP: Duration = Duration::from_millis(10);

struct Fleet {
    nodes: [Weir; 3],
    relays: [Relay; 2],
    _redis: Redis,
}

impl Fleet {
    async fn start() -> Self {
        let redis = Redis::start(free_port(), &[]);
        let relays = [Relay::to(Postgres::shared().port).await, Relay::to(redis.port).await];
        let near = Stores::new(Backend::Postgres).await;
        let database_url = relays[0].url_for(&near.database_url);
        let stores = Stores { database_url, redis_url: Some(relays[1].url_for(&redis.url())), ..near };
        let nodes = three_nodes(&stores, |_| {}).await;
        for relay in &relays {
            relay.set_round_trip(ROUND_TRIP);
        }
        Self { nodes, relays, _redis: redis }
    }

    /// The round trips to PostgreSQL and to Redis that `work` takes. Each try has a name, for ids of its own.
    async fn round_trips(&self, before: impl AsyncFn(&str), work: impl AsyncFn(&str)) -> [u64; 2] {
        let so_far = || self.relays.each_ref().map(Relay::round_trips);
        let mut fewest = [u64::MAX; 2];
        for _ in 0..TRIES {
            let name = format!("try-{}", so_far()[0]);
            before(&name).await;
            let start = so_far();
            work(&name).await;
            let end = so_far();
            fewest = [0, 1].map(|store| fewest[store].min(end[store] - start[store]));
        }
        fewest
    }
}

async fn allow(node: &Weir, check: Value) {
    assert_eq!(node.allowed(1, check).await, 1);
}

async fn accept(node: &Weir, event: Value) {
    assert_eq!(node.report(event).await["accepted"], 1);
}

#[tokio::test]
async fn a_check_takes_one_to_each_store_and_more_if_its_state_is_elsewhere() {
    let fleet = Fleet::start().await;
    let [node, other, _] = &fleet.nodes;
    let here = async |client: &str| allow(node, json!({"client": client})).await;
    let elsewhere = async |client: &str| allow(other, json!({"client": client})).await;
    let taken = [
        fleet.round_trips(here, here).await,
        fleet.round_trips(elsewhere, here).await,
        fleet.round_trips(async |_| {}, here).await,
    ];
    assert_eq!(taken, [[1, 1], [1, 2], [2, 2]]);
}

#[tokio::test]
async fn a_hold_under_the_services_budget_takes_one_more_to_each() {
    let fleet = Fleet::start().await;
    let node = &fleet.nodes[0];
    let hold = async |client: &str| allow(node, json!({"client": client, "hold": {"usd": "0.01"}})).await;
    let without = fleet.round_trips(hold, hold).await;
    node.patch("/v1/settings", json!({"daily_budget_usd": 10})).await.ok();
    assert_eq!([without, fleet.round_trips(hold, hold).await], [[1, 1], [2, 2]]);
}

#[tokio::test]
async fn events_take_two_to_the_record_and_more_for_holds_or_other_nodes() {
    let fleet = Fleet::start().await;
    let [node, other, _] = &fleet.nodes;
    let hold = async |name: &str| allow(node, json!({"client": name, "hold": {"id": name, "usd": "0.01"}})).await;
    let plain = async |name: &str| accept(node, json!({"id": name, "client": name, "usd": "0.01"})).await;
    let settling = async |name: &str| accept(node, json!({"id": name, "client": name, "hold": name, "usd": 0})).await;
    let elsewhere =
        async |name: &str| accept(other, json!({"id": name, "source": "other", "client": "acme", "usd": 1})).await;
    let taken = [
        fleet.round_trips(hold, plain).await,
        fleet.round_trips(hold, settling).await,
        fleet.round_trips(elsewhere, plain).await,
    ];
    assert_eq!(taken.map(|[record, _]| record), [2, 3, 3]);
    assert!(taken.iter().all(|[_, redis]| *redis <= 2), "{taken:?}");
}
