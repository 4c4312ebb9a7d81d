//! What only PostgreSQL needs: its sessions' settings, and what tells one server or history from another.

use std::time::Duration;

use sqlx::any::AnyConnectOptions;
use sqlx::{AnyConnection, ConnectOptions, Connection, Row};

use super::target::Purpose;
use super::trusted;
use crate::{Error, Result};

/// A number that changes whenever the record may have gone back: with a restore, a failover or a restart.
/// Every node works out the same one, and none has to write it.
pub const HISTORY: &str = "hashtextextended(
    concat_ws(' ', (SELECT oid FROM pg_database WHERE datname = current_database()),
        CAST(to_regclass('meta') AS oid), extract(epoch FROM pg_postmaster_start_time())),
    (SELECT value FROM meta WHERE name = 'identity'))";

/// A running node asks for news ten times a second, so one that has asked nothing for a second is frozen or cut off.
pub const END_FROZEN_SESSIONS: &str = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE wait_event_type = 'Client'
    AND pid IN (SELECT unnest(pg_blocking_pids(pid)) FROM pg_stat_activity
        WHERE datname = current_database() AND wait_event_type = 'Lock')
    AND application_name IN (SELECT application_name FROM pg_stat_activity WHERE application_name LIKE 'weir node %'
        GROUP BY application_name HAVING MAX(query_start) < now() - interval '1 second')";

const CONNECT_WAIT: Duration = Duration::from_secs(10);

const FOR_ALL: &str = "SET client_min_messages = warning; SET jit = off;
    SET default_transaction_isolation = 'read committed'; SET idle_in_transaction_session_timeout = '30s'";
/// Checks do not wait for the disk. Keepalives free the lock of a node whose machine has vanished, in about 20 s.
const FOR_CHECKS: &str = "SET synchronous_commit = off; SET tcp_keepalives_idle = 10;
    SET tcp_keepalives_interval = 3; SET tcp_keepalives_count = 3; SET tcp_user_timeout = 20000";
/// All else does, whatever the database's default. Any setting but `off` waits at least for that.
const WAIT_FOR_DISK: &str =
    "SELECT set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false)";
/// A batch that its node has given up on does not wait for ever. This is past the longest that a node waits.
const FOR_EVENTS: &str = "SET lock_timeout = '75s'";
/// PostgreSQL's own way of compressing long values is a tenth of its work on events. Not every build has the other.
const COMPRESS_QUICKLY: &str = "SELECT set_config(name, 'lz4', false) FROM pg_settings
    WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals)";

pub async fn connect(options: &AnyConnectOptions) -> Result<AnyConnection> {
    match tokio::time::timeout(CONNECT_WAIT, options.connect()).await {
        // The driver always sends this setting, and has no way to be told not to.
        Ok(Err(sqlx::Error::Database(cause))) if cause.message().contains("extra_float_digits") => {
            let why = "leads to a pooler that needs `ignore_startup_parameters = extra_float_digits` in its settings";
            Err(Error::invalid("WEIR_DATABASE_URL", why))
        }
        Ok(connected) => Ok(connected?),
        Err(silence) => Err(std::io::Error::from(silence).into()),
    }
}

/// Sets a new session up, and refuses one that is no good for its purpose.
pub async fn set_up(connection: &mut AnyConnection, name: &str, purpose: Purpose) -> sqlx::Result<()> {
    let own = match purpose {
        Purpose::Reading => String::new(),
        Purpose::Checks(_) => FOR_CHECKS.into(),
        Purpose::Events => format!("{WAIT_FOR_DISK}; {FOR_EVENTS}; {COMPRESS_QUICKLY}"),
        Purpose::Changes | Purpose::Upkeep => format!("{WAIT_FOR_DISK}; {COMPRESS_QUICKLY}"),
    };
    run_and_check(connection, &format!("SET application_name = '{name}'; {FOR_ALL}; {own}"), purpose).await
}

/// Runs `sql`, and fails unless this server is the primary. During a failover its address may lead to a standby.
pub async fn run_and_check(connection: &mut AnyConnection, sql: &str, purpose: Purpose) -> sqlx::Result<()> {
    let is_unfit = match purpose {
        Purpose::Reading => "pg_is_in_recovery()",
        _ => "current_setting('transaction_read_only') = 'on'",
    };
    let rows = sqlx::raw_sql(trusted(format!("{sql}; SELECT {is_unfit}"))).fetch_all(connection).await?;
    if rows.last().ok_or(sqlx::Error::RowNotFound)?.try_get(0)? {
        return Err(sqlx::Error::Configuration(
            "WEIR_DATABASE_URL leads to a standby, or one that is read-only".into(),
        ));
    }
    Ok(())
}

/// Refuses a pooler that shares sessions among its clients, before anything is left in one of them.
pub async fn require_own_sessions(options: &AnyConnectOptions) -> Result<()> {
    let mut one = connect(options).await?;
    let mut other = connect(options).await?;
    let first = session_of(&mut one).await?;
    let is_shared = session_of(&mut other).await? == first || session_of(&mut one).await? != first;
    one.close().await?;
    other.close().await?;
    if is_shared {
        let why = "leads to a pooler in transaction or statement mode; Weir needs session mode, or PostgreSQL itself";
        return Err(Error::invalid("WEIR_DATABASE_URL", why));
    }
    Ok(())
}

/// Tells tables that were restored from a dump from those that they were copied from.
pub async fn tables_id(connection: &mut AnyConnection) -> Result<i64> {
    Ok(sqlx::query_scalar("SELECT CAST(CAST(to_regclass('meta') AS oid) AS BIGINT)").fetch_one(connection).await?)
}

async fn session_of(connection: &mut AnyConnection) -> Result<i32> {
    let rows = sqlx::raw_sql("SELECT pg_backend_pid()").fetch_all(connection).await?;
    Ok(rows.first().ok_or(sqlx::Error::RowNotFound)?.try_get(0)?)
}
