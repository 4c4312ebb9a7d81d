//! Forgets what is past keeping, in transactions small enough for events to wait behind.

use weir_engine::Time;
use weir_engine::event::MAX_AGE_MS;
use weir_engine::ledger::{SLOTS, slot_of};
use weir_engine::values::DAY_MS;

use super::query::BILLION;
use super::roll_up::{INSERT, MAX_FIGURE, ON_CONFLICT};
use super::{ALL_ADDRESSES, Series, TOTALS};
use crate::store::{built, bump, meta};
use crate::{Control, Result};

const ROWS_AT_ONCE: i64 = 1000;
const NAMES_KEPT_MS: i64 = 35 * DAY_MS;

impl Control {
    pub async fn prune(&self) -> Result<()> {
        let now = self.now();
        for series in Series::ALL {
            let Some(kept) = series.kept_ms() else { continue };
            let mut from = 0;
            while let Some(start) = self.first_step(series, from, (now - kept).floor(series.step_ms())).await? {
                self.by_slots(series, start, |rows| format!("DELETE FROM usage WHERE {rows}")).await?;
                from = start + 1;
            }
        }
        self.merge_addresses((now - MAX_AGE_MS).floor(DAY_MS)).await?;
        let mut writer = self.store.upkeep.begin().await?;
        let sql = "DELETE FROM heard WHERE kind <> 'token' AND at < $1";
        sqlx::query(sql).bind((now - NAMES_KEPT_MS).0).execute(&mut *writer).await?;
        writer.commit().await
    }

    /// Replaces each address's rows from before `until` with their sum.
    async fn merge_addresses(&self, until: Time) -> Result<()> {
        let merged = meta(&mut *self.store.read().acquire().await?, "anonymous_merged_until").await?;
        if merged >= until.0 {
            return Ok(());
        }
        let (slot, on_conflict) = (slot_of(ALL_ADDRESSES), ON_CONFLICT.as_str());
        let merge = |rows: &str| {
            let rows = format!("{rows} AND substr(client, 1, 3) = 'ip:' AND client <> '{ALL_ADDRESSES}'");
            // Bumping the lock keeps two nodes from summing the same rows.
            format!(
                "UPDATE meta SET value = value WHERE name = 'anonymous_merged_until';
                 {INSERT} SELECT series, start, {slot}, '{ALL_ADDRESSES}', 0, tool, model, label,
                     SUM(calls), SUM(refused), SUM(tokens),
                     CASE WHEN SUM(usd / {BILLION}) >= {MAX_FIGURE} / {BILLION} THEN {MAX_FIGURE}
                         ELSE SUM(usd / {BILLION}) * {BILLION} + SUM(usd % {BILLION}) END
                 FROM usage WHERE {rows} GROUP BY series, start, tool, model, label {on_conflict};
                 DELETE FROM usage WHERE {rows}"
            )
        };
        for series in Series::ALL {
            // The last day is taken again, for the events that settled a hold in it late.
            let mut from = merged - DAY_MS;
            while let Some(start) = self.first_step(series, from, until).await? {
                self.by_slots(series, start, merge).await?;
                from = start + 1;
            }
        }
        let mut writer = self.store.upkeep.begin().await?;
        let current = bump(&mut writer, "anonymous_merged_until", 0).await?;
        bump(&mut writer, "anonymous_merged_until", until.0 - current).await?;
        writer.commit().await
    }

    async fn first_step(&self, series: Series, from: i64, until: Time) -> Result<Option<i64>> {
        let sql = "SELECT start FROM usage WHERE series = $1 AND start >= $2 AND start < $3 ORDER BY start LIMIT 1";
        Ok(sqlx::query_scalar(sql)
            .bind(series as i64)
            .bind(from)
            .bind(until.0)
            .fetch_optional(self.store.read())
            .await?)
    }

    /// Runs `statements` on one step's rows, a run of slots at a time. It is given the run's condition.
    async fn by_slots(&self, series: Series, start: i64, statements: impl Fn(&str) -> String) -> Result<()> {
        let mut first = TOTALS;
        while first < SLOTS as i64 {
            let sql = "SELECT slot FROM usage WHERE series = $1 AND start = $2 AND slot >= $3 ORDER BY slot LIMIT 1 OFFSET $4";
            let query = sqlx::query_scalar(sql).bind(series as i64).bind(start).bind(first).bind(ROWS_AT_ONCE);
            let last: i64 = query.fetch_optional(self.store.read()).await?.unwrap_or(SLOTS as i64);
            let rows = format!("series = {} AND start = {start} AND slot >= {first} AND slot <= {last}", series as i64);
            let mut writer = self.store.upkeep.begin().await?;
            sqlx::raw_sql(built(statements(&rows))).execute(&mut *writer).await?;
            writer.commit().await?;
            first = last + 1;
        }
        Ok(())
    }
}
