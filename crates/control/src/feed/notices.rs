//! Keeps each client's notice, and the spent budgets, in step with the counters.
//!
//! Usage and changes of policy say whom to look at first. A slow round of all clients makes good
//! whatever those miss, so nothing here needs to survive a crash.

use std::time::Duration;

use tokio::time::MissedTickBehavior;
use weir_engine::ledger::SLOTS;
use weir_engine::policy::{Entry, Notice, Spent, SpentBudgets};
use weir_engine::{Policy, Text, Time};

use super::cursor::MEMORY_MS;
use crate::store::bump;
use crate::{Control, Result, policy};

const TICK: Duration = Duration::from_millis(250);
/// A round takes about a minute when nothing hurries it.
const SLOTS_PER_STEP: usize = 16;
const CLIENTS_AT_ONCE: usize = 1000;

impl Control {
    /// Runs until the store fails.
    pub(crate) async fn keep_notices(&self) -> Result<()> {
        let (mut stirred, mut revisions) = (self.stirred.subscribe(), self.revision.subscribe());
        let (mut revision, mut last_tick) = (*revisions.borrow_and_update(), self.now());
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        // How many slots to get through without resting, and which is next.
        let (mut hurry, mut slot) = (SLOTS, 0);
        loop {
            let clients = tokio::select! {
                clients = stirred.recv() => clients.ok().map(|clients| clients.to_vec()),
                _ = revisions.changed() => {
                    let after = std::mem::replace(&mut revision, *revisions.borrow_and_update());
                    self.clients_changed_after(after).await?
                }
                _ = ticks.tick() => {
                    let since = std::mem::replace(&mut last_tick, self.now());
                    Some([self.lifted_clients(since, last_tick), self.next_in_round(&mut slot)].concat())
                }
                () = tokio::task::yield_now(), if hurry > 0 => {
                    hurry -= SLOTS_PER_STEP;
                    Some(self.next_in_round(&mut slot))
                }
            };
            let clients = clients.unwrap_or_else(|| {
                hurry = SLOTS;
                self.clients_with_notices()
            });
            self.post(|policy, now| Vec::from_iter(new_budgets(policy, now))).await?;
            for clients in clients.chunks(CLIENTS_AT_ONCE) {
                self.post(|policy, now| {
                    clients.iter().filter_map(|id| self.new_notice(policy, id, &[], now)).collect()
                })
                .await?;
            }
        }
    }

    /// Tells local limiters to forget what they have counted for these limits.
    pub(crate) async fn announce_reset(&self, client: &str, limits: &[&str]) -> Result<()> {
        self.post(|policy, now| Vec::from_iter(self.new_notice(policy, client, limits, now))).await
    }

    /// Stores the entries that `plan` returns, if it still returns any once this node has the newest state.
    /// Nodes take turns at that, so one that lags never undoes what another knew.
    async fn post(&self, plan: impl Fn(&Policy, Time) -> Vec<Entry>) -> Result<()> {
        if plan(&self.policy(), self.now()).is_empty() {
            return Ok(());
        }
        let mut writer = self.store.write().await?;
        bump(&mut writer, "revision", 0).await?;
        self.sync_policy().await?;
        if self.fleet.is_some() {
            self.follow().await?;
        }
        let mut entries = plan(&self.policy(), self.now());
        entries.sort_by_cached_key(Entry::id);
        entries.dedup_by_key(|entry| entry.id());
        policy::store(&mut writer, &entries).await?;
        writer.commit().await?;
        self.sync_policy().await
    }

    /// `None` when the stored notice is still right.
    fn new_notice(&self, policy: &Policy, client: &str, reset: &[&str], now: Time) -> Option<Entry> {
        let stored = policy.notice(client);
        let mut resets = stored.map(|notice| notice.resets.clone()).unwrap_or_default();
        resets.retain(|_, at| now - *at < 2 * MEMORY_MS);
        for limit in reset {
            // A limiter knows a new reset by its later time.
            resets.entry((*limit).into()).and_modify(|at| *at = now.max(*at + 1)).or_insert(now);
        }
        let notice = Notice { spent: self.ledger.read(client, |it| Spent::all(policy, client, it, now)), resets };
        (notice != *stored.unwrap_or(&Notice::default())).then(|| Entry::notice(client.into(), notice))
    }

    /// The clients whose limits have changed; `None` if it may be anyone's.
    async fn clients_changed_after(&self, revision: i64) -> Result<Option<Vec<Text>>> {
        let sql = "SELECT kind, id FROM policy WHERE revision > $1 ORDER BY revision LIMIT $2";
        let select = sqlx::query_as(sql).bind(revision).bind(CLIENTS_AT_ONCE as i64 + 1);
        let rows: Vec<(String, String)> = select.fetch_all(self.store.read()).await?;
        let policy = self.policy();
        let mut clients = Vec::new();
        for (kind, id) in &rows {
            match (&**kind, id.parse().ok().and_then(|id| policy.lift(id))) {
                ("client", _) => clients.push(id.into()),
                ("lift", Some(lift)) => clients.extend(lift.client.as_deref().map(Text::from)),
                ("lift" | "tier" | "settings", _) => return Ok(None),
                _ => {}
            }
        }
        Ok((rows.len() <= CLIENTS_AT_ONCE).then_some(clients))
    }

    /// The clients whose own lift has begun or stopped by itself.
    fn lifted_clients(&self, since: Time, now: Time) -> Vec<Text> {
        let policy = self.policy();
        let turned = policy.lifts().filter(|lift| {
            let has_passed = |at: Time| since < at && at <= now;
            has_passed(lift.starts) || has_passed(lift.ends) || (now < lift.ends && policy.has_spent_its_budget(lift))
        });
        turned.filter_map(|lift| lift.client.as_deref().map(Text::from)).collect()
    }

    fn next_in_round(&self, slot: &mut usize) -> Vec<Text> {
        // A notice outlasts its client's counters.
        let mut clients = if *slot == 0 { self.clients_with_notices() } else { Vec::new() };
        for index in *slot..*slot + SLOTS_PER_STEP {
            self.ledger.visit(index, |slot| clients.extend(slot.keys().cloned()));
        }
        *slot = (*slot + SLOTS_PER_STEP) % SLOTS;
        clients
    }

    fn clients_with_notices(&self) -> Vec<Text> {
        self.policy().notices().map(|(client, _)| client.clone()).collect()
    }
}

fn new_budgets(policy: &Policy, now: Time) -> Option<Entry> {
    let budgets = SpentBudgets::of(policy, now);
    (budgets != *policy.announced_budgets()).then(|| Entry::budgets(budgets))
}
