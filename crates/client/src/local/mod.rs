//! Local mode: Weir's own engine, on a copy of its policy and on this process's counters.

mod follow;

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use tokio::sync::SetOnce;
use weir_engine::ledger::SLOTS;
use weir_engine::{Check, Decision, Event, Ledger, Mode, Policy};

use crate::builder::Settings;
use crate::health::Health;
use crate::link::Link;
use crate::outbox::Outbox;
use crate::{Error, Weir, WhenDown};

const SWEEP_REST: Duration = Duration::from_millis(500);
/// So a round takes about a minute.
const SLOTS_PER_SWEEP: usize = 32;

/// A [`Weir`] that decides in this process, and so can do it without waiting.
#[derive(Clone)]
pub struct Local {
    weir: Weir,
    limiter: Arc<Limiter>,
}

impl Deref for Local {
    type Target = Weir;

    fn deref(&self) -> &Weir {
        &self.weir
    }
}

impl Local {
    pub(crate) fn new(weir: Weir, limiter: Arc<Limiter>) -> Self {
        Self { weir, limiter }
    }

    /// Completes once the first whole policy has arrived, however long that takes.
    pub async fn ready(&self) {
        self.limiter.has_policy.wait().await;
    }

    /// [`Weir::check`] with no await. Before [`Self::ready`], Weir counts as down.
    pub fn check_now(&self, check: &Check) -> Result<Decision, Error> {
        self.limiter.check(check)
    }
}

struct Rules {
    policy: Policy,
    mode: Mode,
}

pub(crate) struct Limiter {
    settings: Settings,
    rules: RwLock<Option<Rules>>,
    has_policy: SetOnce<()>,
    ledger: Ledger,
    feed_health: Health,
    outbox: Arc<Outbox>,
}

impl Limiter {
    pub fn new(settings: Settings, outbox: Arc<Outbox>) -> Self {
        let feed_health = Health::new("following Weir's feed", settings.grace);
        Self {
            settings,
            rules: RwLock::default(),
            has_policy: SetOnce::new(),
            ledger: Ledger::default(),
            feed_health,
            outbox,
        }
    }

    pub async fn wait_for_policy(&self, timeout: Duration) {
        if !self.has_policy.initialized() {
            let _ = tokio::time::timeout(timeout, self.has_policy.wait()).await;
        }
    }

    pub fn check(&self, check: &Check) -> Result<Decision, Error> {
        check.validate()?;
        let Settings { when_down, clock, .. } = &self.settings;
        let is_down = self.feed_health.is_down() || self.outbox.is_stuck();
        if is_down && *when_down == WhenDown::Refuse {
            return Err(Error::Down("its feed cannot be read, or usage cannot be reported".into()));
        }
        let mut outcome = match &*self.rules.read() {
            Some(Rules { policy, mode }) => self.ledger.check(policy, check, clock(), *mode),
            None => return when_down.settle(Err(Error::Down("its policy has not arrived yet".into()))),
        };
        self.outbox.count(check, &outcome.record);
        outcome.decision.degraded = is_down;
        Ok(outcome.decision)
    }

    /// Counts a cost here at once. If it is invalid, Weir will say so when it is reported.
    pub fn charge(&self, cost: &Event) {
        if let Some(Rules { policy, .. }) = &*self.rules.read()
            && let Ok(record) = self.ledger.prepare(policy, cost, "", (self.settings.clock)())
        {
            self.ledger.update(&record.client, |counters| record.apply(counters));
        }
    }

    /// Frees the counters of callers that have nothing left to remember.
    async fn keep_sweeping(&self) {
        for first in (0..SLOTS).step_by(SLOTS_PER_SWEEP).cycle() {
            tokio::time::sleep(SWEEP_REST).await;
            (first..first + SLOTS_PER_SWEEP).for_each(|slot| self.ledger.sweep(slot, (self.settings.clock)()));
        }
    }
}

pub(crate) async fn keep_up(limiter: Arc<Limiter>, link: Link) {
    tokio::join!(limiter.keep_following(&link), limiter.keep_sweeping());
}
