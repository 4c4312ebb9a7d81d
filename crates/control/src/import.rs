//! Brings in many clients at once, with their keys and what they have already used this month.

use std::collections::BTreeMap;
use std::fmt;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use weir_engine::counters::{Charge, Step};
use weir_engine::policy::{Client, ClientEdit, Entry, Key, Window};
use weir_engine::record::Kind;
use weir_engine::values::{Amounts, Hash, KeyId, MAX_COUNT, Period, Secret};
use weir_engine::{Invalid, Policy, Record, Time, Usd};

use crate::audit::Act;
use crate::events::{Fate, Item, MAX_EVENTS};
use crate::keys::{KeyRequest, MAX_SHOWN_CHARS, add_key};
use crate::{Actor, Control, Error, Intent, Need, Result, Written};

pub const MAX_ROWS: usize = 250_000;
const MAX_FAULTS_LISTED: usize = 100;
/// Starts the id under which an opening balance is committed; the month, the figure before it and the client follow.
const OPENING: &str = "opening ";

#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Import {
    pub rows: Vec<ImportRow>,
}

/// A client, and at most one of its keys. What is left out keeps its value.
#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ImportRow {
    /// What errors call this row; by default its place in the list, from 1.
    pub line: Option<u64>,
    pub client: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tier: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_sha256: Option<Hash>,
    /// The key's first characters, up to 8, for people to tell keys apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_prefix: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<Time>,
    /// The calls that the client made this month before Weir counted them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub month_calls: Option<u64>,
}

