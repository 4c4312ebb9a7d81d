//! The group commit: one task writes all the checks that are queued as one batch.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::queue::{Batch, take_awaited};
use super::{Spool, Ticket, append, batch};
use crate::{Control, Error, Result};

/// A batch of this size shares the cost of its commit among enough calls.
const FULL_ROW_BYTES: usize = 32 << 10;
/// The spool costs far less, and smaller batches let callers work while the next one is decided.
const FULL_SPOOL_BYTES: usize = 1 << 10;
/// A write that takes this long is given up, and its connection with it.
const GIVE_UP: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(100);
/// An idle node still tries its store this often, so that it notices a loss and retakes its lock.
const HEARTBEAT: Duration = Duration::from_secs(1);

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
        control.queue.let_fill(if control.spool.is_some() { FULL_SPOOL_BYTES } else { FULL_ROW_BYTES }).await;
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
    async fn commit(&self, Batch { mut body, ticket }: Batch, seq: i64) {
        let written = self.write_in_time(seq, &body, &ticket).await;
        if let Err(cause) = &written {
            tracing::error!(%cause, "cannot write to the store; deciding from memory until it is back");
            self.fail(&ticket);
        }
        let is_late = ticket.set(true).is_err();
        if is_late {
            let Some(stored) = self.resolve(seq, body, written.is_ok()).await else { return };
            body = stored;
        }
        self.absorb_own(seq, &body);
        if is_late {
            self.queue.come_up();
            tracing::info!("the store is back");
        }
    }

    /// Answers the batch's callers, and those behind it, without the store.
    fn fail(&self, ticket: &Ticket) {
        let _ = ticket.set(false);
        self.queue.go_down().iter().for_each(|record| self.refund(record));
    }

    async fn write_in_time(&self, seq: i64, body: &[u8], ticket: &Ticket) -> Result<()> {
        let mut write = std::pin::pin!(async {
            if let Some(spool) = &self.spool {
                return spool.append(body, || ticket.initialized()).await;
            }
            let mut writer = self.store.checks.take().await?;
            // Callers who were told 503 while the connection was awaited must not be charged after all.
            let is_written = !ticket.initialized() && append(&mut writer, self.stream, seq, self.now(), body).await?;
            if is_written { Ok(()) } else { Err(Error::STORE_DOWN) }
        });
        if let Ok(written) = timeout(self.store_timeout, &mut write).await {
            return written;
        }
        tracing::warn!("the store is slow; deciding from memory until it answers");
        self.fail(ticket);
        timeout(GIVE_UP, write).await.unwrap_or(Err(Error::STORE_DOWN))
    }

    /// Retries until batch `seq` is stored without the calls that got a 503, and refunds those. Only in a
    /// fleet can the first write stand instead. Returns what the batch holds.
    async fn resolve(&self, seq: i64, body: Vec<u8>, mut is_connected: bool) -> Option<Vec<u8>> {
        let mut kept = body.clone();
        let awaited = take_awaited(&mut kept);
        loop {
            // Behind a spool, a slow write is no reason to wait for SQLite's writer.
            if !is_connected && self.spool.as_ref().is_none_or(Spool::is_stuck) {
                self.store.checks.close().await;
            }
            if let Ok(Ok(first_stands)) = timeout(GIVE_UP, self.write_again(seq, &kept)).await {
                if !is_connected && !self.store.is_sqlite() {
                    self.reconnected.notify_waiters();
                }
                if first_stands {
                    return Some(body);
                }
                awaited.iter().for_each(|record| self.refund(record));
                return Some(kept);
            }
            is_connected = false;
            self.closed.run_until_cancelled(sleep(RETRY)).await?;
        }
    }

    /// Writes `body` as batch `seq`, and says whether another one stands in its place.
    async fn write_again(&self, seq: i64, body: &[u8]) -> Result<bool> {
        if let Some(spool) = &self.spool {
            self.drain_spool().await?;
            return spool.append(body, || false).await.map(|()| false);
        }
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
        // Alone, nobody has read the first write. In a fleet, other nodes may have counted it.
        if self.fleet.is_none() {
            let replace = sqlx::query("UPDATE journal SET body = $3 WHERE stream = $1 AND seq = $2");
            replace.bind(self.stream).bind(seq).bind(batch::pack(body)).execute(&mut *writer).await?;
            return Ok(false);
        }
        let sql = "SELECT body FROM journal WHERE stream = $1 AND seq = $2";
        let stored: Vec<u8> = sqlx::query_scalar(sql).bind(self.stream).bind(seq).fetch_one(&mut *writer).await?;
        Ok(batch::unpack(&stored)? != body)
    }
}
