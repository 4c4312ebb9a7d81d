//! The task that works off every waiting job: one pipeline of reads, the decisions, one of writes.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;
use weir_engine::policy::ADDRESS_PREFIX;
use weir_engine::{Caller, Check, Counters, Mode, Outcome, Text, decide, refuse_key};

use super::link::{STAMP_BYTES, Stamp, Swap};
use super::{Fleet, Job};
use crate::secrets::random_id;
use crate::{Control, Error, Result};

const RETRY: Duration = Duration::from_millis(100);
/// The most clients in one pipeline, so that a large batch of events cannot hold checks up for long.
const MAX_CLIENTS: usize = 512;

const LOSSES_BEFORE_CLAIM: u32 = 2;
const CLAIM_LASTS: Duration = Duration::from_millis(50);
/// The last byte of a claim's stamp, and of no other.
const CLAIMED: u8 = 255;
/// After this long with no call, none is still on its way to the record.
const SETTLED_MS: i64 = 30_000;

/// A client's state in Redis, after its stamp.
#[derive(Serialize, Deserialize)]
struct Shared {
    /// The last batch of events that `counters` hold.
    events: i64,
    counters: Counters,
}

/// One client's jobs, oldest first.
struct Work {
    client: Text,
    jobs: Vec<Job>,
    since: Instant,
    losses: u32,
    /// Another node's claim that it is giving way to, and since when.
    yielding: Option<(Stamp, Instant)>,
}

impl Work {
    /// A node that keeps losing a hot client claims it, and the others give it one turn. A claim is only
    /// a courtesy: the compare-and-set alone keeps the count exact.
    fn gives_way(&mut self, stored: &[u8], own_claim: Stamp) -> bool {
        let Some(claim) =
            stored.first_chunk().filter(|stamp| stamp[STAMP_BYTES - 1] == CLAIMED && **stamp != own_claim)
        else {
            return false;
        };
        self.yielding = self.yielding.filter(|(seen, _)| seen == claim).or(Some((*claim, Instant::now())));
        self.yielding.is_some_and(|(_, since)| since.elapsed() < CLAIM_LASTS)
    }
}

/// Runs until the service closes.
pub async fn exchange(control: Control) {
    let Some(fleet) = &control.fleet else { return };
    let mut node = Node { control: &control, fleet, stamp: (random_id() as u64) << 15, local: HashMap::new() };
    control.closed.run_until_cancelled(node.run()).await;
}

struct Node<'a> {
    control: &'a Control,
    fleet: &'a Fleet,
    stamp: u64,
    /// The counters that this node decides from while Redis is out of reach.
    local: HashMap<Text, Counters>,
}

