//! Counters shared through Valkey or Redis, which make several nodes enforce one limit.
//!
//! The decision stays in the engine. A node reads a client's state, decides every call that is waiting
//! on that client, and writes what that changed if nobody else has meanwhile. Redis holds nothing that the
//! record does not: a state that is missing or behind is rebuilt from this node's mirror.

mod board;
mod commands;
mod draft;
mod exchange;
mod inbox;
mod outage;
mod proposal;
mod redis;
mod replica;
mod reserved;
mod state;
mod work;

use std::sync::Arc;
use std::time::Instant;

use hashbrown::HashSet;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use weir_engine::caller::Named;
use weir_engine::{Check, Counters, Mode, Outcome, Record, Text, refuse_key};
use weir_store::Store;

use super::Node;
use crate::{Error, Result, Tasks};
use exchange::Exchange;
use inbox::Inbox;
use redis::Redis;
use reserved::Reservations;
use work::{ClientJob, Job};

const COUNTERS_DOWN: Error = Error::Unavailable("the shared counters cannot be reached just now");
/// Losing to other nodes is no outage, so work waits this many times as long for its turn as for a store.
const TURN_TIMEOUTS: u32 = 25;

pub struct Shared {
    node: Node,
    inbox: Inbox,
    redis: Redis,
    reservations: Reservations,
}

impl Shared {
    /// Connects, and starts the tasks that talk to Redis.
    pub async fn start(urls: &str, store: Store, node: Node, tasks: &Tasks) -> Result<Arc<Self>> {
        let redis = Redis::connect(urls, store, node.store_timeout, tasks).await?;
        let shared = Arc::new(Self {
            node,
            inbox: Inbox::default(),
            redis: redis.clone(),
            reservations: Reservations::default(),
        });
        tasks.spawn_until_closed("sharing counters", Exchange::new(shared.clone(), redis, tasks.clone()).run());
        tasks.spawn_until_closed("sharing reservations", shared.clone().unpin_ended_reservations());
        Ok(shared)
    }

    pub fn node(&self) -> &Node {
        &self.node
    }

    pub fn is_up(&self) -> bool {
        self.redis.is_up()
    }

    /// Decides valid checks against the shared counters, and charges them there.
    pub async fn decide(&self, checks: &[Check], mode: Mode) -> Result<Vec<Outcome>> {
        let callers: Vec<Named> = checks.iter().map(Check::named).collect();
        let knows_keys = self.learn_keys_of(&callers).await;
        let began = Instant::now();
        loop {
            let mut decided = Decided { shared: self, outcomes: Vec::with_capacity(checks.len()) };
            for reply in self.submit_checks(checks, mode, knows_keys)? {
                decided.outcomes.extend(reply.await.ok());
            }
            if decided.outcomes.len() < checks.len() {
                return Err(COUNTERS_DOWN);
            }
            if self.confirm(&decided.outcomes).await? {
                return Ok(std::mem::take(&mut decided.outcomes));
            }
            drop(decided);
            if began.elapsed() > self.node.store_timeout * TURN_TIMEOUTS {
                return Err(Error::OVERLOADED);
            }
            // Nodes that race for the end of a budget may each have given way, and must not come back in step.
            sleep(began.elapsed().min(self.node.store_timeout).mul_f64(fastrand::f64())).await;
        }
    }

    pub async fn read(&self, client: &str) -> Counters {
        let (reply, stored) = oneshot::channel();
        if self.inbox.submit([ClientJob { client: client.into(), job: Job::Read(reply) }]).is_ok()
            && let Ok(counters) = stored.await
        {
            return counters;
        }
        // Anybody can ask about a caller that has no state, so it is the asker that waits for the record.
        self.catch_up_mirror().await;
        self.node.mirror.ledger().read(client, Counters::clone)
    }

