//! On SQLite, checks commit to a file beside the database, and are drained into the journal from there.
//!
//! That is one `write` for a batch, and no check ever waits for SQLite's one writer.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use sqlx::AnyConnection;
use tokio::sync::Notify;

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

pub struct Spool {
    place: Place,
    state: Mutex<State>,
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
    /// The last drain failed.
    is_stuck: bool,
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
        let state = Mutex::new(State { file: None, seq, open: Vec::new(), sealed: None, is_stuck: false });
        Ok(Some(Self {
            place: Place { key, ..left.place },
            state,
            draining: Coalesced::default(),
            is_full: Notify::new(),
        }))
    }

    /// Once this returns, the batch survives `kill -9`. If it fails, the batch is surely not there.
    pub(super) fn append(&self, body: &[u8]) -> Result<()> {
        let mut state = self.state.lock();
        if state.is_stuck || state.open.len() >= MAX_OPEN_BYTES {
            return Err(Error::STORE_DOWN);
        }
        let mut file = state.file.take().map_or_else(|| self.new_file(&state), Ok)?;
        file.append(state.seq, body).map_err(failed)?;
        state.file = Some(file);
        state.open.extend_from_slice(body);
        if state.open.len() >= ROW_BYTES {
            self.is_full.notify_one();
        }
        Ok(())
    }

    pub fn is_stuck(&self) -> bool {
        self.state.lock().is_stuck
    }

    /// For a clean stop, once all is drained and synced: the database is then one file again.
    pub fn remove(&self) -> Result<()> {
        self.place.remove().map_err(failed)
    }

    fn new_file(&self, state: &State) -> Result<SpoolFile> {
        let sealed = state.sealed.iter().map(|body| (state.seq - 1, &body[..]));
        self.place.replace(sealed.chain([(state.seq, &state.open[..])])).map_err(failed)
    }

    /// The next row for the journal.
    fn seal(&self) -> Option<(i64, Arc<Vec<u8>>)> {
        let mut state = self.state.lock();
        if state.sealed.is_none() && !state.open.is_empty() {
            let room = Vec::with_capacity(state.open.len().min(2 * ROW_BYTES));
            state.sealed = Some(Arc::new(std::mem::replace(&mut state.open, room)));
            state.seq += 1;
        }
        Some((state.seq - 1, state.sealed.clone()?))
    }

    fn note_drained(&self) {
        let mut state = self.state.lock();
        (state.sealed, state.is_stuck) = (None, false);
        if state.file.as_ref().is_some_and(|file| file.bytes >= FILE_BYTES)
            && let Ok(new) = self.new_file(&state)
        {
            // Closing the old file frees its pages, which takes milliseconds.
            let old = state.file.replace(new);
            tokio::task::spawn_blocking(move || drop(old));
        }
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
            let has_leftover = spool.state.lock().sealed.is_some();
            for (seq, body) in std::iter::from_fn(|| spool.seal()).take(1 + usize::from(has_leftover)) {
                // If an earlier try did land, this one changes nothing.
                let written =
                    async { append(&mut *self.store.checks.take().await?, SOLE, seq, self.now(), &body).await };
                if let Err(cause) = written.await {
                    spool.state.lock().is_stuck = true;
                    return Err(cause);
                }
                self.follower.positions.lock().insert(SOLE, seq);
                self.unsynced.store(true, Relaxed);
                spool.note_drained();
            }
            Ok(())
        };
        spool.draining.run(drain).await
    }
}

fn failed(cause: std::io::Error) -> Error {
    sqlx::Error::Io(cause).into()
}
