//! Reads the usage of all clients, a part of them at a time. Past days come from their packed copies.
//!
//! A copy is stamped with its day's totals. Any later usage moves those, so a stale copy is never read.

use std::collections::BTreeMap;
use std::ops::Range;

use sqlx::AnyConnection;
use weir_engine::Time;
use weir_engine::ledger::SLOTS;
use weir_engine::values::DAY_MS;

use super::packed::{self, Row};
use super::{Dimension, Query, Series};
use crate::store::meta;
use crate::{Control, Result};

/// Stored copies depend on it.
const PARTS: usize = 16;

/// The stamp of each past day that has usage, by its start.
type Stamps = BTreeMap<i64, String>;

/// A query, to be read part by part. Its grouping says which of a row's names its reader needs.
pub struct Reading<'a> {
    query: &'a Query,
    stamps: Stamps,
}

/// The rows of some clients. No client is in two parts.
pub struct Part<'a> {
    query: &'a Query,
    copies: Vec<Vec<u8>>,
    /// What no copy covers, already filtered.
    rest: Vec<Vec<u8>>,
}

impl<'a> Reading<'a> {
    pub async fn begin(control: &Control, query: &'a Query) -> Result<Self> {
        let is_usage = matches!(query.series, Series::Minutes | Series::Hours | Series::Days);
        let mut stamps = Stamps::new();
        if is_usage && query.client.is_none() && query.key.is_none() && query.label.is_none() {
            let first_whole = (query.from.floor(query.series.step_ms()) + (DAY_MS - 1)).floor(DAY_MS);
            let days = first_whole..query.to.min(control.now()).floor(DAY_MS);
            stamps = stamps_of(&mut *control.store.read().acquire().await?, days).await?;
        }
        Ok(Self { query, stamps })
    }

    pub fn parts(&self) -> Range<usize> {
        parts_of(self.query)
    }

    /// Whether the range holds a whole past day that has a copy.
    pub(super) async fn has_copies(&self, control: &Control) -> Result<bool> {
        let stored = stored_stamps(&mut *control.store.read().acquire().await?, 0, &self.stamps).await?;
        Ok(stored.iter().any(|(day, stamp)| self.stamps.get(day) == Some(stamp)))
    }

    pub async fn read(&self, control: &Control, part: usize) -> Result<Part<'a>> {
        let (query, mut connection) = (self.query, control.store.read().acquire().await?);
        let sql =
            "SELECT start, stamp, body FROM packed_days WHERE part = $1 AND start >= $2 AND start <= $3 ORDER BY start";
        let (first, last) = bounds(&self.stamps);
        let mut days: Vec<(i64, String, Vec<u8>)> =
            sqlx::query_as(sql).bind(part as i64).bind(first).bind(last).fetch_all(&mut *connection).await?;
        days.retain(|(day, stamp, _)| self.stamps.get(day) == Some(stamp));

        let (mut rest, mut from) = (Vec::new(), query.from);
        for to in days.iter().map(|(day, ..)| Time(*day)).chain([query.to]) {
            if from < to {
                let gap = Query { from, to, slots: Some(slots_of(part)), rank: None, limit: None, ..query.clone() };
                rest.push(packed::pack(&gap.run(&mut connection).await?));
            }
            from = to + DAY_MS;
        }
        Ok(Part { query, copies: days.into_iter().map(|(.., body)| body).collect(), rest })
    }
}

impl Query {
    /// The same query in short reads, none of which splits a client.
    pub(crate) fn in_parts(&self) -> Vec<Self> {
        parts_of(self).map(|part| Self { slots: Some(slots_of(part)), ..self.clone() }).collect()
    }
}

impl Part<'_> {
    /// A client may have many rows, in any order.
    pub fn visit<'b>(&'b self, mut visit: impl FnMut(Row<'b>)) -> Result<()> {
        self.rest.iter().try_for_each(|body| packed::visit(body, &mut visit))?;
        let is = |wanted: &Option<String>, name: &str| wanted.as_deref().is_none_or(|wanted| wanted == name);
        let mut if_wanted = |row: Row<'b>| {
            if is(&self.query.tool, row.tool) && is(&self.query.model, row.model) {
                visit(row);
            }
        };
        self.copies.iter().try_for_each(|body| packed::visit(body, &mut if_wanted))
    }
}

impl Control {
    /// Packs each past day that has no copy, or has changed since.
    pub async fn pack_history(&self) -> Result<()> {
        let mut connection = self.store.read().acquire().await?;
        // Read before the rows, so that usage which comes in between makes the copy stale.
        let stamps = stamps_of(&mut connection, Time(0)..self.now().floor(DAY_MS)).await?;
        for part in 0..PARTS {
            let stored = stored_stamps(&mut connection, part, &stamps).await?;
            for (day, stamp) in stamps.iter().rev().filter(|(day, stamp)| stored.get(*day) != Some(stamp)) {
                let by = [Dimension::Client, Dimension::Key, Dimension::Tool, Dimension::Model];
                let rows = Query::new(Series::Days, Time(*day), Time(day + DAY_MS)).grouped(by);
                let body = packed::pack(&Query { slots: Some(slots_of(part)), ..rows }.run(&mut connection).await?);
                let sql = "INSERT INTO packed_days (part, start, stamp, body) VALUES ($1, $2, $3, $4)
                           ON CONFLICT (part, start) DO UPDATE SET stamp = excluded.stamp, body = excluded.body";
                let mut writer = self.store.upkeep.begin().await?;
                sqlx::query(sql).bind(part as i64).bind(*day).bind(&stamp[..]).bind(body).execute(&mut *writer).await?;
                writer.commit().await?;
            }
        }
        Ok(())
    }
}

async fn stamps_of(connection: &mut AnyConnection, days: Range<Time>) -> Result<Stamps> {
    if days.is_empty() {
        return Ok(Stamps::new());
    }
    // Merging addresses changes a day's rows but not its totals. It visits each day twice.
    let merged = meta(connection, "anonymous_merged_until").await?;
    let totals = Query { by_time: true, ..Query::new(Series::Days, days.start, days.end) }.run(connection).await?;
    let stamped = totals.into_iter().map(|day| {
        let (it, merges) = (day.figures, ((merged - day.time.0) / DAY_MS).clamp(0, 2));
        (day.time.0, format!("{} {} {} {} {merges}", it.calls, it.refused, it.tokens, it.usd.0))
    });
    Ok(stamped.collect())
}

async fn stored_stamps(connection: &mut AnyConnection, part: usize, among: &Stamps) -> Result<Stamps> {
    let sql = "SELECT start, stamp FROM packed_days WHERE part = $1 AND start >= $2 AND start <= $3";
    let (first, last) = bounds(among);
    let rows: Vec<(i64, String)> =
        sqlx::query_as(sql).bind(part as i64).bind(first).bind(last).fetch_all(connection).await?;
    Ok(rows.into_iter().collect())
}

fn bounds(stamps: &Stamps) -> (i64, i64) {
    (stamps.keys().next().copied().unwrap_or(0), stamps.keys().next_back().copied().unwrap_or(-1))
}

/// A query for one client goes straight to its slot.
fn parts_of(query: &Query) -> Range<usize> {
    0..if query.client.is_some() { 1 } else { PARTS }
}

fn slots_of(part: usize) -> Range<usize> {
    part * SLOTS / PARTS..(part + 1) * SLOTS / PARTS
}
