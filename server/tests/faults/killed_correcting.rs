//! `kill -9` of the real binary in the middle of each kind of correction.

use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};
use sqlx::{AnyConnection, Connection};
use tokio::task::JoinSet;
use weir_control::Clock;
use weir_engine::{Span, Time, Usd};

use crate::support::{Backend, Process, Stores, effort, eventually, usd_in};

const CLIENTS: usize = 20;
/// Enough for several batches of lapses, and of repricing.
const HOLDS: usize = 3000;
const HOLD_SECONDS: i64 = 5;
const EVENTS: usize = 600;
const EVENTS_PER_REQUEST: usize = 10;
const SENDERS: usize = 3;
const CENT: u64 = 10_000_000;
const TRIES: usize = 5;

const LAPSED: &str = "SELECT COUNT(*) FROM estimates";
const REPRICED: &str = "SELECT COUNT(*) FROM estimates WHERE priced_under = 9223372036854775807";

struct Victim {
    weir: Process,
    stores: Stores,
    random: fastrand::Rng,
    /// The kinds of work that were over before any kill came.
    missed: Vec<&'static str>,
}

/// What all clients have together, in cents.
#[derive(Debug, PartialEq)]
struct Totals {
    cents: usize,
    estimated: usize,
    uses: usize,
}

fn client(number: usize) -> String {
    format!("c{}", number % CLIENTS)
}

fn cents_in(json: &Value) -> usize {
    let usd = usd_in(json);
    assert_eq!(usd.0 % CENT, 0, "{json}");
    (usd.0 / CENT) as usize
}

fn month_of(time: Time) -> String {
    time.to_string()[..7].into()
}

fn now() -> Time {
    Clock::default().now()
}

impl Victim {
    async fn start(backend: Backend, seed: u64) -> Self {
        sqlx::any::install_default_drivers();
        let stores = Stores::new(backend).await;
        let random = fastrand::Rng::with_seed(seed);
        let victim = Self { weir: Process::serve(&stores), stores, random, missed: Vec::new() };
        victim.include(1).await;
        victim
    }

    /// Bills every client for what is past so many cents a month.
    async fn include(&self, cents: u64) {
        let bill =
            json!({"name": "bill", "meter": "usd", "window": "month", "max": Usd(cents * CENT), "on_limit": "overage"});
        self.weir.put("/v1/tiers/consumer", json!({"limits": [bill], "reason": "a test"})).await.ok();
    }

    /// Somewhere in the work that comes next.
    async fn kill(&mut self) {
        tokio::time::sleep(Duration::from_millis(self.random.u64(..30))).await;
        self.weir.end("KILL").await;
    }

    /// Kills it each time that its own work has got further, until `count` says that all is done.
    async fn kill_while_it_works(&mut self, work: &'static str, count: &'static str) {
        let mut database = AnyConnection::connect(&self.stores.database_url).await.unwrap();
        let mut done = async || sqlx::query_scalar::<_, i64>(count).fetch_one(&mut database).await.unwrap() as usize;
        let mut kills = Vec::new();
        let mut reached = 0;
        while reached < HOLDS {
            eventually(work, async || (done().await > reached).then_some(())).await;
            self.kill().await;
            reached = done().await;
            kills.push(reached);
            self.weir = Process::serve(&self.stores);
        }
        println!("{work}: killed at {kills:?} of {HOLDS}");
        if kills[0] == HOLDS {
            self.missed.push(work);
        }
    }

    /// Kills it with requests under way, twice, and then sends everything again.
    async fn kill_while_it_takes(&mut self, work: &'static str, event: impl Fn(usize) -> Value) {
        let events: Vec<Value> = (0..EVENTS).map(event).collect();
        let mut unsent: Vec<Value> = events.chunks(EVENTS_PER_REQUEST).map(|events| json!(events)).collect();
        let mut acknowledged = Vec::new();
        let mut cut_off = 0;
        for _ in 0..2 {
            let mut under_way = JoinSet::new();
            let goal = acknowledged.len() + self.random.usize(2..10);
            while acknowledged.len() < goal {
                if under_way.len() < SENDERS {
                    under_way.spawn(self.send(unsent.pop().unwrap()));
                } else {
                    acknowledged.push(under_way.join_next().await.unwrap().unwrap().expect("it answers"));
                }
            }
            // More than it can get through before the kill.
            for _ in 0..10 {
                under_way.spawn(self.send(unsent.pop().unwrap()));
            }
            tokio::time::sleep(Duration::from_millis(self.random.u64(1..5))).await;
            self.weir.end("KILL").await;
            for answer in under_way.join_all().await {
                match answer {
                    Some(events) => acknowledged.push(events),
                    None => cut_off += 1,
                }
            }
            self.weir = Process::serve(&self.stores);
        }
        println!("{work}: {} requests answered, {cut_off} cut off", acknowledged.len());
        if cut_off == 0 {
            self.missed.push(work);
        }
        for events in acknowledged {
            assert_eq!(self.weir.report(events).await["duplicates"], EVENTS_PER_REQUEST, "{work} lost some");
        }
        assert_eq!(self.weir.report(json!(events)).await["rejected"], json!([]));
    }

