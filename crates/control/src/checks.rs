//! The hot path: decide in memory, queue the charge, and answer once it is committed.

use std::slice::from_ref;

use tokio::time::{Instant, timeout_at};
use weir_engine::caller::Named;
use weir_engine::{Check, Counters, Decision, Invalid, Outcome, Record, Status, Who};

use crate::journal::Ticket;
use crate::{Actor, Control, Error, Need, Result};

/// The most checks in one array.
pub const MAX_CHECKS: usize = 1000;

impl Control {
    pub async fn check(&self, actor: &Actor, check: &Check) -> Result<Decision> {
        actor.require(Need::Backend)?;
        check.validate()?;
        let deadline = self.deadline();
        // In a block of its own, so that the record is not carried through the wait.
        let (mut decision, commit) = {
            let outcome = match &self.fleet {
                Some(fleet) => Box::pin(fleet.decide(self, from_ref(check), actor.mode)).await?.swap_remove(0),
                None => self.ledger.check(&self.policy(), check, self.now(), actor.mode),
            };
            let commit = self.record(from_ref(&outcome))?;
            (outcome.decision, commit)
        };
        decision.degraded |= !commit.wait(deadline).await?;
        Ok(decision)
    }

    /// Decides in order. If one check is bad, or the store fails, none is charged.
    pub async fn check_all(&self, actor: &Actor, checks: &[Check]) -> Result<Vec<Decision>> {
        actor.require(Need::Backend)?;
        if checks.len() > MAX_CHECKS {
            return Err(Error::TooLarge(Invalid::new("body", format!("an array holds at most {MAX_CHECKS} checks"))));
        }
        for (index, check) in checks.iter().enumerate() {
            check.validate().map_err(|invalid| invalid.within(format_args!("[{index}]")))?;
        }
        let deadline = self.deadline();
        let outcomes = match &self.fleet {
            Some(fleet) => fleet.decide(self, checks, actor.mode).await?,
            None => {
                let (policy, now) = (self.policy(), self.now());
                checks.iter().map(|check| self.ledger.check(&policy, check, now, actor.mode)).collect()
            }
        };
        let is_recorded = self.record(&outcomes)?.wait(deadline).await?;
        let decision = |Outcome { decision, .. }| Decision { degraded: decision.degraded || !is_recorded, ..decision };
        Ok(outcomes.into_iter().map(decision).collect())
    }

    /// A caller's standing, uncharged.
    pub async fn status(&self, actor: &Actor, who: &Who) -> Result<Status> {
        actor.require(Need::Backend)?;
        self.own_status(who).await
    }

    /// The same for a caller who asks about itself. `who.client` must not come from the caller.
    pub async fn own_status(&self, who: &Who) -> Result<Status> {
        let named = who.named();
        named.validate()?;
        self.know_keys([named].into_iter()).await;
        let client =
            self.ledger.identify(&self.policy(), named, self.now()).map(|caller| caller.client).unwrap_or_default();
        let counters = self.counters(&client).await;
        let (policy, now) = (self.policy(), self.now());
        Ok(match self.ledger.identify(&policy, named, now) {
            Ok(caller) => Status::of(&policy, &caller, &counters, now),
            Err(bad) => Status::of_bad_key(&bad, who.ip),
        })
    }

    /// In a fleet a call may wait for one store and then for the other, so its whole wait is bounded too.
    fn deadline(&self) -> Option<Instant> {
        self.fleet.as_ref().map(|_| Instant::now() + self.store_timeout + self.store_timeout / 6)
    }

    /// Queues what was decided, all in one batch.
    fn record(&self, outcomes: &[Outcome]) -> Result<Commit> {
        let records = || outcomes.iter().map(|outcome| &outcome.record);
        let must_record = outcomes.iter().any(|outcome| outcome.must_record);
        let queued = self.queue.push(records().filter(|record| record.is_worth_keeping()), must_record);
        if queued.is_ok() && records().any(|record| record.first_seen_in().is_some()) {
            let mut policy = self.policy.write();
            records().for_each(|record| policy.meet_in(record));
        }
        match queued {
            // A refusal waits for nothing.
            _ if !records().any(Record::is_charged) => Ok(Commit::Known(!self.queue.is_down())),
            // Having waited out one store, it does not wait for the other.
            Ok(_) if !must_record && outcomes.iter().any(|it| it.decision.degraded) => Ok(Commit::Known(false)),
            Ok(ticket) => Ok(Commit::Queued { ticket, must_record }),
            Err(_) if !must_record && self.queue.is_down() => Ok(Commit::Known(false)),
            Err(error) => {
                records().filter(|record| record.is_charged()).for_each(|record| self.refund(record));
                Err(error)
            }
        }
    }

    /// Undoes the charge of a call that could not be recorded.
    pub(crate) fn refund(&self, record: &Record) {
        match &self.fleet {
            Some(fleet) => fleet.refund(record),
            None => self.ledger.update(&record.client, |counters| counters.refund(&record.charge)),
        }
    }

    /// A copy of the counters that the client's next check would read.
    pub(crate) async fn counters(&self, client: &str) -> Counters {
        let shared = match &self.fleet {
            Some(fleet) => fleet.read(client).await,
            None => None,
        };
        shared.unwrap_or_else(|| self.ledger.read(client, Counters::clone))
    }

    /// Makes sure that no key is taken for unknown only because another node has just made it. Says if it could.
    pub(crate) async fn know_keys(&self, mut callers: impl Iterator<Item = Named<'_>>) -> bool {
        let is_unknown = |named: Named| {
            named.key.is_some() && self.policy().identify(named, self.now()).is_err_and(|bad| bad.owner.is_none())
        };
        self.fleet.is_none() || !callers.any(is_unknown) || self.look_for_new_keys().await
    }

    pub(crate) async fn look_for_new_keys(&self) -> bool {
        let sync = tokio::time::timeout(self.store_timeout / 2, self.sync_policy());
        self.fleet.is_none() || (!self.queue.is_down() && matches!(sync.await, Ok(Ok(()))))
    }
}

enum Commit {
    Known(bool),
    Queued { ticket: Ticket, must_record: bool },
}

impl Commit {
    /// Whether the store took the records. If it did not, only calls that need no record may be answered.
    async fn wait(self, deadline: Option<Instant>) -> Result<bool> {
        let (ticket, must_record) = match self {
            Self::Known(is_recorded) => return Ok(is_recorded),
            Self::Queued { ticket, must_record } => (ticket, must_record),
        };
        let is_recorded = match deadline {
            Some(deadline) => Box::pin(timeout_at(deadline, ticket.wait())).await.is_ok_and(|done| *done),
            None => *ticket.wait().await,
        };
        if must_record && !is_recorded { Err(Error::STORE_DOWN) } else { Ok(is_recorded) }
    }
}
