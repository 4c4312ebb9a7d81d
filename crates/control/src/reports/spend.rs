//! Spend by client, tool or model over a range, beside the period before it.

use std::cmp::Reverse;

use chrono::{Datelike, Months};
use compact_str::ToCompactString;
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use weir_engine::policy::ADDRESS_PREFIX;
use weir_engine::values::{DAY_MS, KeyId, Period};
use weir_engine::{Text, Time};

use super::Format;
use super::sheet::Sheet;
use crate::history::{ALL_ADDRESSES, Dimension, Figures, Query, Reading, Row, Step};
use crate::{Actor, Control, Error, Need, Result};

#[derive(Clone, Debug, Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default, deny_unknown_fields)]
pub struct SpendQuery {
    /// Inclusive. Defaults to the start of the month.
    pub from: Option<Time>,
    /// Exclusive. Defaults to the end of this month, or of today when `from` is given.
    pub to: Option<Time>,
    /// Defaults to `client`.
    pub group_by: Option<Dimension>,
    pub client: Option<String>,
    pub tool: Option<String>,
    pub model: Option<String>,
    /// Defaults to what `Accept` asks for, or else JSON.
    pub format: Option<Format>,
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
    /// The client, key, tool or model; empty for usage that named none.
    #[schema(value_type = String)]
    pub id: Text,
    /// A client's name.
    #[schema(value_type = String)]
    pub name: Text,
    #[serde(flatten)]
    pub figures: Figures,
    pub previous: Figures,
}

impl Control {
    pub async fn spend_report(&self, actor: &Actor, asked: &SpendQuery) -> Result<SpendReport> {
        actor.require(Need::Reports)?;
        let now = self.now();
        let to = asked.to.unwrap_or(if asked.from.is_some() { Period::Day } else { Period::Month }.end(now));
        let from = asked.from.unwrap_or(Period::Month.start(to - 1));
        if from >= to {
            return Err(Error::invalid("from", "must be before to"));
        }
        let step = step_for(from, to, now);
        let (from, to) = (from.floor(step.ms()), (to + (step.ms() - 1)).floor(step.ms()));
        let (previous_from, group_by) = (period_before(from, to), asked.group_by.unwrap_or(Dimension::Client));

        self.fold().await?;
        let periods = [(from, to), (previous_from, from)].map(|(from, to)| {
            let (client, tool, model) = (asked.client.clone(), asked.tool.clone(), asked.model.clone());
            Query { client, tool, model, ..Query::new(step.series(), from, to).grouped([group_by]) }
        });
        let mut lines = match group_by {
            Dimension::Client | Dimension::Key => self.spend_by_caller(&periods, group_by).await?,
            _ => self.spend_by_kind(actor, &periods, group_by).await?,
        };
        let rank = |line: &SpendLine| Reverse((line.figures.usd, line.figures.calls, line.previous.usd));
        lines.sort_unstable_by(|a, b| rank(a).cmp(&rank(b)).then_with(|| a.id.cmp(&b.id)));
        let (total, previous_total) =
            (lines.iter().map(|it| it.figures).sum(), lines.iter().map(|it| it.previous).sum());
        Ok(SpendReport { from, to, previous_from, group_by, total, previous_total, lines })
    }

    async fn spend_by_kind(&self, actor: &Actor, periods: &[Query; 2], by: Dimension) -> Result<Vec<SpendLine>> {
        let mut sums: HashMap<String, [Figures; 2]> = HashMap::new();
        for (period, query) in periods.iter().enumerate() {
            for line in self.history(actor, query).await? {
                sums.entry(if by == Dimension::Tool { line.tool } else { line.model }).or_default()[period] +=
                    line.figures;
            }
        }
        Ok(sums.into_iter().map(|(id, sums)| SpendLine::of(id.into(), "", sums)).collect())
    }

    async fn spend_by_caller(&self, [now, before]: &[Query; 2], by: Dimension) -> Result<Vec<SpendLine>> {
        let (now, before) = (Reading::begin(self, now).await?, Reading::begin(self, before).await?);
        // The one line that is not within one client: usage by addresses, or with no key.
        let (mut lines, mut shared) = (Vec::new(), [Figures::default(); 2]);
        for part in now.parts() {
            let add_part = async {
                let parts = [now.read(self, part).await?, before.read(self, part).await?];
                let mut sums: HashMap<Caller, [Figures; 2]> = HashMap::new();
                for (period, part) in parts.iter().enumerate() {
                    part.visit(|row| {
                        let sums = Caller::of(&row, by).map_or(&mut shared, |caller| sums.entry(caller).or_default());
                        sums[period] += row.figures;
                    })?;
                }
                let policy = self.policy();
                lines.extend(sums.into_iter().map(|(caller, sums)| match caller {
                    Caller::Client(id) => SpendLine::of(id.into(), policy.client(id).map_or("", |it| &it.name), sums),
                    Caller::Key(id) => SpendLine::of(id.to_compact_string(), "", sums),
                }));
                Ok(())
            };
            self.paced(add_part).await?;
        }
        if shared != [Figures::default(); 2] {
            lines.push(SpendLine::of(if by == Dimension::Client { ALL_ADDRESSES } else { "" }.into(), "", shared));
        }
        Ok(lines)
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Caller<'a> {
    Client(&'a str),
    Key(KeyId),
}

impl<'a> Caller<'a> {
    fn of(row: &Row<'a>, by: Dimension) -> Option<Self> {
        match by {
            Dimension::Key => row.key.map(Self::Key),
            // History merges addresses after a week, so only their sum can be compared.
            _ => (!row.client.starts_with(ADDRESS_PREFIX)).then_some(Self::Client(row.client)),
        }
    }
}

impl SpendLine {
    fn of(id: Text, name: &str, [figures, previous]: [Figures; 2]) -> Self {
        Self { id, name: name.into(), figures, previous }
    }
}

impl SpendReport {
    pub fn to_csv(&self) -> Vec<u8> {
        let (from, to, by) = (self.from.to_string(), self.to.to_string(), serde_json::json!(self.group_by));
        let by = by.as_str().unwrap_or_default();
        let header = ["from", "to", by, "name", "calls", "refused", "tokens", "usd", "previous_calls", "previous_usd"];
        let mut sheet = Sheet::new(&header);
        for SpendLine { id, name, figures: Figures { calls, refused, tokens, usd }, previous } in &self.lines {
            sheet.add(&[&from, &to, id, name, calls, refused, tokens, usd, &previous.calls, &previous.usd]);
        }
        sheet.finish()
    }
}

/// The coarsest step that fits the range exactly, or else the finest that reaches back to the period before.
fn step_for(from: Time, to: Time, now: Time) -> Step {
    let is_kept =
        |step: &Step| step.series().kept_ms().is_none_or(|kept| now - (from - (to - from)) < kept - DAY_MS / 12);
    let kept: Vec<Step> = [Step::Day, Step::Hour, Step::Minute].into_iter().filter(is_kept).collect();
    let fits = |step: &&Step| from.floor(step.ms()) == from && to.floor(step.ms()) == to;
    *kept.iter().find(fits).or(kept.last()).unwrap_or(&Step::Day)
}

fn period_before(from: Time, to: Time) -> Time {
    let month = |time: Time| time.to_utc().year() * 12 + time.to_utc().month0() as i32;
    let is_whole_months = [from, to].into_iter().all(|time| Period::Month.start(time) == time);
    let months_before = from.to_utc().checked_sub_months(Months::new((month(to) - month(from)) as u32));
    months_before.filter(|_| is_whole_months).map_or(from - (to - from), Time::from).max(Time(0))
}
