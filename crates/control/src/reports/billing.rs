//! A month's bill: included, used and overage for each client and limit.

use hashbrown::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use smallvec::SmallVec;
use weir_engine::event::MAX_AGE_MS;
use weir_engine::policy::{ADDRESS_PREFIX, Entry, GITHUB_PREFIX, Limit, OnLimit, Per, Window};
use weir_engine::values::{Meter, Period, Quantity};
use weir_engine::{Policy, Text, Time};

use super::Format;
use super::sheet::Sheet;
use crate::history::{Dimension, Figures, Line, Query, Reading, Series};
use crate::{Actor, Control, Error, Need, Result};

const AUDIT_ROWS: i64 = 5000;
const CLIENTS_PER_TURN: usize = 4096;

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
    #[schema(value_type = String)]
    pub client: Text,
    #[schema(value_type = String)]
    pub name: Text,
    /// Its tier when the month ended.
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

/// A client's usage by tool. The tools that no limit names are summed under an empty name.
type Uses<'a> = SmallVec<[(&'a str, Figures); 1]>;

impl Control {
    pub async fn billing(&self, actor: &Actor, asked: &BillQuery) -> Result<Bill> {
        actor.require(Need::Reports)?;
        let now = self.now();
        let from = asked.month.as_deref().map_or(Ok(Period::Month.start(now)), parse_month)?;
        let to = Period::Month.end(from);
        self.fold().await?;
        let then = self.policy_at(to).await?;
        let month = |series, by: &[Dimension]| Query {
            client: asked.client.clone(),
            ..Query::new(series, from, to).grouped(by)
        };

        let mut overage: HashMap<String, Vec<Line>> = HashMap::new();
        for part in month(Series::Overage, &[Dimension::Client, Dimension::Label]).in_parts() {
            for line in self.paced(self.history(actor, &part)).await? {
                overage.entry_ref(&line.client).or_default().push(line);
            }
        }
        let limits = then.tiers.tiers().flat_map(|tier| &tier.tier.limits);
        let tools: HashSet<&str> = limits.flat_map(|limit| limit.tools.iter().flatten()).map(AsRef::as_ref).collect();
        let by = if tools.is_empty() { &[Dimension::Client][..] } else { &[Dimension::Client, Dimension::Tool] };
        let mut clients = self.uses_by_client(&month(Series::Days, by), &tools).await?;
        // Anonymous and GitHub callers have nobody to bill, unless their tier was made to count overage.
        let is_billed = |id: &str| !id.is_empty() && !id.starts_with(ADDRESS_PREFIX) && !id.starts_with(GITHUB_PREFIX);
        clients.retain(|(id, _)| is_billed(id) || overage.contains_key(id.as_str()));
        clients.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));

        let mut lines = Vec::with_capacity(2 * clients.len());
        for clients in clients.chunks(CLIENTS_PER_TURN) {
            tokio::task::yield_now().await;
            let policy = self.policy();
            for (client, uses) in clients {
                then.add_lines(
                    &mut lines,
                    &policy,
                    client,
                    uses,
                    overage.get(client.as_str()).map_or(&[], Vec::as_slice),
                );
            }
        }
        let final_at = to + MAX_AGE_MS;
        Ok(Bill { month: from.to_utc().format("%Y-%m").to_string(), is_final: now >= final_at, final_at, lines })
    }

    async fn uses_by_client<'a>(&self, month: &Query, tools: &HashSet<&'a str>) -> Result<Vec<(Text, Uses<'a>)>> {
        let (reading, mut clients) = (Reading::begin(self, month).await?, Vec::new());
        for part in reading.parts() {
            let add_part = async {
                let (part, mut sums) = (reading.read(self, part).await?, HashMap::<&str, Uses>::new());
                part.visit(|row| {
                    let (uses, tool) = (sums.entry(row.client).or_default(), tools.get(row.tool).map_or("", |it| it));
                    match uses.iter_mut().find(|(other, _)| *other == tool) {
                        Some((_, sum)) => *sum += row.figures,
                        None => uses.push((tool, row.figures)),
                    }
                })?;
                clients.extend(sums.into_iter().map(|(client, uses)| (client.into(), uses)));
                Ok(())
            };
            self.paced(add_part).await?;
        }
        Ok(clients)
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
    fn add_lines(&self, lines: &mut Vec<BillLine>, policy: &Policy, client: &Text, uses: &Uses, overage: &[Line]) {
        let known = policy.client(client);
        let tier = self.clients.get(client.as_str()).map(String::as_str).or(known.map(|it| it.tier.as_str()));
        let tier = tier.unwrap_or_else(|| policy.tier_of(client).name.as_str());
        let line = |name: Option<&str>, meter: Meter, limit: Option<&Limit>| {
            let used = uses.iter().filter(|(tool, _)| limit.is_none_or(|limit| limit.covers(tool))).map(|it| it.1);
            let excess = overage.iter().filter(|line| name == Some(&line.label)).map(|line| line.figures);
            BillLine {
                client: client.clone(),
                name: known.map(|it| Text::new(&it.name)).unwrap_or_default(),
                tier: tier.into(),
                limit: name.map(Text::from),
                meter,
                window: limit.map(|limit| limit.window),
                per: limit.map(|limit| limit.per),
                included: limit.map(|limit| limit.max),
                used: meter.quantity(used.sum::<Figures>().of(meter)),
                overage: meter.quantity(excess.sum::<Figures>().of(meter)),
            }
        };
        let is_billed = |limit: &&Limit| match limit.on_limit {
            OnLimit::Overage => true,
            OnLimit::Refuse => limit.window.period().is_some(),
            OnLimit::Shadow => false,
        };
        let limits = self.tiers.tier(tier).into_iter().flat_map(|tier| &tier.tier.limits).filter(is_billed);
        let first = lines.len();
        lines.extend(limits.map(|limit| line(Some(&limit.name), limit.meter, Some(limit))));
        for (excess, meter) in overage.iter().flat_map(|excess| Meter::ALL.map(|meter| (excess, meter))) {
            let is_it = |line: &BillLine| line.limit.as_deref() == Some(&excess.label) && line.meter == meter;
            if excess.figures.of(meter) > 0 && !lines[first..].iter().any(is_it) {
                lines.push(line(Some(&excess.label), meter, None));
            }
        }
        if lines.len() == first {
            lines.push(line(None, Meter::Calls, None));
        }
        lines[first..].sort_by(|a, b| a.limit.cmp(&b.limit));
    }
}

impl Bill {
    pub fn to_csv(&self) -> Vec<u8> {
        let mut sheet = Sheet::new(&[
            "month", "client", "name", "tier", "limit", "meter", "window", "per", "included", "used", "overage",
            "final",
        ]);
        for BillLine { client, name, tier, limit, meter, window, per, included, used, overage } in &self.lines {
            let [window, per] = [serde_json::json!(window), serde_json::json!(per)];
            let [window, per] = [&window, &per].map(|word| word.as_str().unwrap_or_default());
            let included = included.map(|included| included.to_string()).unwrap_or_default();
            let (limit, meter) = (limit.as_deref().unwrap_or_default(), meter.as_str());
            sheet.add(&[
                &self.month,
                client,
                name,
                tier,
                &limit,
                &meter,
                &window,
                &per,
                &included,
                used,
                overage,
                &self.is_final,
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