impl ImportRow {
    /// Keeps only what Weir would store of a key, so that the key itself need not travel.
    pub fn set_key(&mut self, key: Secret) -> Result<(), Invalid> {
        let request = KeyRequest { key: Some(key), key_sha256: self.key_sha256, ..KeyRequest::default() };
        let (key, _) = request.build(KeyId(0), Time(0))?;
        (self.key_sha256, self.key_prefix) = (Some(key.sha256), Some(key.prefix));
        Ok(())
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Imported {
    pub rows: usize,
    pub new_clients: usize,
    pub new_keys: usize,
    pub opening_balances: usize,
}

/// What is wrong with a file, by line.
#[derive(Debug, Default)]
pub struct Faults(BTreeMap<u64, Invalid>);

impl Faults {
    pub fn add(&mut self, line: u64, fault: Invalid) {
        self.0.entry(line).or_insert(fault);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut lines: Vec<String> =
            self.0.iter().take(MAX_FAULTS_LISTED).map(|(line, fault)| format!("line {line}: {fault}")).collect();
        if self.0.len() > MAX_FAULTS_LISTED {
            lines.push(format!("and {} more lines", self.0.len() - MAX_FAULTS_LISTED));
        }
        f.write_str(&lines.join("\n"))
    }
}

/// Each client's opening balances so far: the start of the month, and the figure.
type Openings = HashMap<String, Vec<(Time, u64)>>;

/// The step from one opening balance to a higher one.
struct TopUp {
    client: String,
    from: u64,
    to: u64,
}

impl Control {
    /// One bad row refuses them all. Whatever is already there is left alone, so it is safe to repeat.
    pub async fn import(&self, actor: &Actor, intent: &Intent, import: Import) -> Result<Written<Imported>> {
        actor.require(Need::Operate)?;
        if import.rows.len() > MAX_ROWS {
            return Err(Error::TooLarge(Invalid::new("rows", format!("an import holds at most {MAX_ROWS} rows"))));
        }
        let (control, actor, intent) = (self.clone(), actor.clone(), intent.clone());
        // Clients and balances are two commits, and a caller who hangs up must not come between them.
        self.detach(async move { control.import_rows(&actor, &intent, &import.rows).await }).await
    }

    async fn import_rows(&self, actor: &Actor, intent: &Intent, rows: &[ImportRow]) -> Result<Written<Imported>> {
        let has_balances = rows.iter().any(|row| row.month_calls.is_some());
        let openings = if has_balances { self.openings().await? } else { Openings::new() };
        let mut top_ups = Vec::new();
        let plan = |policy: &Policy, now| {
            let mut plan = Plan::new(policy, &openings, now);
            let mut faults = Faults::default();
            for (row, place) in rows.iter().zip(1..) {
                let line = row.line.unwrap_or(place);
                plan.add(row, line).unwrap_or_else(|fault| faults.add(line, fault));
            }
            if !faults.is_empty() {
                return Err(Error::invalid("rows", format!("nothing was imported, because of these:\n{faults}")));
            }
            let imported = Imported {
                rows: rows.len(),
                new_clients: plan.clients.keys().filter(|id| policy.client(id).is_none()).count(),
                new_keys: plan.new_keys as usize,
                opening_balances: plan.top_ups.len(),
            };
            top_ups = plan.top_ups;
            let entries = plan.clients.into_iter().map(|(id, draft)| Entry::Client(id.into(), Some(draft.client)));
            Ok((entries.collect(), imported))
        };
        let written = self.change(actor, intent, "client.imported", plan).await?;
        if !intent.dry_run && !top_ups.is_empty() {
            self.open_balances(actor, intent, &top_ups).await?;
        }
        Ok(written)
    }

    async fn openings(&self) -> Result<Openings> {
        let mut openings = Openings::new();
        for (id, figure) in self.kept_ids(OPENING).await? {
            let mut parts = id.splitn(3, ' ');
            if let (Some(Ok(month)), Some(client)) = (parts.next().map(str::parse), parts.nth(1)) {
                openings.entry_ref(client).or_default().push((Time(month), figure as u64));
            }
        }
        Ok(openings)
    }

    async fn open_balances(&self, actor: &Actor, intent: &Intent, top_ups: &[TopUp]) -> Result<()> {
        let calls = top_ups.iter().fold(0, |sum: u64, it| sum.saturating_add(it.to - it.from));
        let act = Act {
            after: serde_json::json!({"clients": top_ups.len(), "month_calls": calls}),
            reason: intent.reason()?.into(),
            ..Act::new("balances.imported", "import", "month_calls")
        };
        let mut writer = self.store.write().await?;
        self.audit(&mut writer, actor, &[act]).await?;
        writer.commit().await?;

        for top_ups in top_ups.chunks(MAX_EVENTS) {
            let items = {
                let (policy, now) = (self.policy(), self.now());
                top_ups.iter().map(|top_up| top_up.item(&policy, now)).collect()
            };
            let unfinished = Error::Unavailable("the clients are in, but not every opening balance; import again");
            if !self.commit_usage(items).await.is_ok_and(|fates| !fates.contains(&Fate::Clash)) {
                return Err(unfinished);
            }
        }
        Ok(())
    }
}

impl TopUp {
    /// Of two imports that start from the same figure, only one can commit this id.
    fn item(&self, policy: &Policy, now: Time) -> Item {
        let caller = policy.caller(&self.client, None);
        let used = Amounts::new(self.to - self.from, 0, Usd(0));
        let mut charge = Charge { step: Step::OpeningBalance, ..Charge::new(&caller, "", used, now) };
        let limits = policy.resolve(&caller, now).limits;
        charge.add_rules(&caller, limits.iter().filter(|it| it.limit.window == Window::Month && it.limit.covers("")));
        let id = format!("{OPENING}{} {} {}", Period::Month.start(now).0, self.from, self.client);
        Item::kept(&id, self.to as i64, Record::new(&caller, Kind::Adjustment, charge, &[]))
    }
}

/// The import so far.
struct Plan<'a> {
    policy: &'a Policy,
    /// The policy without its clients.
    bare: Policy,
    openings: &'a Openings,
    now: Time,
    clients: BTreeMap<&'a str, Draft>,
    /// The first row that named each key, and its line.
    keys: HashMap<Hash, (&'a ImportRow, u64)>,
    new_keys: u64,
    top_ups: Vec<TopUp>,
}

/// A client, and what its rows have said of it, with their lines.
struct Draft {
    client: Client,
    name: Option<(Box<str>, u64)>,
    tier: Option<(weir_engine::Text, u64)>,
    month_calls: Option<(u64, u64)>,
}

impl<'a> Plan<'a> {
    fn new(policy: &'a Policy, openings: &'a Openings, now: Time) -> Self {
        let bare = policy.draft([]);
        Self {
            policy,
            bare,
            openings,
            now,
            clients: BTreeMap::new(),
            keys: HashMap::new(),
            new_keys: 0,
            top_ups: Vec::new(),
        }
    }

    fn add(&mut self, row: &'a ImportRow, line: u64) -> Result<(), Invalid> {
        let tier = row.tier.as_deref().map(|tier| spelled(self.policy, tier).to_owned());
        // Only a client's first row copies its keys, of which there may be as many as it has rows.
        let known = if self.clients.contains_key(row.client.as_str()) { &self.bare } else { self.policy };
        let edited = ClientEdit { name: row.name.clone(), tier, suspended: None }.apply(known, &row.client)?;
        let (name, tier) = (edited.name.clone(), edited.tier.clone());
        let new = Draft { client: edited, name: None, tier: None, month_calls: None };
        let draft = self.clients.entry(&row.client).or_insert(new);
        if row.name.is_some() && is_first("name", &mut draft.name, name.clone(), line)? {
            draft.client.name = name;
        }
        if row.tier.is_some() && is_first("tier", &mut draft.tier, tier.clone(), line)? {
            draft.client.tier = tier;
        }
        if let Some(calls) = row.month_calls
            && is_first("month_calls", &mut draft.month_calls, calls, line)?
        {
            self.add_balance(&row.client, calls)?;
        }
        match row.key_sha256 {
            Some(hash) => self.add_key(row, hash, line),
            None if row.expires.is_some() => Err(Invalid::new("expires", "applies to a key, and this row has none")),
            None => Ok(()),
        }
    }

    fn add_key(&mut self, row: &'a ImportRow, sha256: Hash, line: u64) -> Result<(), Invalid> {
        if let Some((first, line)) = self.keys.get(&sha256) {
            let agrees = (&first.client, first.expires) == (&row.client, row.expires);
            let why = format!("is also on line {line}, with another client or expiry");
            return if agrees { Ok(()) } else { Err(Invalid::new("key", why)) };
        }
        self.keys.insert(sha256, (row, line));
        let client = &mut self.clients.get_mut(row.client.as_str()).expect("its row was added").client;
        if let Some(holder) = self.policy.key(&sha256) {
            if holder.client != row.client {
                return Err(Invalid::new("key", format!("already belongs to another client, as {}", holder.id)));
            }
            // A key that was since revoked or rotated stays dead.
            if let Some(key) = client.keys.iter_mut().find(|key| key.sha256 == sha256) {
                key.expires = row.expires.or(key.expires);
            }
            return Ok(());
        }
        let prefix = row.key_prefix.clone().unwrap_or_default();
        if prefix.chars().count() > MAX_SHOWN_CHARS || prefix.contains(char::is_control) {
            return Err(Invalid::new("key_prefix", format!("must be at most {MAX_SHOWN_CHARS} printable characters")));
        }
        let request = KeyRequest { key_sha256: Some(sha256), expires: row.expires, ..KeyRequest::default() };
        let (key, _) = request.build(KeyId(self.policy.next_id(self.now) + self.new_keys), self.now)?;
        self.new_keys += 1;
        add_key(client, Key { prefix, ..key })
    }

    fn add_balance(&mut self, client: &str, to: u64) -> Result<(), Invalid> {
        if to > MAX_COUNT {
            return Err(Invalid::new("month_calls", "is more than 1,000,000,000,000"));
        }
        let earlier = self.openings.get(client).map_or(&[][..], Vec::as_slice);
        // A figure that came before is the same file again, even in a later month.
        if to == 0 || earlier.iter().any(|(_, figure)| *figure == to) {
            return Ok(());
        }
        let this_month = earlier.iter().filter(|(month, _)| *month == Period::Month.start(self.now));
        let from = this_month.map(|(_, figure)| *figure).max().unwrap_or(0);
        if to < from {
            let why = format!("is below the {from} already imported this month, which cannot be taken back");
            return Err(Invalid::new("month_calls", why));
        }
        self.top_ups.push(TopUp { client: client.into(), from, to });
        Ok(())
    }
}

/// Says whether this is the client's first word on the field. A later one must agree with it.
fn is_first<T: PartialEq>(field: &str, said: &mut Option<(T, u64)>, value: T, line: u64) -> Result<bool, Invalid> {
    match said {
        Some((first, _)) if *first == value => Ok(false),
        Some((_, line)) => Err(Invalid::new(field, format!("differs from line {line}, which has the same client"))),
        None => Ok(said.replace((value, line)).is_none()),
    }
}

/// Spreadsheets put a capital on what is typed, so `Pro` is `pro` unless another tier could be meant.
fn spelled<'a>(policy: &'a Policy, given: &'a str) -> &'a str {
    let mut alike = policy.tiers().filter(|tier| tier.name.eq_ignore_ascii_case(given));
    match (alike.next(), alike.next()) {
        (Some(only), None) => &only.name,
        _ => given,
    }
}
