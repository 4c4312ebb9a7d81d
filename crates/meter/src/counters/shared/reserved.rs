//! Makes a hold count in the budgets of lifts and of the service from the moment that any node grants it.
//!
//! Those budgets belong to no one client, so no client's state guards them, and a mirror counts a hold only once it is
//! recorded. Until then the hold is *reserved*. A node pins its reservations on a board in Redis and reads the others',
//! and then reads the journal. Of two holds that race, the later one so finds the earlier in one or the other.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::timeout;
use weir_engine::counters::Charge;
use weir_engine::{Budget, Outcome, Span, Spend, Taken, Time, Usd};
use weir_store::Coalesced;
use weir_store::journal::batch;

use super::board::{Board, Elsewhere};
use super::{COUNTERS_DOWN, Shared};
use crate::{Error, Result};

/// A check waits for a store at most so many times between its decision and its record.
const WAITS_TO_RECORD: u32 = 5;

#[derive(Default)]
pub struct Reservations {
    own: Spend,
    board: Board,
    /// As of the last time that this node pinned its own.
    elsewhere: Mutex<Arc<Elsewhere>>,
    pinning: Coalesced,
    has_fewer: Notify,
}

impl Shared {
    /// Does nothing for a charge that holds no dollars.
    pub(super) fn reserve(&self, charge: &Charge) {
        self.reservations.own.release_lapsed(charge.time);
        for spend in [self.node.mirror.ledger().spend(), &self.reservations.own] {
            spend.reserve(charge, self.reserved_until(charge));
        }
    }

    pub(super) fn unreserve(&self, charge: &Charge) {
        for spend in [self.node.mirror.ledger().spend(), &self.reservations.own] {
            spend.unreserve(charge, self.reserved_until(charge));
        }
        if self.is_held_in_a_limited_budget(charge) {
            self.reservations.has_fewer.notify_one();
        }
    }

    /// Call it when the mirror has been given a batch of this node's checks.
    pub fn unreserve_recorded(&self, body: &[u8]) -> Result<()> {
        // A check with a hold always waits for its record.
        for frame in batch::frames(body).filter(|frame| frame.is_awaited()) {
            self.unreserve(&frame.record()?.charge);
        }
        Ok(())
    }

    /// Whether these calls' holds still fit, beside all that other nodes have granted.
    pub(super) async fn confirm(&self, outcomes: &[Outcome]) -> Result<bool> {
        let charges = || outcomes.iter().map(|outcome| &outcome.record.charge);
        if !charges().any(|charge| self.is_held_in_a_limited_budget(charge)) {
            return Ok(true);
        }
        self.pin_reservations().await?;
        let elsewhere = self.reservations.elsewhere.lock().clone();
        timeout(self.node.store_timeout, self.node.mirror.follow()).await.unwrap_or(Err(Error::STORE_DOWN))?;

        let policy = self.node.policy.read();
        let fits = |budget: Budget| {
            let Taken { spent, held } = self.node.mirror.ledger().spend().taken(budget);
            let taken = spent.0.saturating_add(held.0).saturating_add(elsewhere.held_in(budget).0);
            policy.max_of(budget).is_none_or(|max| Usd(taken) <= max)
        };
        Ok(charges().flat_map(Budget::held_by).all(fits))
    }

    /// Runs until the service closes.
    pub(super) async fn unpin_ended_reservations(self: Arc<Self>) {
        loop {
            self.reservations.has_fewer.notified().await;
            // If this fails, they lapse.
            let _ = self.pin_reservations().await;
        }
    }

    async fn pin_reservations(&self) -> Result<()> {
        let Reservations { own, board, elsewhere, pinning, .. } = &self.reservations;
        let pin = async {
            own.release_lapsed(self.node.clock.now());
            let lasts = self.node.store_timeout * WAITS_TO_RECORD;
            let others = board.pin(&self.redis, &own.all_held(), lasts).await.ok_or(COUNTERS_DOWN)?;
            *elsewhere.lock() = Arc::new(others);
            Ok(())
        };
        pinning.run(pin).await
    }

    fn is_held_in_a_limited_budget(&self, charge: &Charge) -> bool {
        Budget::held_by(charge).any(|budget| self.node.policy.read().max_of(budget).is_some())
    }

    /// By then its check has been answered or has failed.
    fn reserved_until(&self, charge: &Charge) -> Time {
        charge.time + Span::ms((self.node.store_timeout * WAITS_TO_RECORD).as_millis() as i64)
    }
}
