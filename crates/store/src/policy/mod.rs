//! The `policy` table: the newest value of each entry, as JSON, in the order of its changes.

pub mod catalogue;
pub mod past;

use sqlx::AnyConnection;
use weir_engine::policy::Entry;

use crate::database::{bulk, meta, patiently};
use crate::{Error, Result, Store, Writer};

const DELETE_REVISIONS: i64 = 1000;
/// Checks wait while so many entries are parsed.
const ROWS_PER_TURN: usize = 256;

/// A stored entry, and its place in the order of changes.
pub struct Revision {
    pub revision: i64,
    pub entry: Entry,
}

/// Makes every other change wait for this transaction, and returns the newest revision.
pub async fn lock(writer: &mut Writer) -> Result<i64> {
    meta::lock(writer, "revision").await
}

/// Takes the next `count` revisions, and returns the first. Audit entries are numbered from these too.
pub async fn take_revisions(writer: &mut Writer, count: usize) -> Result<i64> {
    let last = meta::add(writer, "revision", count as i64).await?;
    Ok(last + 1 - count as i64)
}

#[derive(sqlx::FromRow)]
struct Row {
    revision: i64,
    kind: String,
    id: String,
    body: String,
}

impl Row {
    fn parse(self) -> Result<Revision> {
        let entry = parse_entry(&self.kind, &self.id, &self.body)
            .map_err(|damage| damage.in_row("policy", format_args!("revision = {}", self.revision)))?;
        Ok(Revision { revision: self.revision, entry })
    }
}

/// The next entries that changed after `revision`, oldest first. Each appears only as it is now.
pub async fn changes_after(connection: &mut AnyConnection, revision: i64, limit: usize) -> Result<Vec<Revision>> {
    let sql = "SELECT revision, kind, id, COALESCE(body, '') AS body FROM policy
               WHERE revision > $1 ORDER BY revision LIMIT $2";
    let select = sqlx::query_as::<_, Row>(sql).bind(revision).bind(limit as i64);
    let rows = patiently(select.fetch_all(connection)).await?;
    let mut changes = Vec::with_capacity(rows.len());
    for row in rows {
        changes.push(row.parse()?);
        if changes.len() % ROWS_PER_TURN == 0 {
            tokio::task::yield_now().await;
        }
    }
    Ok(changes)
}

/// Oldest first.
pub(crate) async fn erasures(connection: &mut AnyConnection) -> Result<Vec<Revision>> {
    // Sorted here, or a database may read every entry to find them in order.
    let sql = "SELECT revision, kind, id, body FROM policy WHERE kind = 'erasure' AND body IS NOT NULL";
    let mut rows: Vec<Row> = sqlx::query_as(sql).fetch_all(connection).await?;
    rows.sort_unstable_by_key(|row| row.revision);
    rows.into_iter().map(Row::parse).collect()
}

/// An empty body is a removal.
pub fn parse_entry(kind: &str, id: &str, body: &str) -> Result<Entry> {
    let body = if body.is_empty() { None } else { Some(body) };
    Entry::parse(kind, id, body).map_err(|cause| Error::damaged(&format!("a {kind}"), cause))
}

/// Gives each entry the next revision, and returns the first. No two may have the same id.
pub async fn save(writer: &mut Writer, entries: &[Entry]) -> Result<i64> {
    let replace = "ON CONFLICT (kind, id) DO UPDATE SET revision = excluded.revision, body = excluded.body";
    insert(writer, entries, replace).await
}

pub async fn save_if_absent(writer: &mut Writer, entries: &[Entry]) -> Result<()> {
    if !entries.is_empty() {
        insert(writer, entries, "ON CONFLICT (kind, id) DO NOTHING").await?;
    }
    Ok(())
}

/// Deletes the rows that say that an entry was removed, up to a revision.
pub async fn forget_removals(store: &Store, up_to: i64) -> Result<()> {
    for first in (0..=up_to).step_by(DELETE_REVISIONS as usize) {
        let delete = sqlx::query("DELETE FROM policy WHERE revision BETWEEN $1 AND $2 AND body IS NULL");
        let mut writer = store.write_in_background().await?;
        delete.bind(first).bind(up_to.min(first + DELETE_REVISIONS - 1)).execute(&mut *writer).await?;
        writer.commit().await?;
    }
    Ok(())
}

async fn insert(writer: &mut Writer, entries: &[Entry], on_conflict: &str) -> Result<i64> {
    let first = take_revisions(writer, entries.len()).await?;
    let numbered: Vec<(i64, &Entry)> = (first..).zip(entries).collect();
    let head = "INSERT INTO policy (revision, kind, id, body)";
    bulk::insert(writer, head, on_conflict, &numbered, |values, (revision, entry)| {
        values.push(*revision).push(entry.kind()).push(entry.id()).push(entry.body());
    })
    .await?;
    Ok(first)
}
