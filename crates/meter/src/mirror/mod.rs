//! This node's copy of the record: every client's counters, kept in step with the journal.
//!
//! Alone, these are the live counters, which checks charge themselves, and only events are followed. In a fleet
//! every stream is followed: that is what shows the whole fleet live, and what lost counters are rebuilt from.

mod activity;
mod readings;
mod recent;

use std::sync::Arc;

use hashbrown::HashSet;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::broadcast;
use weir_engine::counters::{Applied, Charge, Direction};
use weir_engine::ledger::SLOTS;
use weir_engine::policy::Erasure;
use weir_engine::record::Kind;
use weir_engine::{Counters, Ledger, Record, Text};
use weir_store::journal::{EVENTS, News, Position, Positions, READ_ROWS, batch};
use weir_store::{Coalesced, Folder, Store};

pub use activity::{Activity, GivenBack, Observer};
pub use readings::Readings;

use crate::{Clock, PolicyCache, Result, Tasks};
use recent::RecentEvents;

/// About 2,000 records, which take a few milliseconds to apply.
const LARGE_BATCH_BYTES: usize = 128 << 10;

/// Which of the journal's streams a mirror reads.
#[derive(Clone, Copy, PartialEq)]
pub enum Follows {
    Events,
    EveryStream,
}

pub struct MirrorParts {
    pub store: Store,
    pub policy: Arc<PolicyCache>,
    pub folder: Arc<Folder>,
    pub observer: Arc<dyn Observer>,
    pub clock: Clock,
    pub tasks: Tasks,
}

pub struct Mirror {
    parts: MirrorParts,
    follows: Follows,
    ledger: Ledger,
    /// Held while a batch is applied, so that it and `ledger` always hold the same batches.
    progress: Mutex<Progress>,
    /// Those that `ledger` has been cleared of.
    erasures: Mutex<HashSet<Erasure>>,
    following: Coalesced,
    /// The streams that it follows, of those that the journal last had.
    streams: Mutex<Vec<i64>>,
    usage_changes: broadcast::Sender<Arc<[Text]>>,
    given_back: broadcast::Sender<GivenBack>,
}

#[derive(Default)]
struct Progress {
    positions: Positions,
    recent: RecentEvents,
}

/// Whether the counters already hold a batch's charges.
#[derive(Clone, Copy, PartialEq)]
enum Charges {
    Made,
    ToMake,
}

impl Mirror {
    /// Loads the counters from the record.
    pub async fn open(parts: MirrorParts, follows: Follows, max_addresses: usize) -> Result<Self> {
        let mirror = Self {
            parts,
            follows,
            ledger: Ledger::new(max_addresses),
            progress: Mutex::default(),
            erasures: Mutex::default(),
            following: Coalesced::default(),
            streams: Mutex::new(vec![EVENTS]),
            usage_changes: broadcast::Sender::new(1024),
            given_back: broadcast::Sender::new(4096),
        };
        mirror.reload().await?;
        Ok(mirror)
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub fn readings(&self) -> Readings<'_> {
        Readings(&self.ledger)
    }

    /// The last batch of each stream that has been applied.
    pub fn positions(&self) -> Positions {
        self.progress.lock().positions.clone()
    }