    /// Carries the events that the mirror has applied into these clients' shared state. If that fails,
    /// whichever node next touches the client does it.
    pub async fn refresh(&self, clients: impl Iterator<Item = &Text>) {
        self.do_for_each(clients, Job::Read).await;
    }

    /// Deletes the shared state of clients that have been erased.
    pub async fn forget(&self, clients: Vec<Text>) -> Result<()> {
        if self.do_for_each(clients.iter(), Job::Forget).await { Ok(()) } else { Err(COUNTERS_DOWN) }
    }

    /// Says whether every job was done.
    async fn do_for_each<T>(&self, clients: impl Iterator<Item = &Text>, job: fn(oneshot::Sender<T>) -> Job) -> bool {
        let mut jobs = Vec::new();
        let mut replies = Vec::new();
        for client in clients.collect::<HashSet<_>>() {
            let (reply, done) = oneshot::channel();
            jobs.push(ClientJob { client: client.clone(), job: job(reply) });
            replies.push(done);
        }
        let mut are_done = jobs.is_empty() || self.inbox.submit(jobs).is_ok();
        for reply in replies {
            are_done &= reply.await.is_ok();
        }
        are_done
    }

    /// If it cannot be queued, the charge lasts until the client pauses.
    pub fn take_back(&self, record: &Record) {
        self.unreserve(&record.charge);
        let job = Job::TakeBack(record.charge.clone());
        let _ = self.inbox.submit([ClientJob { client: record.client.clone(), job }]);
    }

    /// Says whether every key among these that is still unknown is truly so.
    pub async fn learn_keys_of(&self, callers: &[Named<'_>]) -> bool {
        let has_unknown_key = |caller: &Named| {
            let policy = self.node.policy.read();
            caller.key.is_some()
                && policy.identify(*caller, self.node.clock.now()).is_err_and(|bad| bad.owner.is_none())
        };
        !callers.iter().any(has_unknown_key) || self.learn_new_keys().await
    }

    pub async fn learn_new_keys(&self) -> bool {
        self.ask_database(self.node.policy.sync()).await
    }

    /// Says whether the mirror now holds all that the record did when this was called.
    async fn catch_up_mirror(&self) -> bool {
        self.ask_database(self.node.mirror.follow()).await
    }

    /// Leaves half of a call's wait for Redis.
    async fn ask_database(&self, read: impl Future<Output = Result<()>>) -> bool {
        !self.node.queue.is_down() && matches!(timeout(self.node.store_timeout / 2, read).await, Ok(Ok(())))
    }

    /// One reply for each check. A key that opens nothing is answered here.
    fn submit_checks(&self, checks: &[Check], mode: Mode, knows_keys: bool) -> Result<Vec<oneshot::Receiver<Outcome>>> {
        let policy = self.node.policy.read();
        let now = self.node.clock.now();
        let mut jobs = Vec::with_capacity(checks.len());
        let mut replies = Vec::with_capacity(checks.len());
        for check in checks {
            let (reply, outcome) = oneshot::channel();
            replies.push(outcome);
            match self.node.mirror.ledger().identify(&policy, check.named(), now) {
                Ok(caller) => {
                    let job = Job::Check { check: check.clone(), mode, reply };
                    jobs.push(ClientJob { client: caller.client, job });
                }
                Err(bad) => {
                    let mut outcome = refuse_key(&policy, &bad, check, now, mode);
                    outcome.decision.degraded = !knows_keys;
                    let _ = reply.send(outcome);
                }
            }
        }
        self.inbox.submit(jobs)?;
        Ok(replies)
    }
}

/// Calls that have been charged in Redis. Those that are still here when it is dropped are taken back.
struct Decided<'a> {
    shared: &'a Shared,
    outcomes: Vec<Outcome>,
}

impl Drop for Decided<'_> {
    fn drop(&mut self) {
        for outcome in self.outcomes.iter().filter(|outcome| outcome.record.is_charged()) {
            self.shared.take_back(&outcome.record);
        }
    }
}
