//! Sums history in SQL.

use std::fmt::Write;

use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;
use weir_engine::ledger::slot_of;
use weir_engine::policy::Spend;
use weir_engine::values::{DAY_MS, KeyId};
use weir_engine::{Time, Usd};

use super::{Figures, Series, TOTALS};
use crate::store::built;
use crate::{Actor, Control, Need, Result};

pub const BILLION: u64 = 1_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Dimension {
    Client,
    Key,
    Tool,
    Model,
    #[serde(skip)]
    Label,
}

/// The figure that lines are ranked by, largest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Rank {
    Calls,
    Refused,
    Tokens,
    Usd,
}

/// Sums the rows of one series whose step overlaps `from..to`.
#[derive(Clone, Debug)]
pub struct Query {
    pub series: Series,
    pub from: Time,
    pub to: Time,
    pub client: Option<String>,
    pub key: Option<KeyId>,
    pub tool: Option<String>,
    pub model: Option<String>,
    pub label: Option<String>,
    /// Only the clients in these slots: one page of a long report.
    pub slots: Option<std::ops::Range<usize>>,
    /// One line for each step that has anything in it.
    pub by_time: bool,
    pub group_by: Vec<Dimension>,
    /// Without it, lines come in order of time and then of name.
    pub rank: Option<Rank>,
    pub offset: usize,
    pub limit: Option<usize>,
}

/// One sum. What was not grouped by is left empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    pub time: Time,
    pub client: String,
    pub key: Option<KeyId>,
    pub tool: String,
    pub model: String,
    pub label: String,
    pub figures: Figures,
}

impl Query {
    /// The grand total; set fields to narrow or group it.
    pub fn new(series: Series, from: Time, to: Time) -> Self {
        Self {
            series,
            from,
            to,
            client: None,
            key: None,
            tool: None,
            model: None,
            label: None,
            slots: None,
            by_time: false,
            group_by: Vec::new(),
            rank: None,
            offset: 0,
            limit: None,
        }
    }

    pub fn grouped(self, group_by: impl Into<Vec<Dimension>>) -> Self {
        Self { group_by: group_by.into(), ..self }
    }

    /// The slot that holds the answer, unless every client's rows are needed.
    fn slot(&self) -> Option<i64> {
        let splits_clients = self.group_by.iter().any(|by| matches!(by, Dimension::Client | Dimension::Key));
        match &self.client {
            Some(client) => Some(slot_of(client) as i64),
            None if splits_clients || self.key.is_some() || self.series == Series::Addresses => None,
            None => Some(TOTALS),
        }
    }

    pub(crate) async fn run(&self, connection: &mut AnyConnection) -> Result<Vec<Line>> {
        let (series, step) = (self.series as i64, self.series.step_ms());
        let sql = "SELECT COALESCE((SELECT MIN(start) FROM usage WHERE series = $1), 0),
                          COALESCE((SELECT MAX(start) FROM usage WHERE series = $1), -1)";
        let (oldest, newest): (i64, i64) = sqlx::query_as(sql).bind(series).fetch_one(&mut *connection).await?;
        let (from, to) = (self.from.floor(step).0.max(oldest), self.to.0.min(newest + 1));
        let texts = [("client", &self.client), ("tool", &self.tool), ("model", &self.model), ("label", &self.label)];
        let texts: Vec<(&str, &str)> =
            texts.into_iter().filter_map(|(column, text)| Some((column, text.as_deref()?))).collect();
        if from >= to || texts.iter().any(|(_, text)| text.contains('\0')) {
            return Ok(Vec::new());
        }

        // Naming each step lets the database seek to the slot in it, and skip every other client.
        let starts = || (from..to).step_by(step as usize).map(|start| start.to_string()).collect::<Vec<_>>().join(",");
        let mut filter = match (self.slot(), &self.slots) {
            (Some(slot), _) => format!("start IN ({}) AND slot = {slot}", starts()),
            (None, Some(slots)) => {
                format!("start IN ({}) AND slot >= {} AND slot < {}", starts(), slots.start, slots.end)
            }
            (None, None) => format!("start >= {from} AND start < {to} AND slot >= 0"),
        };
        if let Some(key) = self.key {
            let _ = write!(filter, " AND key_id = {}", key.0 as i64);
        }
        for (index, (column, _)) in texts.iter().enumerate() {
            let _ = write!(filter, " AND {column} = ${}", index + 1);
        }
        let query = sqlx::query_as(built(self.sql(&filter))).persistent(false);
        type Row = (i64, String, i64, String, String, String, i64, i64, i64, i64, i64);
        let rows: Vec<Row> =
            texts.iter().fold(query, |query, (_, text)| query.bind(*text)).fetch_all(connection).await?;
        let line = |(start, client, key, tool, model, label, calls, refused, tokens, dollars, nanos): Row| {
            let usd = Usd((dollars as u64).saturating_mul(BILLION).saturating_add(nanos as u64));
            let figures = Figures { calls: calls as u64, refused: refused as u64, tokens: tokens as u64, usd };
            Line {
                time: Time(start),
                client,
                key: (key != 0).then_some(KeyId(key as u64)),
                tool,
                model,
                label,
                figures,
            }
        };
        Ok(rows.into_iter().map(line).filter(|line| line.figures != Figures::default()).collect())
    }