    /// Stops batches from being applied, for a moment.
    pub fn pause(&self) -> Paused<'_> {
        Paused { progress: self.progress.lock(), ledger: &self.ledger }
    }

    /// Tells of clients whose quotas or budgets may have just crossed 80% or 100%, or been reset.
    pub fn usage_changes(&self) -> broadcast::Receiver<Arc<[Text]>> {
        self.usage_changes.subscribe()
    }

    /// Tells of each amount that is taken off a client's usage, just before [`Self::usage_changes`] does.
    pub fn given_back(&self) -> broadcast::Receiver<GivenBack> {
        self.given_back.subscribe()
    }

    /// Brings the counters up to everything that was committed before this call.
    pub async fn follow(self: &Arc<Self>) -> Result<()> {
        let mirror = self.clone();
        // In a task of its own, so that callers with a deadline cannot keep a long catch-up from ending.
        self.parts.tasks.detach(async move { mirror.following.run(mirror.read_new_batches()).await }).await
    }

    /// Applies one committed batch, unless that has been done. Says false if an earlier one of its stream is missing.
    pub fn apply(&self, Position { stream, seq }: Position, body: &[u8]) -> Result<bool> {
        let mut progress = self.progress.lock();
        let reached = progress.positions.entry(stream).or_default();
        if seq != *reached + 1 {
            return Ok(seq <= *reached);
        }
        *reached = seq;
        let activity = self.take_in(body, Charges::ToMake)?;
        if stream == EVENTS && self.follows == Follows::EveryStream {
            progress.recent.add(seq, body, &activity.noted);
        }
        Ok(true)
    }

    /// The same, without keeping this thread from checks for long.
    pub async fn apply_patiently(self: &Arc<Self>, position: Position, body: &[u8]) -> Result<bool> {
        if body.len() < LARGE_BATCH_BYTES {
            let is_applied = self.apply(position, body);
            tokio::task::coop::consume_budget().await;
            return is_applied;
        }
        let mirror = self.clone();
        let body = body.to_vec();
        aside(move || mirror.apply(position, &body)).await
    }

    /// Takes note of a committed batch of checks that charged these counters as they were decided.
    pub fn note_committed(&self, body: &[u8]) -> Result<()> {
        self.take_in(body, Charges::Made)?;
        Ok(())
    }

    /// Frees the counters of callers that have nothing left to remember.
    pub async fn sweep(self: &Arc<Self>) {
        let mirror = self.clone();
        // One client may have many users to look through.
        let sweep = move || {
            let Self { ledger, parts: MirrorParts { clock, .. }, .. } = &*mirror;
            for slot in 0..SLOTS {
                ledger.sweep_settled(slot, clock.settled(), clock.now());
            }
        };
        aside(sweep).await;
    }

    /// Drops the counters of the clients that the policy has newly erased, and gives the ids of those that had any.
    pub fn drop_erased(&self) -> Vec<Text> {
        let erasures: HashSet<Erasure> = self.parts.policy.snapshot().erasures().copied().collect();
        let mut carried_out = self.erasures.lock();
        let mut clients = Vec::new();
        for erasure in erasures.difference(&carried_out) {
            // A batch that is being applied may have been held against the policy before this erasure.
            let mut progress = self.progress.lock();
            if let Some(client) = self.ledger.erase(erasure) {
                progress.recent.forget(&client);
                clients.push(client);
            }
        }
        *carried_out = erasures;
        clients
    }

    /// One round trip, unless there is much to read or a node has joined.
    async fn read_new_batches(self: &Arc<Self>) -> Result<()> {
        loop {
            let positions = self.positions_in_streams();
            let news = News::after(&self.parts.store, &positions).await?;
            if news.history != self.parts.store.history() {
                self.enter_history(&news).await?;
                continue;
            }
            let is_followed = |stream: &i64| *stream == EVENTS || self.follows == Follows::EveryStream;
            let streams: Vec<i64> = news.folded.keys().copied().filter(is_followed).collect();
            if !streams.iter().eq(positions.keys()) {
                // An event that was read may settle a hold in a stream that was not.
                *self.streams.lock() = streams;
                continue;
            }
            for row in &news.rows {
                if !self.apply_patiently(row.position, &row.body()?).await? {
                    return self.start_over().await;
                }
            }
            if news.rows.len() < READ_ROWS {
                // This node's own folds never pass its positions, which may have moved on since it asked.
                let reached = self.positions_in_streams();
                let has_missed_some = reached.iter().any(|(stream, seq)| *seq < news.folded[stream]);
                return if has_missed_some { self.start_over().await } else { Ok(()) };
            }
        }
    }

    fn positions_in_streams(&self) -> Positions {
        let streams = self.streams.lock().clone();
        let progress = self.progress.lock();
        streams.into_iter().map(|stream| (stream, progress.positions.get(&stream).copied().unwrap_or(0))).collect()
    }

    /// The record may have gone back. A node alone can tell; in a fleet, others may have written on since.
    async fn enter_history(&self, news: &News) -> Result<()> {
        let MirrorParts { store, policy, .. } = &self.parts;
        let has_gone_back = news.events_seq < self.pause().events_seq() || news.revision < *policy.revisions().borrow();
        if has_gone_back || self.follows == Follows::EveryStream {
            tracing::warn!("PostgreSQL has been restarted, replaced or restored; reloading from it");
            policy.reload().await?;
            self.reload().await?;
        }
        store.enter_history(news.history);
        Ok(())
    }

    async fn start_over(&self) -> Result<()> {
        tracing::warn!("this node fell behind the journal; reloading its counters");
        self.reload().await
    }

    async fn reload(&self) -> Result<()> {
        let recovered = weir_store::recover(&self.parts.store, self.parts.clock.settled()).await?;
        {
            let mut progress = self.progress.lock();
            self.ledger.reload(recovered.slots, recovered.spend);
            // Whatever was committed after the snapshot is read by the next `follow`.
            *progress = Progress { positions: recovered.positions, recent: RecentEvents::default() };
        }
        self.erasures.lock().clear();
        self.parts.policy.edit(|policy| {
            for client in &recovered.new_clients {
                policy.meet(&client.id, &client.tier);
            }
        });
        // Another node's fold may have stored new clients in between.
        self.parts.policy.sync().await
    }

    fn take_in(&self, body: &[u8], charges: Charges) -> Result<Activity> {
        self.parts.folder.pace().note_committed(body.len());
        let mut activity = Activity::default();
        // Records are large, so the list must not be moved as it grows.
        activity.noted.reserve_exact(batch::frames(body).filter(|frame| !frame.is_plain()).count());
        for frame in batch::frames(body) {
            if frame.is_plain() {
                activity.plain_calls += 1;
                // It need not even be decoded.
                if charges == Charges::Made && activity.sample.is_some() {
                    continue;
                }
            }
            let record = frame.record()?;
            if charges == Charges::ToMake && record.is_charged() {
                self.charge(&record);
            }
            if frame.is_plain() {
                activity.sample = Some(record.client);
            } else {
                activity.noted.push(record);
            }
        }
        if charges == Charges::ToMake {
            self.parts.policy.meet_clients_in(activity.noted.iter());
        }
        self.parts.observer.observe(self.parts.clock.now(), &activity);
        self.announce(&activity.noted);
        Ok(activity)
    }

    fn charge(&self, record: &Record) {
        // What was on its way when its client was erased counts only in the totals.
        if self.parts.policy.read().has_erased(record) {
            self.ledger.spend().add(record, Applied::nothing(&record.charge).at);
        } else {
            self.ledger.apply(record);
        }
    }

    fn announce(&self, records: &[Record]) {
        for record in records {
            if matches!(record.kind, Kind::Correction(_)) && record.direction() == Direction::Remove {
                let _ = self.given_back.send(GivenBack { client: record.client.clone(), amounts: record.charge.used });
            }
        }
        let is_news = |record: &&Record| match record.kind {
            Kind::Event { .. } | Kind::Adjustment | Kind::Correction(_) => true,
            _ => record.notes.as_ref().is_some_and(|notes| notes.crossed_mark),
        };
        let mut clients: Vec<Text> = records.iter().filter(is_news).map(|record| record.client.clone()).collect();
        clients.dedup();
        if !clients.is_empty() {
            // It fails only when nobody listens.
            let _ = self.usage_changes.send(clients.into());
        }
    }
}

/// Does long work on another thread. A panic there is a panic here.
async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|failure| failure.try_into_panic()) {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and will drop this task.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// A mirror whose counters and recent events hold exactly the same batches.
pub struct Paused<'a> {
    progress: MutexGuard<'a, Progress>,
    ledger: &'a Ledger,
}

impl Paused<'_> {
    /// The last batch of events that they hold.
    pub fn events_seq(&self) -> i64 {
        self.progress.positions.get(&EVENTS).copied().unwrap_or(0)
    }

    /// The client's events from after batch `seq`, for another copy to apply.
    pub fn events_after(&self, seq: i64, client: &str) -> impl Iterator<Item = Charge> + use<'_> {
        self.progress.recent.after(seq, client)
    }

    pub fn read<T>(&self, client: &str, read: impl FnOnce(&Counters) -> T) -> T {
        self.ledger.read(client, read)
    }
}
