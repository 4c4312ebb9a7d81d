//! Where decided checks wait, in one open batch, for the writer to commit them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use tokio::sync::{Notify, SetOnce};
use weir_engine::Record;
use weir_engine::record::Kind;
use weir_store::journal::batch;

use crate::{Error, Result};

/// About 300,000 checks. Past it, calls are shed.
const MAX_QUEUED_BYTES: usize = 16 << 20;
const MAX_FILL_TURNS: usize = 3;

/// Becomes true once the batch is committed, or false once it is too late to wait for.
pub type Ticket = Arc<SetOnce<bool>>;

#[derive(Default)]
pub struct Batch {
    pub body: Vec<u8>,
    pub ticket: Ticket,
}

#[derive(Default)]
pub struct Queue {
    open: Mutex<Batch>,
    /// Changed only under the lock of `open`.
    is_down: AtomicBool,
    /// The records that there has been no room for in this outage.
    left_out: AtomicUsize,
    wake: Notify,
}

impl Queue {
    /// Queues records. Awaited ones are turned away while the store is down; the others wait for it.
    pub fn push<'a>(&self, records: impl Iterator<Item = &'a Record>, is_awaited: bool) -> Result<Ticket> {
        let mut open = self.open.lock();
        if is_awaited && self.is_down() {
            return Err(Error::STORE_DOWN);
        }
        if open.body.len() >= MAX_QUEUED_BYTES {
            if self.is_down() && self.left_out.fetch_add(records.count(), Relaxed) == 0 {
                tracing::error!("the queue for the store is full; calls are still decided, but no longer recorded");
            }
            return Err(Error::OVERLOADED);
        }
        if open.body.is_empty() {
            self.wake.notify_one();
        }
        for record in records {
            batch::push(&mut open.body, record, is_awaited && record.is_charged());
        }
        Ok(open.ticket.clone())
    }

    /// Whether the last batch could not be committed in time.
    pub fn is_down(&self) -> bool {
        self.is_down.load(Relaxed)
    }

    pub fn bytes(&self) -> usize {
        self.open.lock().body.len()
    }

    /// Waits until all that is queued now has been committed, or has failed to be.
    pub async fn flush(&self) {
        let ticket = self.open.lock().ticket.clone();
        self.wake.notify_one();
        ticket.wait().await;
    }

    /// Completes when there is something to write, or somebody waits for the open batch.
    pub async fn has_work(&self) {
        self.wake.notified().await;
    }

    /// Lets requests that have already arrived join the open batch. It never waits for more to come.
    pub async fn let_fill(&self, full_bytes: usize) {
        for _ in 0..MAX_FILL_TURNS {
            let before = self.bytes();
            // An HTTP/2 call takes two turns to get here: its connection's, and then its own.
            tokio::task::yield_now().await;
            tokio::task::yield_now().await;
            let after = self.bytes();
            if after == before || after >= full_bytes {
                return;
            }
        }
    }

    /// Takes the open batch, and opens the next.
    pub fn seal(&self) -> Batch {
        let mut open = self.open.lock();
        let body = Vec::with_capacity(open.body.len().clamp(1 << 12, 1 << 16));
        std::mem::replace(&mut open, Batch { body, ticket: Ticket::default() })
    }

    /// Answers everyone who is waiting, and returns the awaited records that were still queued.
    pub fn go_down(&self) -> Vec<Record> {
        let mut open = self.open.lock();
        self.is_down.store(true, Relaxed);
        let _ = open.ticket.set(false);
        let FailedBatch { refused, kept } = FailedBatch::split(&open.body);
        open.body = kept;
        refused
    }

    pub fn come_up(&self) {
        let mut open = self.open.lock();
        self.is_down.store(false, Relaxed);
        open.ticket = Ticket::default();
        let calls = self.left_out.swap(0, Relaxed);
        if calls > 0 {
            tracing::error!(calls, "some calls that were decided during the outage are missing from history");
        }
    }
}

/// A batch whose callers have been answered without it.
pub struct FailedBatch {
    /// The calls that needed it, and got a 503.
    pub refused: Vec<Record>,
    /// A body with the rest, which must still be recorded.
    pub kept: Vec<u8>,
}

impl FailedBatch {
    pub fn split(body: &[u8]) -> Self {
        let mut refused = Vec::new();
        let mut kept = Vec::new();
        for frame in batch::frames(body) {
            if frame.is_awaited() {
                refused.extend(frame.record().ok());
            } else {
                kept.extend_from_slice(frame.bytes);
            }
        }
        // This node has met these clients, and will not say so again.
        for record in refused.iter().filter(|record| record.first_seen_in().is_some()) {
            batch::push(&mut kept, &Record { kind: Kind::Free, ..record.clone() }, false);
        }
        Self { refused, kept }
    }
}
