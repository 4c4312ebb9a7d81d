//! Backends that keep count of what Weir acknowledged, to hold it to that afterwards.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::support::{Api, eventually};

const BACKENDS: usize = 8;
/// No backend sends more than this, whatever becomes of the test.
const MAX_TURNS: usize = 20_000;
const PATIENCE: Duration = Duration::from_secs(45);

/// One backend's own account. Each has a client to itself, and one request in flight at most.
#[derive(Clone, Default)]
pub struct Account {
    client: String,
    pub allowed: u64,
    /// Checks that got no answer, which may or may not have been charged.
    pub unanswered: u64,
    /// Events are numbered from 0. Those below `settled` were verified in an earlier round.
    settled: u64,
    pub accepted: u64,
    sent: u64,
}

pub struct Load {
    backends: JoinSet<Account>,
    folder: tokio_util::task::AbortOnDropHandle<()>,
    acknowledged: Arc<AtomicU64>,
    stop: Arc<AtomicBool>,
}

/// Gives each backend a client whose limits count everything and refuse nothing.
pub async fn open_accounts(weir: &Api) -> Vec<Account> {
    // Rolling, so that a test that runs over midnight sees no reset. The quota makes every call need the store.
    let rolling =
        |meter| json!({"name": meter, "meter": meter, "window": "rolling", "seconds": 86_400, "max": 1_000_000_000});
    let quota = json!({"name": "month", "meter": "calls", "window": "month", "max": 1_000_000_000});
    let clients: Vec<String> = (0..BACKENDS).map(|number| format!("backend-{number}")).collect();
    let in_tier: Value = clients.iter().map(|client| (client, json!({"tier": "load"}))).collect();
    let tiers = json!({"load": {"limits": [rolling("calls"), rolling("tokens"), quota]}});
    weir.patch("/v1/policy", json!({"tiers": tiers, "clients": in_tier})).await.ok();
    clients.into_iter().map(|client| Account { client, ..Account::default() }).collect()
}

impl Load {
    /// Each backend goes on until it is stopped or its first request fails.
    pub fn start(weir: &Api, accounts: Vec<Account>) -> Self {
        let (acknowledged, stop) = (Arc::new(AtomicU64::new(0)), Arc::new(AtomicBool::new(false)));
        let backends = accounts.into_iter().map(|mut account| {
            let (weir, acknowledged, stop) = (weir.clone(), acknowledged.clone(), stop.clone());
            async move {
                for _ in 0..MAX_TURNS {
                    if stop.load(Relaxed) || account.take_turn(&weir).await.is_none() {
                        break;
                    }
                    acknowledged.fetch_add(1, Relaxed);
                }
                account
            }
        });
        let backends = backends.collect();
        // Reading usage folds the journal, so that faults also fall in the middle of folds.
        let weir = weir.clone();
        let folder = tokio::spawn(async move {
            for _ in 0..MAX_TURNS {
                if weir.request(Method::GET, "/v1/usage").send().await.is_err() {
                    break;
                }
            }
        });
        Self { backends, folder: tokio_util::task::AbortOnDropHandle::new(folder), acknowledged, stop }
    }

    /// Waits for so many more turns of a check and an event, and returns how many there have been.
    pub async fn run_for(&self, turns: u64) -> u64 {
        let goal = self.acknowledged.load(Relaxed) + turns;
        eventually("the load is taken", async || Some(self.acknowledged.load(Relaxed)).filter(|done| *done >= goal))
            .await
    }

    pub async fn stop(self) -> Vec<Account> {
        self.stop.store(true, Relaxed);
        self.until_it_fails().await
    }

    pub async fn until_it_fails(self) -> Vec<Account> {
        let accounts = self.backends.join_all().await;
        drop(self.folder);
        accounts
    }
}

impl Account {
    async fn take_turn(&mut self, weir: &Api) -> Option<()> {
        let post = async |path, body: Value| {
            let response = weir.request(Method::POST, path).json(&body).timeout(PATIENCE).send().await.ok()?;
            Some((response.status().as_u16(), response.json::<Value>().await.ok()?))
        };
        match post("/v1/check", json!({"client": self.client})).await {
            Some((200, decision)) if decision["allowed"] == true => self.allowed += 1,
            Some((503, _)) => return None,
            Some(other) => panic!("a check got {other:?}"),
            None => {
                self.unanswered += 1;
                return None;
            }
        }
        self.sent += 1;
        let (_, receipt) = post("/v1/events", self.event(self.accepted)).await.filter(|(status, _)| *status != 503)?;
        assert_eq!(receipt["accepted"], 1, "{receipt}");
        self.accepted += 1;
        Some(())
    }

    fn event(&self, number: u64) -> Value {
        json!({"id": number.to_string(), "source": self.client, "client": self.client, "input_tokens": 1, "usd": 0})
    }

    /// The calls and events that Weir has, on which its counters and its history must agree.
    pub async fn recorded(&self, weir: &Api) -> [u64; 2] {
        let status = weir.post("/v1/status", json!({"client": self.client})).await.ok();
        let total = &weir.get(&format!("/v1/usage?client={}", self.client)).await.ok()["total"];
        let counted = [0, 1].map(|limit| status["limits"][limit]["used"].as_u64().unwrap());
        assert_eq!(json!(counted), json!([total["calls"], total["tokens"]]), "counters and history of {}", self.client);
        counted
    }

    /// Sends again each event since the last time, and returns how many Weir did not have.
    pub async fn resend(&mut self, weir: &Api) -> u64 {
        let events = (self.settled..self.sent).map(|number| self.event(number)).collect();
        let new = if self.settled == self.sent { 0 } else { weir.report(events).await["accepted"].as_u64().unwrap() };
        assert_eq!(self.recorded(weir).await[1], self.sent, "the events of {}", self.client);
        (self.settled, self.accepted) = (self.sent, self.sent);
        new
    }
}

/// Asserts that nothing acknowledged was lost, and that nothing counts twice.
pub async fn verify(weir: &Api, accounts: &mut [Account]) {
    for account in accounts {
        let [calls, events] = account.recorded(weir).await;
        let expected = account.allowed..=account.allowed + account.unanswered;
        assert!(expected.contains(&calls), "{} has {calls} calls, not {expected:?}", account.client);
        assert!(events >= account.accepted, "{} has {events} of {} events", account.client, account.accepted);
        account.resend(weir).await;
        (account.allowed, account.unanswered) = (calls, 0);
    }
}
