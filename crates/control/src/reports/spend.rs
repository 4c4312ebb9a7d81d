//! Spend by client, tool or model over a range, beside the period before it.

use std::cmp::Reverse;

use chrono::{Datelike, Months};
use compact_str::ToCompactString;
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;
use weir_engine::values::{ALL_ADDRESSES, KeyId, Period};
use weir_engine::{CallerKind, Span, Text, Time};

use super::sheet::Sheet;
use super::{Format, Reports};
use crate::history::{Dimension, Figures, Line, Query, Row, Step};
use crate::{Actor, Error, Need, Result, names};

/// A step is not used for a range that is this near to being pruned from it.
const PRUNING_MARGIN: Span = Span::hours(2);

#[derive(Clone, Debug, Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default, deny_unknown_fields)]
pub struct SpendQuery {
    /// Inclusive. Defaults to the start of the month.
    pub from: Option<Time>,
    /// Exclusive. Defaults to the end of this month, or of today when `from` is given.
    pub to: Option<Time>,
    /// Defaults to `client`. `user` needs a `client`, since users of different clients may share an id.
    pub group_by: Option<Dimension>,
    pub client: Option<String>,
    pub user: Option<String>,
    pub tool: Option<String>,
    pub model: Option<String>,
    /// Defaults to what `Accept` asks for, or else JSON.
    pub format: Option<Format>,
    /// Starts CSV with a byte-order mark, without which Excel misreads names.
    pub bom: bool,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct SpendReport {
    /// Widened to the finest step that history keeps for both periods.
    pub from: Time,
    pub to: Time,
    /// The period before runs from here to `from`: as many calendar months, or else as long a time.
    pub previous_from: Time,
    pub group_by: Dimension,
    pub total: Figures,
    pub previous_total: Figures,
    /// Dearest first. Anonymous callers are one line, `ip:*`.
    pub lines: Vec<SpendLine>,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct SpendLine {
    /// The client, key, user, tool or model; empty for usage that named none.
    #[schema(value_type = String)]
    pub id: Text,
    /// A client's or a key's name. A key that has none is given by its first characters.
    #[schema(value_type = String)]
    pub name: Text,
    #[serde(flatten)]
    pub figures: Figures,
    pub previous: Figures,
}

/// Something of the period that was asked for, and of the one before it.
#[derive(Clone, Copy, Default, PartialEq)]
struct Compared<T> {
    current: T,
    previous: T,
}

impl Reports {
    pub async fn spend(&self, actor: &Actor, asked: &SpendQuery) -> Result<SpendReport> {
        actor.require(Need::Reports)?;
        let now = self.meter.now();
        let last_period = if asked.from.is_some() { Period::Day } else { Period::Month };
        let to = asked.to.unwrap_or(last_period.end(now));
        let from = asked.from.unwrap_or(Period::Month.start(to - Span::ms(1)));
        if from >= to {
            return Err(Error::invalid("from", "must be before to"));
        }
        let step = step_for(from, to, now);
        let from = from.floor(step.length());
        let to = to.ceil(step.length());
        let previous_from = period_before(from, to);
        let group_by = asked.group_by.unwrap_or(Dimension::Client);
        if group_by == Dimension::User && asked.client.is_none() {
            return Err(Error::invalid("client", "is required to group by user"));
        }

        self.meter.fold().await?;
        let query = |from, to| Query {
            client: asked.client.clone(),
            user: asked.user.clone(),
            tool: asked.tool.clone(),
            model: asked.model.clone(),
            ..Query::new(step.series(), from, to).grouped([group_by])
        };
        let queries = Compared { current: query(from, to), previous: query(previous_from, from) };
        let mut lines = match group_by {
            Dimension::Client | Dimension::Key => self.spend_by_caller(&queries, group_by).await?,
            _ => self.spend_by_name(actor, &queries, group_by).await?,
        };
        // There may be a line for every client.
        let report = spawn_blocking(move || {
            let rank = |line: &SpendLine| Reverse((line.figures.usd, line.figures.calls, line.previous.usd));
            lines.sort_by_cached_key(|line| (rank(line), line.id.clone()));
            let total = lines.iter().map(|line| line.figures).sum();
            let previous_total = lines.iter().map(|line| line.previous).sum();
            SpendReport { from, to, previous_from, group_by, total, previous_total, lines }
        });
        Ok(report.await?)
    }

    async fn spend_by_name(&self, actor: &Actor, queries: &Compared<Query>, by: Dimension) -> Result<Vec<SpendLine>> {
        let name_in = |line: &Line| match by {
            Dimension::User => Text::new(&line.user),
            Dimension::Tool => Text::new(&line.tool),
            _ => Text::new(&line.model),
        };
        let mut sums: HashMap<Text, Compared<Figures>> = HashMap::new();
        for line in self.history(actor, &queries.current).await? {
            sums.entry(name_in(&line)).or_default().current += line.figures;
        }
        for line in self.history(actor, &queries.previous).await? {
            sums.entry(name_in(&line)).or_default().previous += line.figures;
        }
        Ok(sums.into_iter().map(|(id, sums)| SpendLine::of(id, "", sums)).collect())
    }

    async fn spend_by_caller(&self, queries: &Compared<Query>, by: Dimension) -> Result<Vec<SpendLine>> {
        let policy = self.meter.policy();
        let mut lines = Vec::new();
        let mut sums = CallerSums::default();
        for (current, previous) in queries.current.in_parts().iter().zip(&queries.previous.in_parts()) {
            self.visit(current, |row| sums.of(&row, by).current += row.figures).await?;
            self.visit(previous, |row| sums.of(&row, by).previous += row.figures).await?;
            for (id, sums) in sums.clients.drain() {
                let name = policy.client(&id).map_or("", |client| &client.name);
                lines.push(SpendLine::of(Text::new(&id), name, sums));
            }
            for (id, sums) in sums.keys.drain() {
                lines.push(SpendLine::of(id.to_compact_string(), &names::key_label(&policy, id), sums));
            }
        }
        if sums.shared != Compared::default() {
            let id = if by == Dimension::Client { ALL_ADDRESSES } else { "" };
            lines.push(SpendLine::of(id.into(), "", sums.shared));
        }
        Ok(lines)
    }
}

#[derive(Default)]
struct CallerSums {
    clients: HashMap<String, Compared<Figures>>,
    keys: HashMap<KeyId, Compared<Figures>>,
    /// The one line that is not within one client: usage by addresses, or with no key.
    shared: Compared<Figures>,
}

impl CallerSums {
    fn of(&mut self, row: &Row, by: Dimension) -> &mut Compared<Figures> {
        match (by, row.key) {
            (Dimension::Key, Some(key)) => self.keys.entry(key).or_default(),
            (Dimension::Key, None) => &mut self.shared,
            // History merges addresses after a week, so only their sum can be compared.
            _ if CallerKind::of(row.client) == CallerKind::Address => &mut self.shared,
            _ => self.clients.entry_ref(row.client).or_default(),
        }
    }
}

impl SpendLine {
    fn of(id: Text, name: &str, sums: Compared<Figures>) -> Self {
        Self { id, name: name.into(), figures: sums.current, previous: sums.previous }
    }
}

impl SpendReport {
    pub fn to_csv(&self) -> Vec<u8> {
        let from = self.from.to_string();
        let to = self.to.to_string();
        let by = serde_json::json!(self.group_by);
        let by = by.as_str().unwrap_or_default();
        let header = [
            "from",
            "to",
            by,
            "name",
            "calls",
            "refused",
            "tokens",
            "usd",
            "previous_calls",
            "previous_usd",
            "uses",
            "estimated_usd",
        ];
        let mut sheet = Sheet::new(&header);
        for SpendLine { id, name, figures, previous } in &self.lines {
            let Figures { calls, refused, tokens, uses, usd, estimated_usd } = figures;
            sheet.add(&[
                &from,
                &to,
                id,
                name,
                calls,
                refused,
                tokens,
                usd,
                &previous.calls,
                &previous.usd,
                uses,
                estimated_usd,
            ]);
        }
        sheet.finish()
    }
}

/// The coarsest step that fits the range exactly, or else the finest that reaches back to the period before.
fn step_for(from: Time, to: Time, now: Time) -> Step {
    let reach = now - (from - (to - from));
    let is_kept = |step: &Step| step.series().kept_for().is_none_or(|kept| reach < kept - PRUNING_MARGIN);
    let kept: Vec<Step> = [Step::Day, Step::Hour, Step::Minute].into_iter().filter(is_kept).collect();
    let fits = |step: &&Step| from.floor(step.length()) == from && to.floor(step.length()) == to;
    *kept.iter().find(fits).or(kept.last()).unwrap_or(&Step::Day)
}

fn period_before(from: Time, to: Time) -> Time {
    let month = |time: Time| time.to_utc().year() * 12 + time.to_utc().month0() as i32;
    let is_whole_months = [from, to].into_iter().all(|time| Period::Month.start(time) == time);
    let months_before = from.to_utc().checked_sub_months(Months::new((month(to) - month(from)) as u32));
    let start = match months_before {
        Some(start) if is_whole_months => start.into(),
        _ => from - (to - from),
    };
    start.max(Time(0))
}
