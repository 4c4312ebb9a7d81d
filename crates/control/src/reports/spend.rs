//! Spend by client, tool or model over a range, beside the period before it.

use std::cmp::Reverse;

use chrono::{Datelike, Months};
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use weir_engine::Time;
use weir_engine::policy::ADDRESS_PREFIX;
use weir_engine::values::{DAY_MS, Period};

use super::{Format, to_csv};
use crate::history::{ALL_ADDRESSES, Dimension, Figures, Line, Query, Step};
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
    pub id: String,
    /// A client's name.
    pub name: String,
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
        let mut sums: HashMap<String, [Figures; 2]> = HashMap::new();
        for (period, (from, to)) in [(from, to), (previous_from, from)].into_iter().enumerate() {
            let (client, tool, model) = (asked.client.clone(), asked.tool.clone(), asked.model.clone());
            let query = Query { client, tool, model, ..Query::new(step.series(), from, to).grouped([group_by]) };
            let mut add = |page: Vec<Line>| {
                for line in page {
                    sums.entry(id_of(&line, group_by)).or_default()[period] += line.figures;
                }
            };
            match group_by {
                Dimension::Client | Dimension::Key => self.each_page(actor, query, add).await?,
                _ => add(self.history(actor, &query).await?),
            }
        }

        let line = |(id, [figures, previous]): (String, [Figures; 2])| {
            let name =
                self.policy().client(&id).filter(|_| group_by == Dimension::Client).map(|it| it.name.to_string());
            SpendLine { id, name: name.unwrap_or_default(), figures, previous }
        };
        let mut lines: Vec<SpendLine> = sums.into_iter().map(line).collect();
        let rank = |line: &SpendLine| Reverse((line.figures.usd, line.figures.calls, line.previous.usd));
        lines.sort_by(|a, b| (rank(a), &a.id).cmp(&(rank(b), &b.id)));
        let (total, previous_total) =
            (lines.iter().map(|it| it.figures).sum(), lines.iter().map(|it| it.previous).sum());
        Ok(SpendReport { from, to, previous_from, group_by, total, previous_total, lines })
    }
}

impl SpendReport {
    pub fn to_csv(&self) -> Vec<u8> {
        let row = |SpendLine { id, name, figures, previous }: &SpendLine| {
            let [from, to] = [self.from, self.to].map(|time| time.to_string());
            let [calls, refused, tokens, previous_calls] =
                [figures.calls, figures.refused, figures.tokens, previous.calls].map(|count| count.to_string());
            let [usd, previous_usd] = [figures.usd, previous.usd].map(|usd| usd.to_string());
            [from, to, id.clone(), name.clone(), calls, refused, tokens, usd, previous_calls, previous_usd]
        };
        let by = serde_json::json!(self.group_by);
        let by = by.as_str().unwrap_or_default();
        let header = ["from", "to", by, "name", "calls", "refused", "tokens", "usd", "previous_calls", "previous_usd"];
        to_csv(header, self.lines.iter().map(row))
    }
}

fn id_of(line: &Line, group_by: Dimension) -> String {
    match group_by {
        // History merges them after a week, so only their sum can be compared.
        Dimension::Client if line.client.starts_with(ADDRESS_PREFIX) => ALL_ADDRESSES.into(),
        Dimension::Client => line.client.clone(),
        Dimension::Key => line.key.map(|key| key.to_string()).unwrap_or_default(),
        Dimension::Tool => line.tool.clone(),
        Dimension::Model => line.model.clone(),
        Dimension::Label => line.label.clone(),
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
