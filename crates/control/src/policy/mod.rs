//! The stored policy, and this node's copy of it.

mod bounds;
mod change;
mod file;

use std::collections::BTreeMap;

use sqlx::AnyConnection;
use weir_engine::policy::{Entry, Override, Tier};

pub use change::{Diff, Done, Intent, Written, version_of};

use crate::audit::Act;
use crate::store::{Writer, bump, patiently};
use crate::{Actor, Control, Error, Result};

const LOAD_ROWS: i64 = 5000;

/// A stored entry, and its place in the order of changes.
pub struct Revision {
    pub revision: i64,
    pub entry: Entry,
}

/// The next entries that changed after `revision`, oldest first. Each appears only as it is now.
pub(crate) async fn changes_after(connection: &mut AnyConnection, revision: i64, limit: i64) -> Result<Vec<Revision>> {
    let sql =
        "SELECT revision, kind, id, COALESCE(body, '') FROM policy WHERE revision > $1 ORDER BY revision LIMIT $2";
    let rows: Vec<(i64, String, String, String)> =
        patiently(sqlx::query_as(sql).bind(revision).bind(limit).fetch_all(connection)).await?;
    let parse = |(revision, kind, id, body): (i64, String, String, String)| {
        Ok(Revision { revision, entry: parse_entry(&kind, &id, &body)? })
    };
    rows.into_iter().map(parse).collect()
}

/// An empty body is a removal.
pub(crate) fn parse_entry(kind: &str, id: &str, body: &str) -> Result<Entry> {
    let entry = Entry::parse(kind, id, Some(body).filter(|body| !body.is_empty()));
    entry.map_err(|cause| Error::damaged(&format!("a {kind}"), cause))
}

/// Gives each entry the next revision, and returns the last. No two may have the same id.
pub(crate) async fn store(writer: &mut Writer, entries: &[Entry]) -> Result<i64> {
    insert(writer, entries, "ON CONFLICT (kind, id) DO UPDATE SET revision = excluded.revision, body = excluded.body")
        .await
}

pub(crate) async fn store_if_absent(writer: &mut Writer, entries: &[Entry]) -> Result<()> {
    if !entries.is_empty() {
        insert(writer, entries, "ON CONFLICT (kind, id) DO NOTHING").await?;
    }
    Ok(())
}

async fn insert(writer: &mut Writer, entries: &[Entry], on_conflict: &str) -> Result<i64> {
    let last = bump(writer, "revision", entries.len() as i64).await?;
    let numbered: Vec<(i64, &Entry)> = (last + 1 - entries.len() as i64..).zip(entries).collect();
    let insert = writer.insert(
        "INSERT INTO policy (revision, kind, id, body)",
        on_conflict,
        &numbered,
        |row, (revision, entry)| {
            row.value(*revision).value(entry.kind()).value(entry.id()).value(entry.body());
        },
    );
    insert.await?;
    Ok(last)
}

impl Control {
    /// Takes in every change that was committed before this call, by any node.
    pub async fn sync_policy(&self) -> Result<()> {
        self.policy_sync.run(async { self.catch_up(&mut *self.store.read().acquire().await?).await }).await
    }

    async fn catch_up(&self, connection: &mut AnyConnection) -> Result<()> {
        loop {
            let known = *self.revision.borrow();
            let changes = changes_after(connection, known, LOAD_ROWS).await?;
            let is_last = changes.len() < LOAD_ROWS as usize;
            self.adopt(changes);
            if is_last {
                return Ok(());
            }
        }
    }

    fn adopt(&self, changes: Vec<Revision>) {
        let Some(last) = changes.last().map(|change| change.revision) else { return };
        let mut policy = self.policy.write();
        let known = *self.revision.borrow();
        changes.into_iter().filter(|change| change.revision > known).for_each(|change| policy.put(change.entry));
        self.revision.send_replace(known.max(last));
    }

    /// Loads the policy, giving a new database the shipped tiers, and lays the overrides on it.
    pub(crate) async fn load_policy(&self, variables: &BTreeMap<String, String>) -> Result<()> {
        let mut writer = self.store.write().await?;
        if bump(&mut writer, "revision", 0).await? == 0 {
            let shipped: Vec<Entry> = Tier::shipped().map(|(name, tier)| Entry::Tier(name, Some(tier))).collect();
            store(&mut writer, &shipped).await?;
        }
        writer.commit().await?;
        self.sync_policy().await?;

        let overrides = Override::parse(&self.policy(), variables)?;
        if overrides.is_empty() {
            return Ok(());
        }
        let act = |given: &Override| {
            let stored = self.policy().tier(&given.tier).and_then(|tier| Some(tier.stored.limit(&given.limit)?.max));
            let [before, after] = [stored, Some(given.max)].map(|max| serde_json::json!({ &given.limit: max }));
            Act {
                before,
                after,
                reason: given.variable.clone(),
                ..Act::new("tier.overridden", "override", &given.tier)
            }
        };
        let acts: Vec<Act> = overrides.iter().map(act).collect();
        let mut writer = self.store.write().await?;
        self.audit(&mut writer, &Actor::system(), &acts).await?;
        writer.commit().await?;
        self.policy.write().set_overrides(overrides);
        Ok(())
    }
}