    fn sql(&self, filter: &str) -> String {
        let by = |dimension| self.group_by.contains(&dimension);
        let (zero, blank) = ("CAST(0 AS BIGINT)", "''");
        let columns = [
            (self.by_time, "start", zero),
            (by(Dimension::Client), "client", blank),
            (by(Dimension::Key), "key_id", zero),
            (by(Dimension::Tool), "tool", blank),
            (by(Dimension::Model), "model", blank),
            (by(Dimension::Label), "label", blank),
        ];
        let selected = columns.map(|(is_grouped, column, empty)| if is_grouped { column } else { empty }).join(", ");
        // Dollars and their fractions are summed apart: as nano-dollars, a long range could overflow.
        let sums = ["calls", "refused", "tokens", "usd / 1000000000", "usd % 1000000000"]
            .map(|figure| format!("CAST(COALESCE(SUM({figure}), 0) AS BIGINT)"))
            .join(", ");
        let mut sql =
            format!("SELECT {selected}, {sums} FROM usage WHERE series = {} AND {filter}", self.series as i64);
        let grouped: Vec<&str> =
            columns.iter().filter(|(is_grouped, ..)| *is_grouped).map(|(_, column, _)| *column).collect();
        if !grouped.is_empty() {
            let rank = match self.rank {
                None => "",
                Some(Rank::Calls) => "SUM(calls) DESC, ",
                Some(Rank::Refused) => "SUM(refused) DESC, ",
                Some(Rank::Tokens) => "SUM(tokens) DESC, ",
                Some(Rank::Usd) => "SUM(usd * 1.0) DESC, SUM(calls) DESC, ",
            };
            let (grouped, most) = (grouped.join(", "), i64::MAX as usize);
            let (limit, offset) = (self.limit.unwrap_or(most).min(most), self.offset.min(most));
            let _ = write!(sql, " GROUP BY {grouped} ORDER BY {rank}{grouped} LIMIT {limit} OFFSET {offset}");
        }
        sql
    }
}

impl Control {
    /// Reads history as of the last fold; call [`Self::freshen`] or [`Self::fold`] first.
    pub async fn history(&self, actor: &Actor, query: &Query) -> Result<Vec<Line>> {
        actor.require(Need::Reports)?;
        match self.rank_clients(query).await? {
            Some(ranked) => Ok(ranked),
            None => query.run(&mut *self.store.read().acquire().await?).await,
        }
    }

    /// The sum of everything that a query matches.
    pub async fn history_total(&self, actor: &Actor, query: &Query) -> Result<Figures> {
        let whole = Query { by_time: false, group_by: Vec::new(), ..query.clone() };
        Ok(self.history(actor, &whole).await?.into_iter().map(|line| line.figures).sum())
    }
}

/// The folded spend that policy depends on.
pub async fn recorded_spend(connection: &mut AnyConnection, now: Time) -> Result<Spend> {
    let mut spend = Spend::default();
    for day in
        (Query { by_time: true, ..Query::new(Series::Days, now - 2 * DAY_MS, Time::MAX) }).run(connection).await?
    {
        spend.add_to_day(day.time, day.figures.usd);
    }
    let lifts = Query::new(Series::Lifted, Time(0), Time::MAX).grouped([Dimension::Label]);
    for line in lifts.run(connection).await? {
        line.label.parse().into_iter().for_each(|lift| spend.add_to_lift(lift, line.figures.usd));
    }
    Ok(spend)
}
