//! Keeps each client's notice, and the spent budgets, in step with the counters.
//!
//! Usage and changes of policy say whom to look at first. A slow round of all clients makes good
//! whatever those miss, so nothing here needs to survive a crash. Only a refund leaves no trace in the counters:
//! where word of one may have been lost, the counters are held against what the notices say is spent.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::TryRecvError;
use tokio::time::MissedTickBehavior;
use weir_engine::ledger::SLOTS;
use weir_engine::policy::{Entry, Notice, Spent, SpentBudgets};
use weir_engine::values::Amounts;
use weir_engine::{Policy, Text, Time};
use weir_meter::{GivenBack, Meter};
use weir_store::Store;

use super::cursor::MEMORY;
use crate::Result;
use crate::names::is_erased;

const TICK: Duration = Duration::from_millis(250);
/// A round takes about a minute when nothing hurries it.
const SLOTS_PER_STEP: usize = 16;
/// Checks wait while so many are looked at.
const CLIENTS_AT_ONCE: usize = 256;
/// With more changes than this, a round is quicker than reading them.
const MOST_CHANGES: usize = 1000;

/// Whose notices may be out of date.
enum Suspects {
    These(Vec<Text>),
    Anyone,
}

/// Whose counts have gone down, and on which meters.
type Lowered = HashMap<Text, Amounts>;

/// A walk through every client that has counters.
struct Round {
    next_slot: usize,
    /// How many slots to get through without resting.
    hurried_slots: usize,
}

#[derive(Clone)]
pub(crate) struct Notices {
    store: Store,
    meter: Meter,
}

impl Notices {
    pub fn new(store: Store, meter: Meter) -> Self {
        Self { store, meter }
    }

    pub fn start_upkeep(&self) {
        let rest = Duration::from_millis(100);
        // From now on, and between tries: a refund leaves no other trace.
        let given_back = Arc::new(Mutex::new(self.meter.given_back()));
        self.meter.tasks().every("announcing spent quotas", rest, self, move |notices| {
            let given_back = given_back.clone();
            async move { notices.keep(&mut *given_back.lock().await).await }
        });
    }

    /// Tells local limiters to forget what they have counted for these limits.
    pub async fn announce_reset(&self, client: &str, limits: &[&str]) -> Result<()> {
        let reset = |notice: &mut Notice, now| {
            for limit in limits {
                notice.reset(limit, now);
            }
        };
        self.post(|policy, now| Vec::from_iter(self.new_notice(policy, client, now, |notice| reset(notice, now)))).await
    }

    /// Runs until the store fails.
    async fn keep(&self, given_back: &mut Receiver<GivenBack>) -> Result<()> {
        let mut usage_changes = self.meter.usage_changes();
        let mut revisions = self.meter.policy_cache().revisions();
        let mut revision = *revisions.borrow_and_update();
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut last_tick = self.meter.now();
        let mut round = Round { next_slot: 0, hurried_slots: SLOTS };
        self.update(Vec::new(), &self.lowered_unseen()).await?;
        loop {
            let suspects = tokio::select! {
                clients = usage_changes.recv() => match clients {
                    Ok(clients) => Suspects::These(clients.to_vec()),
                    Err(_missed_some) => Suspects::Anyone,
                },
                _ = revisions.changed() => {
                    let after = std::mem::replace(&mut revision, *revisions.borrow_and_update());
                    self.changed_after(after).await?
                }
                _ = ticks.tick() => {
                    let since = std::mem::replace(&mut last_tick, self.meter.now());
                    Suspects::These([self.lifted_clients(since, last_tick), self.next_in(&mut round)].concat())
                }
                () = tokio::task::yield_now(), if round.hurried_slots > 0 => {
                    round.hurried_slots -= SLOTS_PER_STEP;
                    Suspects::These(self.next_in(&mut round))
                }
            };
            let clients = match suspects {
                Suspects::These(clients) => clients,
                Suspects::Anyone => {
                    round.hurried_slots = SLOTS;
                    self.clients_with_notices()
                }
            };
            self.update(clients, &self.lowered(given_back)).await?;
        }
    }