    /// Gives the events back if they are acknowledged.
    fn send(&self, events: Value) -> impl Future<Output = Option<Value>> + use<> {
        let request = self.weir.request(Method::POST, "/v1/events").json(&events);
        async move {
            let receipt: Value = request.send().await.ok()?.json().await.ok()?;
            assert_eq!(receipt["accepted"], EVENTS_PER_REQUEST, "{receipt}");
            Some(events)
        }
    }

    /// History's, on which counters and the bill must agree. Each client's first cent was included.
    async fn totals(&self, began: Time) -> Totals {
        let total = self.weir.get("/v1/usage").await.ok()["total"].take();
        let cents = cents_in(&total["usd"]);
        let bill = self.weir.get(&format!("/v1/billing?month={}", month_of(began))).await.ok();
        let overage: usize = bill["lines"].as_array().unwrap().iter().map(|line| cents_in(&line["overage"])).sum();
        let mut counted = 0;
        for number in 0..CLIENTS {
            let bill = self.weir.limit(json!({"client": client(number)}), "bill").await;
            assert_eq!(bill["held"], "0");
            counted += cents_in(&bill["used"]);
        }
        // The clock is the system's, and a new month has new counters.
        if month_of(now()) == month_of(began) {
            assert_eq!([counted, overage], [cents, cents - CLIENTS], "the counters and the overage");
        }
        Totals { cents, estimated: cents_in(&total["estimated_usd"]), uses: total["uses"].as_u64().unwrap() as usize }
    }
}

/// A kill races the server's work, and can lose. The books must be right after every try.
async fn kill_in_every_correction(backend: Backend, seed: u64) {
    let mut missed = try_to_kill_in_each(backend, seed).await;
    for _ in 1..TRIES {
        if missed.is_empty() {
            return;
        }
        let missed_now = try_to_kill_in_each(backend, seed).await;
        missed.retain(|work| missed_now.contains(work));
    }
    assert!(missed.is_empty(), "no kill came in the middle of {missed:?}");
}

/// Gives the kinds of work that no kill came in the middle of.
async fn try_to_kill_in_each(backend: Backend, seed: u64) -> Vec<&'static str> {
    let began = now();
    let mut victim = Victim::start(backend, seed).await;
    for first in (0..HOLDS).step_by(1000) {
        let check = |number: usize| {
            // 3 cents at the fallback.
            let hold =
                json!({"id": number.to_string(), "model": "house", "output_tokens": 400, "seconds": HOLD_SECONDS});
            json!({"client": client(number), "hold": hold})
        };
        victim.weir.check((first..first + 1000).map(check).collect()).await;
    }
    victim.kill_while_it_works("lapsing", LAPSED).await;
    assert_eq!(victim.totals(began).await, Totals { cents: 3 * HOLDS, estimated: 3 * HOLDS, uses: HOLDS });

    // Its answer waits for the repricing, so the kill must not wait for its answer.
    let price = json!({"input_cost_per_token": "0.00005", "output_cost_per_token": "0.00005"});
    tokio::spawn(victim.weir.request(Method::PUT, "/v1/prices/house").json(&price).send());
    victim.kill_while_it_works("repricing", REPRICED).await;
    assert_eq!(victim.totals(began).await, Totals { cents: 2 * HOLDS, estimated: 2 * HOLDS, uses: HOLDS });

    let real = |n: usize| json!({"id": format!("real-{n}"), "client": client(n), "hold": n.to_string(), "usd": "0.05"});
    victim.kill_while_it_takes("replacing", real).await;
    let estimated = 2 * (HOLDS - EVENTS);
    let cents = estimated + 5 * EVENTS;
    assert_eq!(victim.totals(began).await, Totals { cents, estimated, uses: HOLDS });

    // A change is in force from its own millisecond, which may be this one.
    let before_the_change = now() - Span::ms(1);
    // From now on nothing is overage, so only the terms of their time bill these.
    victim.include(1_000_000).await;
    let late =
        |n: usize| json!({"id": format!("late-{n}"), "client": client(n), "usd": "0.03", "time": before_the_change});
    victim.kill_while_it_takes("late events", late).await;
    assert_eq!(victim.totals(began).await, Totals { cents: cents + 3 * EVENTS, estimated, uses: HOLDS });

    let refund = |n: usize| json!({"id": format!("refund-{n}"), "client": client(n), "refund": true, "usd": "0.01", "time": before_the_change});
    victim.kill_while_it_takes("refunding", refund).await;
    assert_eq!(victim.totals(began).await, Totals { cents: cents + 2 * EVENTS, estimated, uses: HOLDS });
    victim.missed
}

#[tokio::test]
async fn on_sqlite_nothing_is_lost_or_doubled() {
    for seed in 0..effort() {
        kill_in_every_correction(Backend::Sqlite, seed).await;
    }
}

#[tokio::test]
async fn on_postgres_nothing_is_lost_or_doubled() {
    for seed in 0..effort() {
        kill_in_every_correction(Backend::Postgres, seed).await;
    }
}
