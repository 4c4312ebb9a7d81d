//! Counters shared through Valkey or Redis, which make several nodes enforce one limit.
//!
//! The decision stays in the engine. A node reads a client's state, decides every call that is waiting
//! on that client, and writes the state back if nobody else has meanwhile. Redis holds nothing that the
//! record does not: a state that is missing or behind is rebuilt from this node's mirror.

mod exchange;
mod link;
mod recent;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use weir_engine::counters::Charge;
use weir_engine::{Check, Counters, Mode, Outcome, Record, Text};

pub use exchange::exchange;

use crate::store::Store;
use crate::{Control, Error, Result};

/// Past this many waiting jobs, calls are shed.
const MAX_JOBS: usize = 100_000;
const COUNTERS_DOWN: Error = Error::Unavailable("the shared counters cannot be reached just now");

/// Something to do with one client's shared state. A reply that is dropped means failure.
enum Job {
    Check(Check, Mode, oneshot::Sender<Outcome>),
    Read(oneshot::Sender<Counters>),
    Refund(Charge),
}

pub struct Fleet {
    link: link::Link,
    jobs: Mutex<Vec<(Text, Job)>>,
    wake: Notify,
    is_up: AtomicBool,
    events: Mutex<recent::RecentEvents>,
}

impl Fleet {
    pub async fn connect(url: &str, store: &Store) -> Result<Self> {
        Ok(Self {
            link: link::Link::connect(url, store.identity().await?).await?,
            jobs: Mutex::default(),
            wake: Notify::new(),
            is_up: AtomicBool::new(true),
            events: Mutex::default(),
        })
    }

    pub fn is_up(&self) -> bool {
        self.is_up.load(Relaxed)
    }

    /// Decides valid checks against the shared counters, and charges them there.
    pub async fn decide(&self, control: &Control, checks: &[Check], mode: Mode) -> Result<Vec<Outcome>> {
        let named: Vec<_> = checks.iter().map(Check::named).collect();
        let knows_keys = control.know_keys(named.into_iter()).await;
        let mut replies = Vec::with_capacity(checks.len());
        let mut jobs = Vec::with_capacity(checks.len());
        {
            let (policy, now) = (control.policy(), control.now());
            for check in checks {
                let (reply, outcome) = oneshot::channel();
                replies.push(outcome);
                match control.ledger.identify(&policy, check.named(), now) {
                    Ok(caller) => jobs.push((caller.client, Job::Check(check.clone(), mode, reply))),
                    Err(bad) => {
                        let mut outcome = weir_engine::refuse_key(&policy, &bad, check, now, mode);
                        outcome.decision.degraded = !knows_keys;
                        drop(reply.send(outcome));
                    }
                }
            }
        }
        self.submit(jobs)?;

        let mut outcomes = Vec::with_capacity(checks.len());
        for reply in replies {
            outcomes.extend(reply.await.ok());
        }
        if outcomes.len() < checks.len() {
            outcomes.iter().filter(|it| it.record.is_charged()).for_each(|it| self.refund(&it.record));
            return Err(COUNTERS_DOWN);
        }
        Ok(outcomes)
    }

    /// `None` while the shared counters cannot be reached.
    pub async fn read(&self, client: &str) -> Option<Counters> {
        let (reply, counters) = oneshot::channel();
        self.submit(vec![(client.into(), Job::Read(reply))]).ok()?;
        counters.await.ok()
    }

    /// Carries the events that this node has absorbed into these clients' shared state. If that fails,
    /// whichever node next touches the client does it.
    pub async fn spread(&self, clients: impl Iterator<Item = &Text>) {
        let read = |client: &Text| {
            let (reply, counters) = oneshot::channel();
            ((client.clone(), Job::Read(reply)), counters)
        };
        let (jobs, replies): (Vec<_>, Vec<_>) =
            clients.collect::<hashbrown::HashSet<_>>().into_iter().map(read).unzip();
        if self.submit(jobs).is_ok() {
            for reply in replies {
                let _ = reply.await;
            }
        }
    }

    pub fn refund(&self, record: &Record) {
        let _ = self.submit(vec![(record.client.clone(), Job::Refund(record.charge.clone()))]);
    }

    pub fn remember_events(&self, seq: i64, records: Vec<Record>) {
        self.events.lock().add(seq, records);
    }

    /// The mirror has been reloaded, up to this batch of events.
    pub fn forget_events(&self, seq: i64) {
        *self.events.lock() = recent::RecentEvents::starting_after(seq);
    }

    fn submit(&self, new: Vec<(Text, Job)>) -> Result<()> {
        let mut jobs = self.jobs.lock();
        if jobs.len() >= MAX_JOBS {
            return Err(Error::OVERLOADED);
        }
        jobs.extend(new);
        self.wake.notify_one();
        Ok(())
    }
}
