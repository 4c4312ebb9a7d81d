//! Ids with a row each: Weir's own, which are never forgotten, and those in a database from 0.1.0.

use hashbrown::HashMap;
use sqlx::AnyConnection;
use weir_engine::Time;

use super::{DELETE_ROWS, Digest, digest};
use crate::events::Item;
use crate::store::{Store, Writer, meta};
use crate::{Control, Result};

/// When the last id that will be forgotten was listed; 0 once they are gone.
pub async fn until(connection: &mut AnyConnection) -> Result<Time> {
    meta(connection, "listed_ids_until").await.map(Time)
}

/// The fingerprints of the ids that were taken after `since`.
pub async fn find(writer: &mut Writer, items: Vec<&Item>, since: Time) -> Result<HashMap<Digest, i64>> {
    let (ids, mut found) = (Vec::from_iter(items.iter().map(|item| &item.id[..])), HashMap::new());
    let keep =
        |(id, fingerprint, at): (Vec<u8>, i64, i64)| found.extend((at > since.0).then(|| (digest(&id), fingerprint)));
    writer.select_among("SELECT id, fingerprint, at FROM listed_ids WHERE id", &ids, keep).await?;
    Ok(found)
}

pub async fn keep(writer: &mut Writer, mut items: Vec<&Item>, seq: i64) -> Result<()> {
    items.sort_unstable_by(|a, b| a.id.cmp(&b.id));
    let insert = writer.insert("INSERT INTO listed_ids (id, fingerprint, at, seq)", "", &items, |row, item| {
        row.value(&item.id[..]).value(item.fingerprint).value(Time::MAX.0).value(seq);
    });
    insert.await.map(drop)
}

/// Walks the table once, when all of the old ids are past remembering.
pub async fn forget(store: &Store, before: Time) -> Result<()> {
    if !(Time(1)..=before).contains(&until(&mut *store.read().acquire().await?).await?) {
        return Ok(());
    }
    let mut after = Vec::new();
    loop {
        let query = sqlx::query_scalar("SELECT id FROM listed_ids WHERE id > $1 ORDER BY id LIMIT $2");
        let mut ids: Vec<Vec<u8>> = query.bind(&after[..]).bind(DELETE_ROWS).fetch_all(store.read()).await?;
        let mut writer = store.upkeep.begin().await?;
        let Some(last) = ids.pop() else {
            sqlx::query("UPDATE meta SET value = 0 WHERE name = 'listed_ids_until'").execute(&mut *writer).await?;
            return writer.commit().await;
        };
        let delete = sqlx::query("DELETE FROM listed_ids WHERE id > $1 AND id <= $2 AND at <= $3");
        delete.bind(&after[..]).bind(&last[..]).bind(before.0).execute(&mut *writer).await?;
        writer.commit().await?;
        after = last;
    }
}

impl Control {
    /// The rest of each id of an [`Item::kept`] that starts with `prefix`, and its fingerprint.
    pub(crate) async fn kept_ids(&self, prefix: &str) -> Result<Vec<(String, i64)>> {
        let first = [&[0], prefix.as_bytes()].concat();
        // No text has this byte.
        let past = [&first[..], &[0xFF]].concat();
        let query = sqlx::query_as("SELECT id, fingerprint FROM listed_ids WHERE id >= $1 AND id < $2");
        let rows: Vec<(Vec<u8>, i64)> = query.bind(&first[..]).bind(&past[..]).fetch_all(self.store.read()).await?;
        Ok(rows.into_iter().map(|(id, it)| (String::from_utf8_lossy(&id[first.len()..]).into_owned(), it)).collect())
    }
}
