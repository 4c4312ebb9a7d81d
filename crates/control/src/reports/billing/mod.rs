//! A month's bill: included, used, overage and credits for each client and limit, in the client's own period.

mod lines;
mod terms;

use std::collections::BTreeMap;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::task::spawn_blocking;
use weir_engine::event::MAX_AGE;
use weir_engine::policy::{Per, Window};
use weir_engine::values::{Meter, Period, Quantity};
use weir_engine::{CallerKind, Text, Time, Usd};
use weir_store::policy::past::replaced_since;

use super::sheet::Sheet;
use super::{Format, Reports};
use crate::history::{Dimension, Figures, Query, Row, Series};
use crate::{Actor, Error, Need, Result};
use lines::{ClientUse, add_lines};
use terms::Terms;

#[derive(Clone, Debug, Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default, deny_unknown_fields)]
pub struct BillQuery {
    /// The periods that begin in this UTC month, as `2027-03`. Defaults to this one or, with `client`, its present one.
    pub month: Option<String>,
    pub client: Option<String>,
    /// Defaults to what `Accept` asks for, or else JSON.
    pub format: Option<Format>,
    /// Starts CSV with a byte-order mark, without which Excel misreads names.
    pub bom: bool,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Bill {
    pub month: String,
    /// No late event can change any client's period any more.
    #[serde(rename = "final")]
    pub is_final: bool,
    pub final_at: Time,
    /// Every client that used anything, in order of client and limit.
    pub lines: Vec<BillLine>,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct BillLine {
    #[schema(value_type = String)]
    pub client: Text,
    #[schema(value_type = String)]
    pub name: Text,
    pub metadata: BTreeMap<String, String>,
    /// The client's period, which begins on its renewal day. `to` is the first moment after it.
    pub from: Time,
    pub to: Time,
    /// No late event can change this line any more.
    #[serde(rename = "final")]
    pub is_final: bool,
    /// Its tier when the period ended.
    #[schema(value_type = String)]
    pub tier: Text,
    /// Null when the tier has no quota, budget or overage limit.
    #[schema(value_type = Option<String>)]
    pub limit: Option<Text>,
    pub meter: Meter,
    /// What `included` is counted over. All three are null for a limit that the client no longer had.
    pub window: Option<Window>,
    pub per: Option<Per>,
    pub included: Option<Quantity>,
    /// In the whole period.
    pub used: Quantity,
    /// The excess as it happened, under the limits and lifts of that moment.
    pub overage: Quantity,
    /// What was drawn from its credits under this limit, less refunds.
    pub credits: Quantity,
    /// All that the client spent in the period, whatever its limits. Each of its lines has the same figure.
    pub usd: Usd,
    /// The part of `usd` that is an estimate.
    pub estimated_usd: Usd,
}

/// What let a client use more than was included without being billed for it.
#[derive(Clone, Copy, Debug)]
pub struct Leeway {
    pub was_lifted: bool,
    pub was_reset: bool,
}

impl Reports {
    /// In the client's period that begins in the month around a time.
    pub async fn leeway(&self, actor: &Actor, client: &str, month: Time) -> Result<Leeway> {
        let period = self.meter.policy().months_of(client).beginning_in(month).unwrap_or_default();
        let has_any = async |series| -> Result<bool> {
            let query = Query { client: Some(client.into()), ..Query::new(series, period.start, period.end) };
            Ok(self.history_total(actor, &query).await? != Figures::default())
        };
        Ok(Leeway { was_lifted: has_any(Series::Lifted).await?, was_reset: has_any(Series::Resets).await? })
    }

    pub async fn billing(&self, actor: &Actor, asked: &BillQuery) -> Result<Bill> {
        actor.require(Need::Reports)?;
        let given = asked.month.as_deref().map(parse_month).transpose()?;
        self.meter.fold().await?;
        self.meter.hear_other_nodes().await?;
        let now = self.meter.now();
        let running = || self.meter.policy().months_of(asked.client.as_deref().unwrap_or_default()).around(now).start;
        let month = given.unwrap_or_else(running);
        let terms = self.terms_of(month, asked.client.clone()).await?;
        let uses = self.uses(&terms, &asked.client).await?;

        let final_at = terms.end() + MAX_AGE;
        let lines = spawn_blocking(move || bill_lines(&terms, uses, now)).await?;
        Ok(Bill { month: month.to_utc().format("%Y-%m").to_string(), is_final: now >= final_at, final_at, lines })
    }

    /// Knows what has been changed since the month: a closed period must keep its figures.
    async fn terms_of(&self, month: Time, client: Option<String>) -> Result<Terms> {
        // Taken first, so that a change which comes in between is undone too.
        let policy = self.meter.policy();
        let earliest_end = Period::Month.end(month);
        let mut replaced = Vec::new();
        if earliest_end <= self.meter.now() {
            replaced = replaced_since(&mut *self.store.reader().await?, earliest_end).await?;
        }
        Ok(spawn_blocking(move || Terms::of_month(policy, month, client.as_deref(), replaced)).await?)
    }

    /// One pass over the days that any period covers, which keeps of each client those of its own.
    async fn uses(&self, terms: &Terms, client: &Option<String>) -> Result<Vec<(Text, ClientUse)>> {
        let limited_tools = terms.limited_tools();
        let days = Query::new(Series::Days, terms.calendar.start, terms.end());
        let names = [Dimension::Client, Dimension::Tool, Dimension::Label];
        let mut clients = Vec::new();
        let mut uses: HashMap<String, ClientUse> = HashMap::new();
        for part in (Query { client: client.clone(), by_time: true, ..days.grouped(names) }).in_parts() {
            for series in [Series::Days, Series::Overage, Series::Credits] {
                let add = |row: Row<'_>| {
                    if !terms.period_of(row.client).is_some_and(|period| period.contains(&row.time)) {
                        return;
                    }
                    let used = uses.entry_ref(row.client).or_default();
                    match series {
                        Series::Overage => used.overage.add(row.label, row.figures),
                        Series::Credits => used.credits.add(row.label, row.figures),
                        _ if limited_tools.contains(row.tool) => used.by_tool.add(row.tool, row.figures),
                        _ => used.by_tool.add("", row.figures),
                    }
                };
                let query = Query { series, ..part.clone() };
                self.visit(&query, add).await?;
            }
            let billed = uses.drain().filter(|(client, used)| is_billed(client, used));
            clients.extend(billed.map(|(client, used)| (Text::new(client), used)));
        }
        Ok(clients)
    }
}

fn bill_lines(terms: &Terms, uses: Vec<(Text, ClientUse)>, now: Time) -> Vec<BillLine> {
    // Only the ids are moved about, since the sums are ten times their size.
    let mut by_id: Vec<(Text, &ClientUse)> = uses.iter().map(|(client, used)| (client.clone(), used)).collect();
    by_id.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
    let mut lines = Vec::with_capacity(2 * uses.len());
    for (client, used) in &by_id {
        add_lines(&mut lines, terms, client, used, now);
    }
    lines
}

fn is_billed(id: &str, used: &ClientUse) -> bool {
    // Anonymous and GitHub callers have nobody to bill, unless their tier was made to count overage.
    let has_a_payer = CallerKind::of(id) == CallerKind::Client || used.overage.total() != Figures::NONE;
    !id.is_empty() && has_a_payer && used.by_tool.total() != Figures::NONE
}

impl Bill {
    pub fn to_csv(&self) -> Vec<u8> {
        let mut sheet = Sheet::new(&[
            "month",
            "client",
            "name",
            "tier",
            "limit",
            "meter",
            "window",
            "per",
            "included",
            "used",
            "overage",
            "final",
            "usd",
            "estimated_usd",
            "from",
            "to",
            "credits",
            "metadata",
        ]);
        for line in &self.lines {
            let [window, per] = [json!(line.window), json!(line.per)];
            let [window, per] = [&window, &per].map(|word| word.as_str().unwrap_or_default());
            let metadata = if line.metadata.is_empty() { String::new() } else { json!(line.metadata).to_string() };
            sheet.add(&[
                &self.month,
                &line.client,
                &line.name,
                &line.tier,
                &line.limit.as_deref().unwrap_or_default(),
                &line.meter.as_str(),
                &window,
                &per,
                &line.included.map(|included| included.to_string()).unwrap_or_default(),
                &line.used,
                &line.overage,
                &line.is_final,
                &line.usd,
                &line.estimated_usd,
                &line.from,
                &line.to,
                &line.credits,
                &metadata,
            ]);
        }
        sheet.finish()
    }
}

fn parse_month(month: &str) -> Result<Time> {
    format!("{}-01", month.trim())
        .parse()
        .map_err(|_| Error::invalid("month", "must be a year and month, such as 2027-03"))
}
