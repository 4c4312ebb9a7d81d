//! A month's bill: included, used and overage for each client and limit.

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use weir_engine::event::MAX_AGE_MS;
use weir_engine::policy::{Entry, Limit, OnLimit, Per, Window, check_client_id};
use weir_engine::values::{Meter, Period, Quantity};
use weir_engine::{Policy, Time};

use super::{Format, to_csv};
use crate::history::{Dimension, Line, Query, Series};
use crate::{Actor, Control, Error, Need, Result};

const AUDIT_ROWS: i64 = 5000;

#[derive(Clone, Debug, Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default, deny_unknown_fields)]
pub struct BillQuery {
    /// A UTC month, as `2027-03`. Defaults to this one.
    pub month: Option<String>,
    pub client: Option<String>,
    /// Defaults to what `Accept` asks for, or else JSON.
    pub format: Option<Format>,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Bill {
    pub month: String,
    /// No late event can change it any more.
    #[serde(rename = "final")]
    pub is_final: bool,
    pub final_at: Time,
    /// Every client that used anything, in order of client and limit.
    pub lines: Vec<BillLine>,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct BillLine {
    pub client: String,
    pub name: String,
    /// Its tier when the month ended.
    pub tier: String,
    /// Null when the tier has no quota, budget or overage limit.
    pub limit: Option<String>,
    pub meter: Meter,
    /// What `included` is counted over. All three are null for a limit that the client no longer had.
    pub window: Option<Window>,
    pub per: Option<Per>,
    pub included: Option<Quantity>,
    /// In the whole month.
    pub used: Quantity,
    /// The excess as it happened, under the limits and lifts of that moment.
    pub overage: Quantity,
}

/// The tiers as they stood at some moment, and the tier of each client that has been edited since.
struct Then {
    tiers: Policy,
    clients: HashMap<String, String>,
}

impl Control {
    pub async fn billing(&self, actor: &Actor, asked: &BillQuery) -> Result<Bill> {
        actor.require(Need::Reports)?;
        let now = self.now();
        let from = asked.month.as_deref().map_or(Ok(Period::Month.start(now)), parse_month)?;
        let to = Period::Month.end(from);
        self.fold().await?;
        let then = self.policy_at(to).await?;
        let month = |series, by| Query {
            client: asked.client.clone(),
            ..Query::new(series, from, to).grouped([Dimension::Client, by])
        };

        let mut overage: HashMap<String, Vec<Line>> = HashMap::new();
        let note =
            |page: Vec<Line>| page.into_iter().for_each(|it| overage.entry_ref(&it.client).or_default().push(it));
        self.each_page(actor, month(Series::Overage, Dimension::Label), note).await?;
        let mut lines = Vec::new();
        let bill = |page: Vec<Line>| {
            let policy = self.policy();
            for tools in page.chunk_by(|a, b| a.client == b.client) {
                let overage = overage.get(&tools[0].client).map_or(&[][..], Vec::as_slice);
                // Anonymous and GitHub callers have nobody to bill, unless their tier was made to count overage.
                if check_client_id("client", &tools[0].client).is_ok() || !overage.is_empty() {
                    lines.extend(then.lines(&policy, tools, overage));
                }
            }
        };
        self.each_page(actor, month(Series::Days, Dimension::Tool), bill).await?;
        lines.sort_by(|a, b| (&a.client, &a.limit).cmp(&(&b.client, &b.limit)));
        let final_at = to + MAX_AGE_MS;
        Ok(Bill { month: from.to_utc().format("%Y-%m").to_string(), is_final: now >= final_at, final_at, lines })
    }

    /// Undoes, from the audit log, what has been changed since `at`: a closed month must keep its figures.
    async fn policy_at(&self, at: Time) -> Result<Then> {
        let mut then = Then { tiers: self.policy().draft([]), clients: HashMap::new() };
        let mut before = i64::MAX;
        while at <= self.now() {
            let sql = "SELECT id, kind, target, before_json FROM audit
                       WHERE id < $1 AND at >= $2 AND kind IN ('tier', 'client') AND action <> 'counters.reset'
                       ORDER BY id DESC LIMIT $3";
            let query = sqlx::query_as(sql).bind(before).bind(at.0).bind(AUDIT_ROWS);
            let rows: Vec<(i64, String, String, String)> = query.fetch_all(self.store.read()).await?;
            let Some((last, ..)) = rows.last() else { break };
            before = *last;
            for (_, kind, target, was) in rows {
                let damaged = |cause| Error::damaged("an audit entry", cause);
                if kind == "tier" {
                    then.tiers.put(Entry::Tier(target.into(), serde_json::from_str(&was).map_err(damaged)?));
                } else if let Some(tier) = serde_json::from_str::<Value>(&was).map_err(damaged)?["tier"].as_str() {
                    then.clients.insert(target, tier.into());
                }
            }
        }
        Ok(then)
    }
}

impl Then {
    /// One client's lines, from its usage by tool and its overage by limit.
    fn lines(&self, policy: &Policy, tools: &[Line], overage: &[Line]) -> Vec<BillLine> {
        let client = &tools[0].client;
        let tier = self.clients.get(client).map_or(policy.tier_of(client).name.as_str(), String::as_str);
        let line = |name: Option<&str>, meter: Meter, limit: Option<&Limit>| {
            let sum = |lines: &[Line], counts: &dyn Fn(&Line) -> bool| {
                let counted = lines.iter().filter(|line| counts(line));
                meter.quantity(counted.fold(0, |sum, line| line.figures.of(meter).saturating_add(sum)))
            };
            BillLine {
                client: client.clone(),
                name: policy.client(client).map(|client| client.name.to_string()).unwrap_or_default(),
                tier: tier.into(),
                limit: name.map(String::from),
                meter,
                window: limit.map(|limit| limit.window),
                per: limit.map(|limit| limit.per),
                included: limit.map(|limit| limit.max),
                used: sum(tools, &|line| limit.is_none_or(|limit| limit.covers(&line.tool))),
                overage: sum(overage, &|line| name == Some(&line.label)),
            }
        };
        let is_billed = |limit: &&Limit| match limit.on_limit {
            OnLimit::Overage => true,
            OnLimit::Refuse => limit.window.period().is_some(),
            OnLimit::Shadow => false,
        };
        let limits = self.tiers.tier(tier).into_iter().flat_map(|tier| &tier.tier.limits).filter(is_billed);
        let mut lines: Vec<BillLine> = limits.map(|limit| line(Some(&limit.name), limit.meter, Some(limit))).collect();
        for (excess, meter) in overage.iter().flat_map(|excess| Meter::ALL.map(|meter| (excess, meter))) {
            let is_listed = lines.iter().any(|line| line.limit.as_ref() == Some(&excess.label) && line.meter == meter);
            if excess.figures.of(meter) > 0 && !is_listed {
                lines.push(line(Some(&excess.label), meter, None));
            }
        }
        if lines.is_empty() {
            lines.push(line(None, Meter::Calls, None));
        }
        lines
    }
}

impl Bill {
    pub fn to_csv(&self) -> Vec<u8> {
        let word = |value: Value| value.as_str().unwrap_or_default().to_owned();
        let row = |line: &BillLine| {
            [
                self.month.clone(),
                line.client.clone(),
                line.name.clone(),
                line.tier.clone(),
                line.limit.clone().unwrap_or_default(),
                line.meter.as_str().into(),
                word(serde_json::json!(line.window)),
                word(serde_json::json!(line.per)),
                line.included.map(|included| included.to_string()).unwrap_or_default(),
                line.used.to_string(),
                line.overage.to_string(),
                self.is_final.to_string(),
            ]
        };
        let header = [
            "month", "client", "name", "tier", "limit", "meter", "window", "per", "included", "used", "overage",
            "final",
        ];
        to_csv(header, self.lines.iter().map(row))
    }
}

fn parse_month(month: &str) -> Result<Time> {
    format!("{}-01", month.trim())
        .parse()
        .map_err(|_| Error::invalid("month", "must be a year and month, such as 2027-03"))
}