impl Node<'_> {
    async fn run(&mut self) {
        let mut waiting: Vec<Work> = Vec::new();
        loop {
            if waiting.is_empty() {
                self.fleet.wake.notified().await;
                // Requests that have already arrived get to join this round.
                tokio::task::yield_now().await;
            }
            self.gather(&mut waiting);
            let later = waiting.split_off(waiting.len().min(MAX_CLIENTS));
            let round = timeout(self.control.store_timeout, self.round(&mut waiting)).await;
            waiting.extend(later);
            match round {
                Ok(Ok(())) => {}
                Ok(Err(cause)) => self.ride_out(&mut waiting, &cause).await,
                Err(_) => self.ride_out(&mut waiting, &"it does not answer").await,
            }
        }
    }

    fn gather(&self, waiting: &mut Vec<Work>) {
        let mut places: HashMap<Text, usize> =
            waiting.iter().zip(0..).map(|(work, place)| (work.client.clone(), place)).collect();
        let since = Instant::now();
        for (client, job) in std::mem::take(&mut *self.fleet.jobs.lock()) {
            let place = *places.entry(client).or_insert_with_key(|client| {
                waiting.push(Work { client: client.clone(), jobs: Vec::new(), since, losses: 0, yielding: None });
                waiting.len() - 1
            });
            waiting[place].jobs.push(job);
        }
    }

    /// Leaves in `works` those that another node got to first.
    async fn round(&mut self, works: &mut Vec<Work>) -> Result<()> {
        let failed = |cause: redis::RedisError| Error::Internal(cause.to_string());
        self.stamp += 1;
        let claim = (self.stamp | u64::from(CLAIMED) << 56).to_le_bytes();
        let asked: Vec<_> = works
            .iter()
            .map(|work| (work.client.as_str(), (work.losses >= LOSSES_BEFORE_CLAIM).then_some(claim)))
            .collect();
        let stored = self.fleet.link.read(&asked).await.map_err(failed)?;
        let gives_way: Vec<bool> =
            works.iter_mut().zip(&stored).map(|(work, stored)| work.gives_way(stored, claim)).collect();
        let clients: Vec<&str> = works.iter().map(|work| work.client.as_str()).collect();
        let mut states: Vec<_> =
            clients.iter().zip(&stored).map(|(client, stored)| self.bring_up_to_date(client, stored)).collect();
        let mut is_mirror_current = true;
        if states.iter().any(Option::is_none) {
            // What is missing is never read as zero: the record says what it was.
            let follow = timeout(self.control.store_timeout / 2, self.control.follow());
            is_mirror_current = !self.control.queue.is_down() && matches!(follow.await, Ok(Ok(())));
        }

        let mut results = Vec::with_capacity(works.len());
        for ((work, state), gives_way) in works.iter().zip(&mut states).zip(&gives_way) {
            let is_sound = state.is_some() || is_mirror_current;
            // Only looking at a client that has no state leaves none behind.
            let is_checked = work.jobs.iter().any(|job| matches!(job, Job::Check(..)));
            let (mut shared, is_new) =
                state.take().unwrap_or_else(|| (self.mirrored(&work.client), is_sound && is_checked));
            let seen = shared.counters.last_seen();
            let outcomes = self.work_on(work, &mut shared.counters, is_sound);
            let is_changed = is_new
                || is_sound && work.losses >= LOSSES_BEFORE_CLAIM
                || outcomes.iter().flatten().any(|outcome| outcome.record.is_charged())
                || is_sound && work.jobs.iter().any(|job| matches!(job, Job::Refund(_)))
                || is_sound && shared.counters.last_seen() < seen;
            let bytes = (is_changed && !gives_way).then(|| {
                self.stamp += 1;
                postcard::to_extend(&shared, self.stamp.to_le_bytes().to_vec()).expect("counters always encode")
            });
            results.push((bytes, outcomes, shared.counters));
        }

        let swaps: Vec<Swap> = (clients.iter().zip(&stored).zip(&results))
            .filter_map(|((client, stored), (bytes, ..))| {
                Some(Swap { client, stamp: &stored[..STAMP_BYTES.min(stored.len())], state: bytes.as_ref()? })
            })
            .collect();
        let mut written = self.fleet.link.swap(&swaps).await.map_err(failed)?.into_iter();
        for ((mut work, (bytes, outcomes, counters)), gives_way) in
            std::mem::take(works).into_iter().zip(results).zip(gives_way)
        {
            if !gives_way && (bytes.is_none() || written.next() == Some(true)) {
                self.answer(work, outcomes, &counters);
                continue;
            }
            work.losses += u32::from(!gives_way);
            if work.since.elapsed() >= self.control.store_timeout {
                work.jobs.retain(|job| matches!(job, Job::Refund(_)));
                work.since = Instant::now();
            }
            works.extend(Some(work).filter(|work| !work.jobs.is_empty()));
        }
        Ok(())
    }

    /// The stored state with the events that it lacks, and whether it lacked any. `None` if it must be rebuilt.
    fn bring_up_to_date(&self, client: &str, stored: &[u8]) -> Option<(Shared, bool)> {
        let mut shared: Shared = postcard::from_bytes(stored.get(STAMP_BYTES..)?).ok()?;
        // Under this lock the mirror and the recent events hold exactly the same batches.
        let _still = self.control.follower.positions.lock();
        let events = self.fleet.events.lock();
        let lacked_events = events.apply_after(shared.events, client, &mut shared.counters);
        shared.events = shared.events.max(events.newest);
        // It is behind the record after a failover, or after calls were decided without it.
        // It stays ahead by calls that were charged and never recorded, which would hide a later loss.
        let is_settled = self.control.now() - shared.counters.last_seen() > SETTLED_MS && !self.control.queue.is_down();
        let differs =
            |mirror: &Counters| shared.counters.is_behind(mirror) || is_settled && mirror.is_behind(&shared.counters);
        (!self.control.ledger.read(client, differs)).then_some((shared, lacked_events))
    }

    fn mirrored(&self, client: &str) -> Shared {
        let _still = self.control.follower.positions.lock();
        Shared { events: self.fleet.events.lock().newest, counters: self.control.ledger.read(client, Counters::clone) }
    }

    /// One entry for each job; `None` for what is not a check, or cannot be decided on unsound counters.
    fn work_on(&self, work: &Work, counters: &mut Counters, is_sound: bool) -> Vec<Option<Outcome>> {
        let outcome = |job: &Job| match job {
            Job::Check(check, mode, reply) if !reply.is_closed() => {
                self.decide(&work.client, check, *mode, counters, is_sound)
            }
            Job::Refund(charge) if is_sound => {
                counters.refund(charge);
                None
            }
            _ => None,
        };
        work.jobs.iter().map(outcome).collect()
    }

    fn decide(
        &self,
        client: &Text,
        check: &Check,
        mode: Mode,
        counters: &mut Counters,
        is_sound: bool,
    ) -> Option<Outcome> {
        let (policy, now) = (self.control.policy(), self.control.now());
        let mut outcome = match policy.identify(check.named(), now) {
            // An address keeps the place that it was given when its job was queued.
            Ok(caller) if caller.client == *client || caller.is_address() && client.starts_with(ADDRESS_PREFIX) => {
                decide(&policy, &Caller { client: client.clone(), ..caller }, check, counters, now, mode)
            }
            Ok(_) => return None,
            Err(bad) => refuse_key(&policy, &bad, check, now, mode),
        };
        outcome.decision.degraded = !is_sound;
        if outcome.must_record && (!is_sound || self.control.queue.is_down()) {
            counters.refund(&outcome.record.charge);
            return None;
        }
        Some(outcome)
    }

    fn answer(&self, work: Work, outcomes: Vec<Option<Outcome>>, counters: &Counters) {
        for (job, outcome) in work.jobs.into_iter().zip(outcomes) {
            match (job, outcome) {
                (Job::Check(.., reply), Some(outcome)) => {
                    if let Some(unheard) = reply.send(outcome).err().filter(|it| it.record.is_charged()) {
                        self.fleet.refund(&unheard.record);
                    }
                }
                (Job::Read(reply), _) => drop(reply.send(counters.clone())),
                _ => {}
            }
        }
    }

    /// Decides what it may from this node's memory until Redis answers again.
    async fn ride_out(&mut self, waiting: &mut Vec<Work>, cause: &(dyn std::fmt::Display + Sync)) {
        tracing::error!(%cause, "cannot reach the shared counters; deciding rate limits from memory");
        let fleet = self.fleet;
        fleet.is_up.store(false, Relaxed);
        let mut is_back = std::pin::pin!(async {
            while fleet.link.reconnect().await.is_err() {
                tokio::time::sleep(RETRY).await;
            }
        });
        loop {
            self.gather(waiting);
            for work in waiting.drain(..) {
                let mut counters =
                    self.local.remove(&work.client).unwrap_or_else(|| self.mirrored(&work.client).counters);
                // The mirror overtakes this copy as every node's calls are recorded.
                self.control.ledger.read(&work.client, |mirror| {
                    if counters.is_behind(mirror) {
                        counters.clone_from(mirror);
                    }
                });
                let outcomes = self.work_on(&work, &mut counters, false);
                if self.local.len() < self.control.config().max_addresses {
                    self.local.insert(work.client.clone(), counters.clone());
                }
                self.answer(work, outcomes, &counters);
            }
            tokio::select! {
                () = &mut is_back => break,
                () = fleet.wake.notified() => {}
            }
        }
        self.local = HashMap::new();
        fleet.is_up.store(true, Relaxed);
        tracing::info!("the shared counters are back");
    }
}
