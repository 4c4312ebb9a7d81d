//! Clients: search, create, edit, and reset their counters.

use serde::{Deserialize, Serialize};
use weir_engine::counters::{Charge, Step};
use weir_engine::policy::{Client, ClientEdit, Entry};
use weir_engine::record::Kind;
use weir_engine::values::{Amounts, Meter, Period, check_id};
use weir_engine::{Policy, Record, Status, Time, Usd};

use crate::audit::Act;
use crate::keys::KeyView;
use crate::page::{Page, page_size};
use crate::policy::version_of;
use crate::{Actor, Control, Error, Intent, Need, Result, Written};

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct ClientView {
    pub id: String,
    pub name: String,
    pub tier: String,
    pub suspended: bool,
    pub keys: Vec<KeyView>,
    pub version: String,
}

impl ClientView {
    fn of(id: &str, client: &Client) -> Self {
        Self {
            id: id.into(),
            name: client.name.to_string(),
            tier: client.tier.to_string(),
            suspended: client.suspended,
            keys: client.keys.iter().map(KeyView::of).collect(),
            version: version_of(&Entry::Client(id.into(), Some(client.clone()))),
        }
    }
}

/// One row of the list of clients.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct ClientRow {
    pub id: String,
    pub name: String,
    pub tier: String,
    pub suspended: bool,
    /// How many of its keys work.
    pub keys: usize,
    pub calls_today: u64,
    pub spend_today: Usd,
    pub calls_month: u64,
    pub spend_month: Usd,
    /// Absent for a client with no counters: one that has not called this month.
    pub last_seen: Option<Time>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ClientSort {
    #[default]
    Id,
    Name,
    Tier,
    CallsToday,
    SpendToday,
    CallsMonth,
    SpendMonth,
    LastSeen,
}

#[derive(Clone, Debug, Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default, deny_unknown_fields)]
pub struct ClientQuery {
    /// Part of an id or a name, in any letter case.
    pub q: Option<String>,
    pub tier: Option<String>,
    pub suspended: Option<bool>,
    pub sort: ClientSort,
    pub descending: bool,
    pub offset: usize,
    pub limit: Option<usize>,
}

/// Which counters to set to zero.
#[derive(Clone, Debug, Default, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Reset {
    /// One limit's name; all of the tier's when left out.
    pub limit: Option<String>,
}

/// Whether `text` holds `lower`, which is in lower case, in any case.
pub(crate) fn mentions(text: &str, lower: &str) -> bool {
    if text.is_ascii() {
        return lower.is_empty()
            || text.as_bytes().windows(lower.len()).any(|part| part.eq_ignore_ascii_case(lower.as_bytes()));
    }
    text.to_lowercase().contains(lower)
}

