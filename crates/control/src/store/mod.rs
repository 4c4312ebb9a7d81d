//! The database. SQL is written once for SQLite and PostgreSQL; what differs in it is in this module.
//!
//! Use only `BIGINT`, `TEXT` and `BYTEA` columns, `$1` placeholders, and `CAST(… AS BIGINT)` around sums.

mod bulk;
mod lane;
pub(crate) mod migrate;
mod target;

use std::path::PathBuf;
use std::time::Duration;

use sqlx::any::AnyPoolOptions;
use sqlx::{Any, AnyConnection, AnyPool, AssertSqlSafe, Transaction};

pub use bulk::Rows;
pub use lane::{Lane, Writer};
pub use target::Tenancy;
pub(crate) use target::{IN_USE, Target, create_private};

use crate::{Error, Result};

const READERS: u32 = 8;
const READ_PATIENCE: Duration = Duration::from_secs(30);
const READER_WAIT: Duration = Duration::from_secs(5);

pub struct Store {
    target: Target,
    readers: AnyPool,
    /// Each kind of work writes on a connection of its own. On SQLite they are one, taken in turn.
    pub(crate) checks: Lane,
    pub(crate) events: Lane,
    pub(crate) upkeep: Lane,
    changes: Lane,
    /// Held for the life of the process, to turn a second server away from a SQLite file.
    file_lock: parking_lot::Mutex<Option<std::fs::File>>,
}

impl Store {
    /// Opens the database, creating or upgrading it if need be. A visitor does neither: it may be of
    /// another version than the server beside it.
    pub async fn open(url: &str, tenancy: Tenancy) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let target = Target::parse(url)?;
        let file_lock = parking_lot::Mutex::new(target.prepare_file(tenancy)?);
        let checks = Lane::new(target.clone(), Some(tenancy));
        let lane = || if target.is_sqlite() { checks.clone() } else { Lane::new(target.clone(), None) };
        let (events, upkeep, changes) = (lane(), lane(), lane());
        if tenancy != Tenancy::Visitor {
            migrate::run(&mut *checks.take().await?, &target).await?;
            let name_it = sqlx::query("INSERT INTO meta (name, value) VALUES ('identity', $1) ON CONFLICT DO NOTHING");
            name_it.bind(crate::secrets::random_id()).execute(&mut *checks.take().await?).await?;
        }

        let settings = target.settings(false);
        let readers = AnyPoolOptions::new()
            .max_connections(READERS)
            .acquire_timeout(READER_WAIT)
            .after_connect(move |connection, _| {
                Box::pin(async move { sqlx::raw_sql(settings).execute(connection).await.map(drop) })
            })
            .connect_lazy_with(target.options.clone());
        let store = Self { target, readers, checks, events, upkeep, changes, file_lock };
        if tenancy == Tenancy::Visitor
            && let Err(cause) = store.identity().await
        {
            return Err(Error::Internal(format!("WEIR_DATABASE_URL: cannot be read as a Weir database ({cause})")));
        }
        Ok(store)
    }

    pub fn is_sqlite(&self) -> bool {
        self.target.is_sqlite()
    }

    /// A number that tells this database from every other.
    pub async fn identity(&self) -> Result<i64> {
        meta(&mut *self.readers.acquire().await?, "identity").await
    }

    /// For reading. Hold no cursor for long: SQLite's log grows while one is open.
    pub fn read(&self) -> &AnyPool {
        &self.readers
    }

    /// For several reads that must see one state.
    pub async fn snapshot(&self) -> Result<Transaction<'static, Any>> {
        let begin = if self.is_sqlite() { "BEGIN" } else { "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" };
        Ok(self.readers.begin_with(begin).await?)
    }

    /// A write transaction. Keep it short: on SQLite, events and other changes wait behind it.
    pub async fn write(&self) -> Result<Writer> {
        self.changes.begin().await
    }

    /// Makes every commit so far survive a power cut.
    pub async fn sync(&self) -> Result<()> {
        self.target.sync().await
    }

    /// Moves SQLite's log into the database beside the writer, which then has only a remainder to wait for.
    pub(crate) async fn checkpoint(&self) -> Result<()> {
        const CHECKPOINT: &str = "PRAGMA wal_checkpoint(PASSIVE)";
        if self.is_sqlite() {
            for _ in 0..2 {
                sqlx::raw_sql(CHECKPOINT).execute(&self.readers).await?;
            }
            // The log starts over only once all of it is moved, which needs a moment with no commit.
            sqlx::raw_sql(CHECKPOINT).execute(&mut *self.upkeep.take().await?).await?;
        }
        Ok(())
    }

    /// The path of a file beside a SQLite database; `None` on PostgreSQL.
    pub(crate) fn beside(&self, suffix: &str) -> std::io::Result<Option<PathBuf>> {
        self.target.file.as_deref().map(|file| target::beside(file, suffix)).transpose()
    }

    pub async fn close(&self) {
        self.readers.close().await;
        for lane in [&self.changes, &self.upkeep, &self.events, &self.checks] {
            lane.close().await;
        }
        self.file_lock.lock().take();
    }
}

/// Adds to one of the store's own counters, and holds its row's lock until the transaction ends.
pub(crate) async fn bump(connection: &mut AnyConnection, name: &str, by: i64) -> Result<i64> {
    let sql = "UPDATE meta SET value = value + $2 WHERE name = $1 RETURNING value";
    Ok(sqlx::query_scalar(sql).bind(name).bind(by).fetch_one(connection).await?)
}

pub(crate) async fn meta(connection: &mut AnyConnection, name: &str) -> Result<i64> {
    Ok(sqlx::query_scalar("SELECT value FROM meta WHERE name = $1").bind(name).fetch_one(connection).await?)
}

/// SQL that was put together from constants and numbers, never from users' text.
pub(crate) fn built(sql: String) -> AssertSqlSafe<String> {
    AssertSqlSafe(sql)
}

/// Gives up on a short read whose answer never comes, so that the job that needs it can start again.
pub(crate) async fn patiently<T>(read: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
    Ok(tokio::time::timeout(READ_PATIENCE, read).await.map_err(|_| Error::STORE_DOWN)??)
}
