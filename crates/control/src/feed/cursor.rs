//! A reader's place in the feed, and what makes one stop being valid.

use std::fmt;
use std::str::FromStr;

use sqlx::AnyConnection;
use weir_engine::policy::Entry;
use weir_engine::values::DAY_MS;
use xxhash_rust::xxh3::xxh3_64;

use crate::secrets::random_id;
use crate::store::{bump, meta};
use crate::{Control, Error, Result, policy};

/// A removal is remembered for one to two of these.
pub(super) const MEMORY_MS: i64 = 7 * DAY_MS;
const ROWS_AT_ONCE: i64 = 1000;

#[derive(Clone, Copy)]
pub(super) struct Cursor {
    /// The name of the epoch that [`Self::reach`] is in.
    epoch: i64,
    /// The last revision that the reader has been given.
    pub revision: i64,
    /// The newest revision when the reader's snapshot began.
    pub snapshot: i64,
}

impl Cursor {
    pub fn before_snapshot(head: i64) -> Self {
        Self { epoch: 0, revision: 0, snapshot: head }
    }

    pub async fn moved_to(mut self, connection: &mut AnyConnection, revision: i64) -> Result<Self> {
        self.revision = revision;
        Ok(Self { epoch: epoch_of(connection, self.reach()).await?, ..self })
    }

    pub async fn checked(self, connection: &mut AnyConnection, head: i64) -> Result<Self> {
        let why = if self.reach() < meta(connection, "feed_horizon").await? {
            "is too old"
        } else if self.reach() > head || self.epoch != epoch_of(connection, self.reach()).await? {
            "is from another database, or from before this one was restored"
        } else {
            return Ok(self);
        };
        Err(Error::Gone(format!("since: this cursor {why}; start again without one")))
    }

    /// The newest revision that the reader's state rests on.
    fn reach(&self) -> i64 {
        self.revision.max(self.snapshot)
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:x}-{:x}-{:x}", self.epoch, self.snapshot, self.revision)
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers: Option<Vec<i64>> = text.split('-').map(|part| i64::from_str_radix(part, 16).ok()).collect();
        match numbers.as_deref() {
            Some(&[epoch, snapshot, revision]) => Ok(Self { epoch, snapshot, revision }),
            _ => Err(Error::invalid("since", "must be a cursor that this route gave")),
        }
    }
}

async fn epoch_of(connection: &mut AnyConnection, revision: i64) -> Result<i64> {
    let sql = "SELECT COALESCE(
        (SELECT name FROM feed_epochs WHERE after_revision < $1 ORDER BY after_revision DESC LIMIT 1),
        (SELECT value FROM meta WHERE name = 'identity'))";
    Ok(sqlx::query_scalar(sql).bind(revision).fetch_one(connection).await?)
}

async fn set_meta(connection: &mut AnyConnection, name: &str, value: i64) -> Result<()> {
    sqlx::query("UPDATE meta SET value = $2 WHERE name = $1").bind(name).bind(value).execute(connection).await?;
    Ok(())
}

impl Control {
    /// Names the revisions to come. It must run before this process makes any: the database may be a restored one.
    pub(crate) async fn begin_feed_epoch(&self) -> Result<()> {
        let mut writer = self.store.write().await?;
        let head = bump(&mut writer, "revision", 0).await?;
        let sql = "INSERT INTO feed_epochs (after_revision, name) VALUES ($1, $2)
                   ON CONFLICT (after_revision) DO UPDATE SET name = excluded.name";
        sqlx::query(sql).bind(head).bind(random_id()).execute(&mut *writer).await?;
        writer.commit().await
    }

    /// Overrides are not stored, so when they differ from the last start's, the tiers are sent again.
    pub(crate) async fn announce_overrides(&self) -> Result<()> {
        let overrides = self.policy().overrides().to_vec();
        let digest =
            if overrides.is_empty() { 0 } else { xxh3_64(serde_json::json!(overrides).to_string().as_bytes()) };
        let mut writer = self.store.write().await?;
        bump(&mut writer, "revision", 0).await?;
        if meta(&mut writer, "feed_overrides").await? != digest as i64 {
            self.sync_policy().await?;
            let tiers: Vec<Entry> =
                self.policy().tiers().map(|tier| Entry::Tier(tier.name.clone(), Some(tier.stored.clone()))).collect();
            policy::store(&mut writer, &tiers).await?;
            set_meta(&mut writer, "feed_overrides", digest as i64).await?;
        }
        writer.commit().await
    }

    /// Forgets old removals, and with them the cursors that have not passed them.
    pub async fn prune_feed(&self) -> Result<()> {
        let mut writer = self.store.write().await?;
        let head = bump(&mut writer, "revision", 0).await?;
        if self.now().0 - meta(&mut writer, "feed_checkpoint_at").await? < MEMORY_MS {
            return writer.commit().await;
        }
        let horizon = meta(&mut writer, "feed_checkpoint").await?;
        for (name, value) in
            [("feed_horizon", horizon), ("feed_checkpoint", head), ("feed_checkpoint_at", self.now().0)]
        {
            set_meta(&mut writer, name, value).await?;
        }
        let sql = "DELETE FROM feed_epochs
                   WHERE after_revision < (SELECT MAX(after_revision) FROM feed_epochs WHERE after_revision < $1)";
        sqlx::query(sql).bind(horizon).execute(&mut *writer).await?;
        writer.commit().await?;

        for first in (0..=horizon).step_by(ROWS_AT_ONCE as usize) {
            let delete = sqlx::query("DELETE FROM policy WHERE revision BETWEEN $1 AND $2 AND body IS NULL");
            let delete = delete.bind(first).bind(horizon.min(first + ROWS_AT_ONCE - 1));
            delete.execute(&mut *self.store.upkeep.take().await?).await?;
        }
        Ok(())
    }
}
