//! On SQLite, checks commit to a file beside the database, and are drained into the journal from there.
//!
//! That is one `write` for a batch, and no check ever waits for SQLite's one writer.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use sqlx::AnyConnection;
use tokio::sync::{Mutex, Notify};

use super::scribe::Scribe;
use super::spool_file::{Place, SUFFIX, SpoolFile};
use super::{SOLE, append};
use crate::secrets::random_id;
use crate::store::Store;
use crate::upkeep::Coalesced;
use crate::{Control, Error, Result};

/// This much is drained at once, without waiting for upkeep.
const ROW_BYTES: usize = 256 << 10;
/// With this much undrained, the store counts as down.
const MAX_OPEN_BYTES: usize = 64 << 20;
/// A file of this size is replaced by one without the drained batches.
const FILE_BYTES: usize = 16 << 20;
/// If a drain takes longer, the file itself is synced.
const DRAIN_WAIT: Duration = Duration::from_millis(150);

pub struct Spool {
    place: Place,
    /// Held while the file is written, so that a batch lands in the row that it is marked with.
    state: Arc<Mutex<State>>,
    /// The last drain failed.
    is_stuck: AtomicBool,
    scribe: Scribe,
    draining: Coalesced,
    is_full: Notify,
}

struct State {
    /// `None` before the first batch, and after a failed one.
    file: Option<SpoolFile>,
    /// The journal row that `open` will be.
    seq: i64,
    open: Vec<u8>,
    /// The row before it, until that is known to be in the journal.
    sealed: Option<Arc<Vec<u8>>>,
}

impl State {
    fn new_file(&self, place: &Place) -> std::io::Result<SpoolFile> {
        let sealed = self.sealed.iter().map(|body| (self.seq - 1, &body[..]));
        place.replace(sealed.chain([(self.seq, &self.open[..])]))
    }

    /// The next row for the journal.
    fn seal(&mut self) -> Option<(i64, Arc<Vec<u8>>)> {
        if self.sealed.is_none() && !self.open.is_empty() {
            let room = Vec::with_capacity(self.open.len().min(2 * ROW_BYTES));
            self.sealed = Some(Arc::new(std::mem::replace(&mut self.open, room)));
            self.seq += 1;
        }
        Some((self.seq - 1, self.sealed.clone()?))
    }
}

/// The checks that a SQLite database's spool holds at one moment.
pub struct Spooled {
    place: Place,
    rows: BTreeMap<i64, Vec<u8>>,
}

impl Spooled {
    /// `None` on PostgreSQL.
    pub async fn read(store: &Store) -> Result<Option<Self>> {
        let Some(path) = store.beside(SUFFIX).map_err(failed)? else { return Ok(None) };
        let key = sqlx::query_scalar("SELECT value FROM meta WHERE name = 'spool_key'").fetch_optional(store.read());
        let place = Place { path, key: key.await?.unwrap_or_default() };
        Ok(Some(Self { rows: place.read().map_err(failed)?, place }))
    }

    /// Adds the rows that carry on from a database's journal, and then cuts the database's tie to this file,
    /// so that a restored backup takes nothing from it. Returns the next row's number, and the new key.
    pub async fn add_to(&self, connection: &mut AnyConnection) -> Result<(i64, i64)> {
        let sql = "SELECT MAX(COALESCE((SELECT folding FROM streams WHERE id = $1), 0),
                              COALESCE((SELECT MAX(seq) FROM journal WHERE stream = $1), 0)) + 1";
        let mut seq: i64 = sqlx::query_scalar(sql).bind(SOLE).fetch_one(&mut *connection).await?;
        while let Some(body) = self.rows.get(&seq) {
            // Only a fleet reads a row's time.
            append(connection, SOLE, seq, Default::default(), body).await?;
            seq += 1;
        }
        let sql = "INSERT INTO meta (name, value) VALUES ('spool_key', $1)
                   ON CONFLICT (name) DO UPDATE SET value = excluded.value";
        let key = random_id();
        sqlx::query(sql).bind(key).execute(connection).await?;
        Ok((seq, key))
    }
}

impl Spool {
    /// Takes in what the last server left. `None` on PostgreSQL.
    pub async fn open(store: &Store) -> Result<Option<Self>> {
        let Some(left) = Spooled::read(store).await? else { return Ok(None) };
        let (seq, key) = left.add_to(&mut *store.checks.take().await?).await?;
        store.sync().await?;
        left.place.remove().map_err(failed)?;
        Ok(Some(Self {
            place: Place { key, ..left.place },
            state: Arc::new(Mutex::new(State { file: None, seq, open: Vec::new(), sealed: None })),
            is_stuck: AtomicBool::new(false),
            scribe: Scribe::start().map_err(failed)?,
            draining: Coalesced::default(),
            is_full: Notify::new(),
        }))
    }

