//! Which database, and how to connect to it.

use std::fs::{File, OpenOptions, TryLockError};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use sqlx::any::AnyConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AnyConnection, ConnectOptions};

use crate::{Error, Result};

/// "weir" in ASCII.
const ADVISORY_LOCK: i64 = 0x7765_6972;
/// PostgreSQL frees a lock a moment after its server has gone, and a restart can be quicker than that.
const CLAIM_TRIES: u32 = 40;
const CLAIM_REST: Duration = Duration::from_millis(50);
/// How the error starts when a server already has the database.
pub const IN_USE: &str = "another Weir server is using";

/// How a process shares its database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tenancy {
    /// A server with its counters in memory, which must be the only one.
    Alone,
    /// A server with shared counters.
    Fleet,
    /// A command that works beside a running server.
    Visitor,
}

#[derive(Clone)]
pub struct Target {
    pub options: AnyConnectOptions,
    /// `None` for PostgreSQL.
    pub(super) file: Option<PathBuf>,
}

impl Target {
    pub fn parse(url: &str) -> Result<Self> {
        let invalid = |why: &str| Error::invalid("WEIR_DATABASE_URL", why);
        let unreadable = || invalid("must look like sqlite://weir.db or postgres://user:password@host/database");
        let file = match url.split_once(':').ok_or_else(unreadable)?.0 {
            "sqlite" if url.contains(":memory:") || url.contains("mode=memory") => {
                return Err(invalid("must name a file: a database in memory would lose every count"));
            }
            "sqlite" => Some(SqliteConnectOptions::from_str(url).map_err(|_| unreadable())?.get_filename().to_owned()),
            "postgres" | "postgresql" => None,
            _ => return Err(unreadable()),
        };
        let options = AnyConnectOptions::from_str(url).map_err(|_| unreadable())?.disable_statement_logging();
        Ok(Self { options, file })
    }

    pub fn is_sqlite(&self) -> bool {
        self.file.is_some()
    }

    /// Creates a SQLite file that only its owner can read, and takes the lock that keeps servers apart.
    pub fn prepare_file(&self, tenancy: Tenancy) -> Result<Option<File>> {
        let Some(path) = &self.file else { return Ok(None) };
        let cannot_open = |cause: std::io::Error| Error::Internal(format!("cannot open {}: {cause}", path.display()));
        match tenancy {
            Tenancy::Fleet => return Err(Error::invalid("WEIR_REDIS_URL", "a fleet needs PostgreSQL, not SQLite")),
            Tenancy::Visitor => return path.metadata().map(|_| None).map_err(cannot_open),
            Tenancy::Alone => {}
        }
        if !path.exists() {
            create_private(path).map_err(cannot_open)?;
        }
        let lock = create_private(&beside(path, "-lock").map_err(cannot_open)?).map_err(cannot_open)?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(lock)),
            Err(TryLockError::Error(cause)) => Err(cannot_open(cause)),
            Err(TryLockError::WouldBlock) => Err(Error::Internal(format!(
                "{IN_USE} {}; several servers need PostgreSQL and WEIR_REDIS_URL",
                path.display()
            ))),
        }
    }

    /// What each new connection is told. The connection for checks does not wait for the disk.
    pub fn settings(&self, for_checks: bool) -> &'static str {
        match (self.is_sqlite(), for_checks) {
            (true, true) => {
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 67108864;
                 PRAGMA cache_size = -8000; PRAGMA wal_autocheckpoint = 16000"
            }
            (true, false) => "PRAGMA temp_store = MEMORY",
            // Keepalives free the lock of a node whose machine has vanished, in about 20 s.
            (false, true) => {
                "SET client_min_messages = warning; SET synchronous_commit = off; SET tcp_keepalives_idle = 10;
                 SET tcp_keepalives_interval = 3; SET tcp_keepalives_count = 3; SET tcp_user_timeout = 20000"
            }
            // A node that vanishes in mid-transaction must not hold its locks against the others.
            (false, false) => "SET idle_in_transaction_session_timeout = '30s'; SET jit = off",
        }
    }

    /// `tenancy` is given for the one connection that claims the database for this process.
    pub async fn connect(&self, tenancy: Option<Tenancy>) -> Result<AnyConnection> {
        let mut connection = self.options.connect().await?;
        sqlx::raw_sql(self.settings(tenancy.is_some())).execute(&mut connection).await?;
        let claim = match tenancy.filter(|_| !self.is_sqlite()) {
            Some(Tenancy::Alone) => "SELECT pg_try_advisory_lock($1)",
            Some(Tenancy::Fleet) => "SELECT pg_try_advisory_lock_shared($1)",
            _ => return Ok(connection),
        };
        for _ in 0..CLAIM_TRIES {
            if sqlx::query_scalar::<_, bool>(claim).bind(ADVISORY_LOCK).fetch_one(&mut connection).await? {
                return Ok(connection);
            }
            tokio::time::sleep(CLAIM_REST).await;
        }
        let why = "without shared counters each would admit the whole limit; give every node the same WEIR_REDIS_URL";
        Err(Error::Internal(format!("{IN_USE} this database, and {why}")))
    }

    /// PostgreSQL has synced each commit that needs it. SQLite's log is synced here, by a handle of our
    /// own, so that its one writer never waits for the disk.
    pub async fn sync(&self) -> Result<()> {
        let Some(path) = self.file.clone() else { return Ok(()) };
        let sync = move || match OpenOptions::new().write(true).open(beside(&path, "-wal")?) {
            // With no log, everything is in the database file, which SQLite synced before removing it.
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(()),
            log => log?.sync_data(),
        };
        let synced = tokio::task::spawn_blocking(sync).await.map_err(|cause| Error::Internal(cause.to_string()))?;
        Ok(synced.map_err(sqlx::Error::Io)?)
    }
}

/// A file next to the real database, wherever a link to it stands.
pub(super) fn beside(path: &Path, suffix: &str) -> std::io::Result<PathBuf> {
    let mut name = path.canonicalize()?.into_os_string();
    name.push(suffix);
    Ok(name.into())
}

pub fn create_private(path: &Path) -> std::io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(false).open(path)
}