impl Control {
    pub fn clients(&self, actor: &Actor, query: &ClientQuery) -> Result<Page<ClientRow>> {
        actor.require(Need::View)?;
        let limit = page_size(query.limit)?;
        let (policy, now) = (self.policy(), self.now());
        let needle = query.q.as_deref().unwrap_or_default().trim().to_lowercase();
        let figure = |id: &str, period, meter| self.ledger.read(id, |counters| counters.used_in(period, now)[meter]);
        let matching = policy.clients().filter(|(id, client)| {
            query.tier.as_ref().is_none_or(|tier| tier.is_empty() || client.tier == tier)
                && query.suspended.is_none_or(|suspended| suspended == client.suspended)
                && (mentions(id, &needle) || mentions(&client.name, &needle))
        });
        let mut keyed: Vec<((u64, &str, &str), &Client)> = matching
            .map(|(id, client)| {
                let (number, text) = match query.sort {
                    ClientSort::Id => (0, ""),
                    ClientSort::Name => (0, if client.name.is_empty() { id.as_str() } else { &client.name }),
                    ClientSort::Tier => (0, client.tier.as_str()),
                    ClientSort::CallsToday => (figure(id, Period::Day, Meter::Calls), ""),
                    ClientSort::SpendToday => (figure(id, Period::Day, Meter::Usd), ""),
                    ClientSort::CallsMonth => (figure(id, Period::Month, Meter::Calls), ""),
                    ClientSort::SpendMonth => (figure(id, Period::Month, Meter::Usd), ""),
                    ClientSort::LastSeen => (self.ledger.read(id, |counters| counters.last_seen().0 as u64), ""),
                };
                ((number, text, id.as_str()), client)
            })
            .collect();

        let total = keyed.len();
        type Keyed<'a> = ((u64, &'a str, &'a str), &'a Client);
        let order = |(a, _): &Keyed, (b, _): &Keyed| if query.descending { b.cmp(a) } else { a.cmp(b) };
        let end = query.offset.saturating_add(limit);
        if end < total {
            keyed.select_nth_unstable_by(end, order);
            keyed.truncate(end);
        }
        keyed.sort_unstable_by(order);
        let row = |((.., id), client): Keyed| {
            self.ledger.read(id, |counters| {
                let (today, month) = (counters.used_in(Period::Day, now), counters.used_in(Period::Month, now));
                ClientRow {
                    id: id.into(),
                    name: client.name.to_string(),
                    tier: client.tier.to_string(),
                    suspended: client.suspended,
                    keys: client.keys.iter().filter(|key| now < key.valid_until()).count(),
                    calls_today: today[Meter::Calls],
                    spend_today: today.usd(),
                    calls_month: month[Meter::Calls],
                    spend_month: month.usd(),
                    last_seen: Some(counters.last_seen()).filter(|seen| seen.0 > 0),
                }
            })
        };
        Ok(Page { items: keyed.into_iter().skip(query.offset).map(row).collect(), total })
    }

    pub fn client(&self, actor: &Actor, id: &str) -> Result<ClientView> {
        actor.require(Need::Reports)?;
        self.policy().client(id).map(|client| ClientView::of(id, client)).ok_or(Error::NotFound("client"))
    }

    /// Where any caller stands, by its id: an `ip:` or `github:` one too.
    pub async fn standing(&self, actor: &Actor, id: &str) -> Result<Status> {
        actor.require(Need::View)?;
        let counters = self.counters(id).await;
        Ok(Status::of_client(&self.policy(), id, &counters, self.now()))
    }

    /// Creates the client if need be, and sets the given fields.
    pub async fn put_client(
        &self,
        actor: &Actor,
        intent: &Intent,
        id: &str,
        edit: ClientEdit,
    ) -> Result<Written<ClientView>> {
        actor.require(Need::Operate)?;
        self.change(actor, intent, "client.saved", |policy, _| edited(policy, id, &edit)).await
    }

    pub async fn patch_client(
        &self,
        actor: &Actor,
        intent: &Intent,
        id: &str,
        edit: ClientEdit,
    ) -> Result<Written<ClientView>> {
        actor.require(Need::EditClient)?;
        let plan = |policy: &Policy, _| {
            policy.client(id).ok_or(Error::NotFound("client")).and_then(|_| edited(policy, id, &edit))
        };
        self.change(actor, intent, "client.saved", plan).await
    }

    /// Sets counters to zero, on every key. History and billing keep what was used.
    pub async fn reset_counters(&self, actor: &Actor, intent: &Intent, id: &str, reset: Reset) -> Result<Status> {
        actor.require(Need::Operate)?;
        check_id("client", id)?;
        let reason = intent.reason()?.to_owned();
        let before = self.standing(actor, id).await?;
        let is_reset = |name: &str| reset.limit.as_deref().is_none_or(|limit| limit.is_empty() || limit == name);
        let record = {
            let (policy, now) = (self.policy(), self.now());
            let caller = policy.caller(id, None);
            if caller.is_new {
                return Err(Error::NotFound("client"));
            }
            let mut charge = Charge { step: Step::Reset, ..Charge::new(&caller, "", Amounts::default(), now) };
            charge.add_rules(&caller, policy.resolve(&caller, now).limits.iter().filter(|it| is_reset(&it.limit.name)));
            Record::new(&caller, Kind::Adjustment, charge, &[])
        };
        if record.charge.rules.is_empty() {
            return Err(Error::invalid("limit", "this client's tier has no such limit"));
        }
        if intent.dry_run {
            return Ok(before);
        }
        if reason.is_empty() && record.charge.rules.iter().any(|rule| rule.meter == Meter::Usd) {
            return Err(Error::invalid("reason", "is required, because a reset lets the whole budget be spent again"));
        }

        // Audited first: an entry for a reset that then failed does less harm than a reset with no entry.
        let limits = || before.limits.iter().filter(|limit| is_reset(&limit.name));
        let act = Act {
            before: limits().map(|limit| (limit.name.clone(), serde_json::json!(limit.used))).collect(),
            after: limits().map(|limit| (limit.name.clone(), serde_json::json!(limit.meter.quantity(0)))).collect(),
            reason,
            ..Act::new("counters.reset", "client", id)
        };
        let mut writer = self.store.write().await?;
        self.audit(&mut writer, actor, &[act]).await?;
        writer.commit().await?;
        self.commit_usage(vec![crate::events::Item::unique(record)]).await?;
        self.announce_reset(id, &limits().map(|limit| limit.name.as_str()).collect::<Vec<_>>()).await?;
        self.standing(actor, id).await
    }
}

fn edited(policy: &Policy, id: &str, edit: &ClientEdit) -> Result<(Vec<Entry>, ClientView)> {
    let client = edit.apply(policy, id)?;
    let view = ClientView::of(id, &client);
    Ok((vec![Entry::Client(id.into(), Some(client))], view))
}