    async fn update(&self, mut clients: Vec<Text>, lowered: &Lowered) -> Result<()> {
        self.post(|policy, now| Vec::from_iter(self.new_budgets(policy, now))).await?;
        clients.retain(|client| !lowered.contains_key(client));
        clients.extend(lowered.keys().cloned());
        let new_notice = |policy: &Policy, client: &Text, now| {
            self.new_notice(policy, client, now, |notice| {
                if let Some(amounts) = lowered.get(client) {
                    let mut figures = self.used_so_far(policy, client, now);
                    figures.retain(|figure| amounts[figure.meter] > 0);
                    notice.recount(figures, now);
                }
            })
        };
        for clients in clients.chunks(CLIENTS_AT_ONCE) {
            self.post(|policy, now| clients.iter().filter_map(|client| new_notice(policy, client, now)).collect())
                .await?;
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// All that has been given back since this was last asked.
    fn lowered(&self, given_back: &mut Receiver<GivenBack>) -> Lowered {
        let mut lowered = Lowered::new();
        loop {
            let news = match given_back.try_recv() {
                Ok(GivenBack { client, amounts }) => Lowered::from([(client, amounts)]),
                Err(TryRecvError::Lagged(_)) => self.lowered_unseen(),
                Err(TryRecvError::Empty | TryRecvError::Closed) => return lowered,
            };
            for (client, amounts) in news {
                *lowered.entry(client).or_default() += amounts;
            }
        }
    }

    /// The clients that now use less of some limit than their notices say is spent.
    fn lowered_unseen(&self) -> Lowered {
        let policy = self.meter.policy();
        let now = self.meter.now();
        let mut lowered = Lowered::new();
        for (client, notice) in policy.notices() {
            let figures = self.used_so_far(&policy, client, now);
            for spent in &notice.spent {
                let is_less = |figure: &Spent| {
                    let is_the_same = figure.limit == spent.limit && figure.key_id == spent.key_id;
                    is_the_same
                        && figure.until == spent.until
                        && figure.used.of(spent.meter) < spent.used.of(spent.meter)
                };
                if figures.iter().any(is_less) {
                    lowered.entry(client.clone()).or_default()[spent.meter] += 1;
                }
            }
        }
        lowered
    }

    fn used_so_far(&self, policy: &Policy, client: &str, now: Time) -> Vec<Spent> {
        let readings = self.meter.readings();
        readings.read(client, |counters| Spent::so_far(policy, readings.spend(), client, counters, now))
    }

    /// Stores the entries that `plan` returns, if it still returns any once this node has the newest state.
    /// Nodes take turns at that, so one that lags never undoes what another knew.
    async fn post(&self, plan: impl Fn(&Policy, Time) -> Vec<Entry>) -> Result<()> {
        if plan(&self.meter.policy(), self.meter.now()).is_empty() {
            return Ok(());
        }
        let mut writer = self.meter.policy_cache().lock().await?;
        self.meter.hear_other_nodes().await?;
        let mut entries = plan(&self.meter.policy(), self.meter.now());
        entries.sort_by_cached_key(Entry::id);
        entries.dedup_by_key(|entry| entry.id());
        weir_store::policy::save(&mut writer, &entries).await?;
        writer.commit().await?;
        Ok(self.meter.policy_cache().sync().await?)
    }

    /// `None` when the stored notice is still right. `add_resets` is given the notice to be.
    fn new_notice(
        &self,
        policy: &Policy,
        client: &str,
        now: Time,
        add_resets: impl FnOnce(&mut Notice),
    ) -> Option<Entry> {
        // Its counters outlast it by a moment.
        if is_erased(policy, client) {
            return None;
        }
        let none = Notice::default();
        let stored = policy.notice(client).unwrap_or(&none);
        let mut notice = stored.clone();
        notice.resets.retain(|_, at| now - *at < MEMORY * 2);
        notice.reset_to.retain(|it| now < it.until && notice.resets.contains_key(&it.limit));
        add_resets(&mut notice);
        let readings = self.meter.readings();
        notice.spent = readings.read(client, |counters| Spent::all(policy, readings.spend(), client, counters, now));
        (notice != *stored).then(|| Entry::notice(client.into(), notice))
    }

    /// `None` when those that are announced are still right.
    fn new_budgets(&self, policy: &Policy, now: Time) -> Option<Entry> {
        let budgets = SpentBudgets::of(policy, self.meter.readings().spend(), now);
        (budgets != *policy.announced_budgets()).then(|| Entry::budgets(budgets))
    }

    /// The clients whose limits have changed.
    async fn changed_after(&self, revision: i64) -> Result<Suspects> {
        #[derive(sqlx::FromRow)]
        struct Changed {
            kind: String,
            id: String,
        }

        let sql = "SELECT kind, id FROM policy WHERE revision > $1 ORDER BY revision LIMIT $2";
        let select = sqlx::query_as(sql).bind(revision).bind(MOST_CHANGES as i64 + 1);
        let changes: Vec<Changed> = select.fetch_all(self.store.read()).await?;
        if changes.len() > MOST_CHANGES {
            return Ok(Suspects::Anyone);
        }
        let policy = self.meter.policy();
        let mut clients = Vec::new();
        for Changed { kind, id } in changes {
            match kind.as_str() {
                "client" => clients.push(id.into()),
                "lift" => match id.parse().ok().and_then(|id| policy.lift(id)) {
                    Some(lift) => clients.extend(lift.client.as_deref().map(Text::from)),
                    None => return Ok(Suspects::Anyone),
                },
                "tier" | "settings" => return Ok(Suspects::Anyone),
                _ => {}
            }
        }
        Ok(Suspects::These(clients))
    }

    /// The clients whose own lift has begun or stopped by itself.
    fn lifted_clients(&self, since: Time, now: Time) -> Vec<Text> {
        let policy = self.meter.policy();
        let spend = self.meter.readings().spend();
        let has_passed = |at: Time| since < at && at <= now;
        let turned = policy.lifts().filter(|lift| {
            let is_spent = now < lift.ends && policy.has_spent_its_budget(spend, lift);
            has_passed(lift.starts) || has_passed(lift.ends) || is_spent
        });
        turned.filter_map(|lift| lift.client.as_deref().map(Text::from)).collect()
    }

    fn next_in(&self, round: &mut Round) -> Vec<Text> {
        let first = round.next_slot;
        round.next_slot = (first + SLOTS_PER_STEP) % SLOTS;
        // A notice outlasts its client's counters.
        let mut clients = if first == 0 { self.clients_with_notices() } else { Vec::new() };
        for index in first..first + SLOTS_PER_STEP {
            self.meter.readings().visit(index, |slot| clients.extend(slot.keys().cloned()));
        }
        clients
    }

    fn clients_with_notices(&self) -> Vec<Text> {
        self.meter.policy().notices().map(|(client, _)| client.clone()).collect()
    }
}