    /// Once this returns, the batch survives `kill -9`. If it fails, is abandoned or `is_too_late` when the
    /// write ends, the batch is never drained, and the next one replaces the file.
    pub(super) async fn append(&self, body: &[u8], is_too_late: impl Fn() -> bool) -> Result<()> {
        let mut state = self.state.clone().lock_owned().await;
        if self.is_stuck() || state.open.len() >= MAX_OPEN_BYTES {
            return Err(Error::STORE_DOWN);
        }
        let (place, batch) = (self.place.clone(), body.to_vec());
        let write = move || {
            let mut file = state.file.take().map_or_else(|| state.new_file(&place), Ok)?;
            file.append(state.seq, &batch).map(|()| (state, file))
        };
        let (mut state, file) = self.scribe.run(write).await.map_err(failed)?;
        if is_too_late() {
            return Err(Error::STORE_DOWN);
        }
        state.file = Some(file);
        state.open.extend_from_slice(body);
        if state.open.len() >= ROW_BYTES {
            self.is_full.notify_one();
        }
        Ok(())
    }

    pub fn is_stuck(&self) -> bool {
        self.is_stuck.load(Relaxed)
    }

    /// For a clean stop, once all is drained and synced: the database is then one file again.
    pub fn remove(&self) -> Result<()> {
        self.place.remove().map_err(failed)
    }

    async fn shorten(&self) -> Result<()> {
        let (mut state, place) = (self.state.clone().lock_owned().await, self.place.clone());
        if state.file.as_ref().is_none_or(|file| file.bytes < FILE_BYTES) {
            return Ok(());
        }
        on_a_thread(move || {
            let new = state.new_file(&place)?;
            let old = state.file.replace(new);
            // Closing the old file frees its pages, which takes milliseconds.
            drop((state, old));
            Ok(())
        })
        .await
    }
}

/// Runs until the service stops.
pub async fn drain_when_full(control: Control) {
    let Some(spool) = &control.spool else { return };
    while control.closed.run_until_cancelled(spool.is_full.notified()).await.is_some() {
        // A failure is reported, and tried again, with the next batch.
        let _ = control.drain_spool().await;
    }
}

impl Control {
    /// Brings every check that was answered before this call into the journal.
    pub(crate) async fn drain_spool(&self) -> Result<()> {
        let Some(spool) = &self.spool else { return Ok(()) };
        let drain = async {
            let has_leftover = spool.state.lock().await.sealed.is_some();
            for _ in 0..=usize::from(has_leftover) {
                let Some((seq, body)) = spool.state.lock().await.seal() else { break };
                // If an earlier try did land, this one changes nothing.
                let write = async { append(&mut *self.store.checks.take().await?, SOLE, seq, self.now(), &body).await };
                let written = write.await;
                spool.is_stuck.store(written.is_err(), Relaxed);
                written?;
                self.follower.positions.lock().insert(SOLE, seq);
                self.unsynced.store(true, Relaxed);
                spool.state.lock().await.sealed = None;
            }
            Ok(())
        };
        spool.draining.run(drain).await
    }

    /// Makes every check that was answered before this call survive a power cut. PostgreSQL sees to that itself.
    pub async fn sync_checks(&self) -> Result<()> {
        let (Some(spool), control) = (&self.spool, self.clone()) else { return Ok(()) };
        let drained = tokio::time::timeout(DRAIN_WAIT, self.detach(async move { control.drain_spool().await })).await;
        if self.unsynced.swap(false, Relaxed) {
            self.store.sync().await.inspect_err(|_| self.unsynced.store(true, Relaxed))?;
        }
        if let Ok(Ok(())) = drained {
            return spool.shorten().await;
        }
        let place = spool.place.clone();
        on_a_thread(move || place.sync()).await?;
        drained.unwrap_or(Ok(()))
    }
}

/// A disk can hang, and the rest of the service must not.
async fn on_a_thread<T: Send + 'static>(work: impl FnOnce() -> std::io::Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|cause| Error::Internal(cause.to_string()))?.map_err(failed)
}

fn failed(cause: std::io::Error) -> Error {
    sqlx::Error::Io(cause).into()
}
