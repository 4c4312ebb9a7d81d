//! The group commit: checks queue here, and one task writes all that is queued as one journal row.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, SetOnce};
use tokio::time::{sleep, timeout};
use weir_engine::Record;
use weir_engine::record::Kind;

use super::{append, batch};
use crate::{Control, Error, Result};

/// About 300,000 checks. Past it, calls are shed.
const MAX_QUEUED_BYTES: usize = 16 << 20;
/// A batch of this size shares the cost of its commit among enough calls.
const FULL_BYTES: usize = 32 << 10;
const MAX_FILL_TURNS: usize = 8;
/// A write that takes this long is given up, and its connection with it.
const GIVE_UP: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(100);
/// An idle node still tries its store this often, so that it notices a loss and retakes its lock.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// Becomes true once the batch is committed, or false once it is too late to wait for.
pub type Ticket = Arc<SetOnce<bool>>;

#[derive(Default)]
struct Batch {
    body: Vec<u8>,
    ticket: Ticket,
}

#[derive(Default)]
pub struct Queue {
    open: Mutex<Batch>,
    /// Changed only under the lock of `open`.
    is_down: AtomicBool,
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
            return Err(Error::OVERLOADED);
        }
        if open.body.is_empty() {
            self.wake.notify_one();
        }
        records.for_each(|record| batch::push(&mut open.body, record, is_awaited && record.is_charged()));
        Ok(open.ticket.clone())
    }

    pub fn is_down(&self) -> bool {
        self.is_down.load(Relaxed)
    }

    /// Waits until all that is queued now has been committed, or has failed to be.
    pub async fn flush(&self) -> bool {
        let ticket = self.open.lock().ticket.clone();
        self.wake.notify_one();
        *ticket.wait().await
    }

    /// Lets requests that have already arrived join the open batch. It never waits for more to come.
    async fn let_fill(&self) {
        let length = || self.open.lock().body.len();
        for _ in 0..MAX_FILL_TURNS {
            let before = length();
            tokio::task::yield_now().await;
            if length() == before || length() >= FULL_BYTES {
                return;
            }
        }
    }

    fn seal(&self) -> Batch {
        let mut open = self.open.lock();
        let body = Vec::with_capacity(open.body.len().clamp(1 << 12, 1 << 16));
        std::mem::replace(&mut open, Batch { body, ticket: Ticket::default() })
    }

    /// Answers everyone who is waiting, and returns the awaited records that were still queued.
    fn go_down(&self) -> Vec<Record> {
        let mut open = self.open.lock();
        self.is_down.store(true, Relaxed);
        let _ = open.ticket.set(false);
        take_awaited(&mut open.body)
    }

    fn come_up(&self) {
        let mut open = self.open.lock();
        self.is_down.store(false, Relaxed);
        open.ticket = Ticket::default();
    }
}

fn take_awaited(body: &mut Vec<u8>) -> Vec<Record> {
    let (awaited, kept): (Vec<_>, Vec<_>) = batch::frames(body).partition(|frame| frame.is_awaited());
    let awaited: Vec<Record> = awaited.into_iter().filter_map(|frame| frame.record().ok()).collect();
    *body = kept.into_iter().flat_map(|frame| frame.bytes).copied().collect();
    // This node has met these clients, and will not say so again.
    for record in awaited.iter().filter(|record| record.first_seen_in().is_some()) {
        batch::push(body, &Record { kind: Kind::Free, ..record.clone() }, false);
    }
    awaited
}

/// Runs until the service stops and the queue is empty.
pub async fn write_checks(control: Control) {
    let mut seq = control.follower.positions.lock().get(&control.stream).copied().unwrap_or(0);
    loop {
        let is_last = tokio::select! {
            biased;
            () = control.closed.cancelled() => true,
            () = control.queue.wake.notified() => false,
            () = sleep(HEARTBEAT), if !control.store.is_sqlite() => {
                seq += 1;
                control.commit(control.queue.seal(), seq).await;
                continue;
            }
        };
        control.queue.let_fill().await;
        let batch = control.queue.seal();
        if batch.body.is_empty() {
            let _ = batch.ticket.set(true);
        } else {
            seq += 1;
            control.commit(batch, seq).await;
        }
        if is_last {
            return;
        }
    }
}

impl Control {
    async fn commit(&self, Batch { body, ticket }: Batch, seq: i64) {
        let fail = || {
            let _ = ticket.set(false);
            self.queue.go_down().iter().for_each(|record| self.refund(record));
        };
        let written = {
            let mut write = std::pin::pin!(async {
                let mut writer = self.store.checks.take().await?;
                // Callers who were told 503 while the connection was awaited must not be charged after all.
                let is_written =
                    !ticket.initialized() && append(&mut writer, self.stream, seq, self.now(), &body).await?;
                if is_written { Ok(()) } else { Err(Error::STORE_DOWN) }
            });
            match timeout(self.store_timeout, &mut write).await {
                Ok(written) => written,
                Err(_) => {
                    tracing::warn!("the store is slow; deciding from memory until it answers");
                    fail();
                    timeout(GIVE_UP, write).await.unwrap_or(Err(Error::STORE_DOWN))
                }
            }
        };
        let body = match written {
            Ok(()) => Some(body),
            Err(cause) => {
                tracing::error!(%cause, "cannot write to the store; deciding from memory until it is back");
                fail();
                self.resolve(seq, body).await
            }
        };
        let Some(body) = body else { return };
        let is_late = ticket.set(true).is_err();
        self.absorb_own(seq, &body);
        self.unsynced.store(true, Relaxed);
        if is_late {
            self.queue.come_up();
            tracing::info!("the store is back");
        }
    }

    /// Retries until it is known what batch `seq` holds. If the first write was lost, the calls that got a
    /// 503 are refunded, and only the others are written in its place.
    async fn resolve(&self, seq: i64, body: Vec<u8>) -> Option<Vec<u8>> {
        let mut kept = body.clone();
        let awaited = take_awaited(&mut kept);
        loop {
            self.store.checks.close().await;
            if let Ok(Ok(first_landed)) = timeout(GIVE_UP, self.replace_own(seq, &kept)).await {
                if !self.store.is_sqlite() {
                    self.reconnected.notify_waiters();
                }
                if first_landed {
                    return Some(body);
                }
                awaited.iter().for_each(|record| self.refund(record));
                return Some(kept);
            }
            self.closed.run_until_cancelled(sleep(RETRY)).await?;
        }
    }

    /// Writes `body` as batch `seq`, and says whether another one was there first.
    async fn replace_own(&self, seq: i64, body: &[u8]) -> Result<bool> {
        let mut writer = self.store.checks.take().await?;
        // A node that was cut off for long may have had its stream cleared away.
        let sql = "INSERT INTO streams (id, folded, folding, seen) VALUES ($1, $2, $2, $3)
                   ON CONFLICT (id) DO UPDATE SET seen = excluded.seen RETURNING folding";
        let query = sqlx::query_scalar(sql).bind(self.stream).bind(seq - 1).bind(self.now().0);
        let folding: i64 = query.fetch_one(&mut *writer).await?;
        if folding >= seq {
            return Ok(true);
        }
        if append(&mut writer, self.stream, seq, self.now(), body).await? {
            return Ok(false);
        }
        let sql = "SELECT body FROM journal WHERE stream = $1 AND seq = $2";
        let stored: Vec<u8> = sqlx::query_scalar(sql).bind(self.stream).bind(seq).fetch_one(&mut *writer).await?;
        Ok(batch::unpack(&stored)? != body)
    }
}
