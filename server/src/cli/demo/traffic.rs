//! The demo's present: a backend that checks calls and reports their cost through the HTTP API.

use std::time::Duration;

use fastrand::Rng;
use reqwest::Method;
use tokio::time::MissedTickBehavior;
use weir_control::Clock;
use weir_engine::event::Receipt;
use weir_engine::values::Secret;
use weir_engine::{Check, Decision, Event};

use super::cast::{ANSWER, CLIENTS, SEARCH, Tool, VENUE, VENUE_PER_MINUTE, about, address};
use super::hackathon;
use super::history::Keys;
use crate::cli::remote::Remote;

const TICK: Duration = Duration::from_millis(250);
/// Anonymous passers-by, each from an address of its own.
const VISITORS_PER_MINUTE: f64 = 4.0;

struct Backend {
    weir: Remote,
    keys: Keys,
    random: Rng,
    /// The cost of the last tick's calls, whose holds are open until it is reported.
    unreported: Vec<Event>,
}

struct Call {
    check: Check,
    tool: &'static Tool,
}

pub async fn run(weir: Remote, keys: Keys) {
    let mut backend = Backend { weir, keys, random: Rng::new(), unreported: Vec::new() };
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    loop {
        ticks.tick().await;
        if let Err(cause) = backend.tick().await {
            // The visitor is free to revoke its token.
            tracing::debug!(%cause, "the demo's traffic was not taken");
        }
    }
}

impl Backend {
    async fn tick(&mut self) -> anyhow::Result<()> {
        let events = std::mem::take(&mut self.unreported);
        if !events.is_empty() {
            self.weir.send::<Receipt>(self.weir.request(Method::POST, "/v1/events").json(&events)).await?;
        }
        let calls = self.calls();
        let checks: Vec<&Check> = calls.iter().map(|call| &call.check).collect();
        let decisions: Vec<Decision> =
            self.weir.send(self.weir.request(Method::POST, "/v1/check").json(&checks)).await?;
        for (Call { check, tool }, decision) in calls.into_iter().zip(decisions) {
            if decision.allowed && tool.model.is_some() {
                let id = self.random.u64(..).to_string();
                self.unreported.push(Event {
                    id,
                    key: check.key,
                    user: check.user,
                    hold: decision.hold,
                    ..tool.usage(1, &mut self.random)
                });
            }
        }
        Ok(())
    }

    fn calls(&mut self) -> Vec<Call> {
        let now = Clock::default().now();
        let minutes = TICK.as_secs_f64() / 60.0;
        let random = &mut self.random;
        let call = |key: Option<&Secret>, ip: &str, tool: &'static Tool| {
            let hold = tool.model.map(|model| Box::new(model.hold()));
            let check =
                Check { key: key.cloned(), ip: address(ip), tool: Some(tool.name.into()), hold, ..Check::default() };
            Call { check, tool }
        };
        let mut calls = Vec::new();
        for (client, key) in CLIENTS.iter().zip(&self.keys.clients) {
            let (per_minute, tools) = client.habit(now, true);
            for _ in 0..about(per_minute * minutes, random) {
                let Call { check, tool } = call(Some(key), client.ip, &tools[random.usize(..tools.len())]);
                calls.push(Call { check: Check { user: client.user(random), ..check }, tool });
            }
        }
        for key in &self.keys.teams {
            for _ in 0..about(hackathon::CALLS_PER_MINUTE * minutes, random) {
                calls.push(call(Some(key), hackathon::VENUE, &ANSWER));
            }
        }
        calls.extend((0..about(VENUE_PER_MINUTE * minutes, random)).map(|_| call(None, VENUE, &SEARCH)));
        for _ in 0..about(VISITORS_PER_MINUTE * minutes, random) {
            calls.push(call(None, &format!("192.0.2.{}", random.u8(210..250)), &SEARCH));
        }
        calls
    }
}
