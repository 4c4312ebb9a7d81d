//! Credits: granting them, and what is left of each grant.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use weir_engine::credits::{self, Grant, GrantRequest};
use weir_engine::policy::{CostReview, OnLimit};
use weir_engine::values::{Meter, Quantity, Text};
use weir_engine::{Policy, Time};
use weir_store::event_log::Fate;
use weir_store::random::random_bytes;

use crate::audit::Act;
use crate::changes::{Changes, Diff};
use crate::policy::typed::text_or_digits;
use crate::{Actor, Error, Intent, Need, Result, Written};

#[derive(Clone, Debug, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewGrant {
    /// Makes it count once for this client, however often it is sent. Without it, Weir makes one.
    #[serde(default, deserialize_with = "text_or_digits")]
    pub id: Option<String>,
    pub meter: Meter,
    pub amount: Quantity,
    /// What is left of it then is lost.
    pub expires: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum GrantState {
    Active,
    Spent,
    Expired,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct GrantView {
    pub id: String,
    pub meter: Meter,
    pub amount: Quantity,
    /// What has not been drawn. Of an expired grant, what was lost.
    pub left: Quantity,
    pub granted: Time,
    pub expires: Option<Time>,
    pub state: GrantState,
}

impl GrantView {
    fn of(granted: &credits::Granted, now: Time) -> Self {
        let Grant { ref id, meter, amount, expires } = granted.grant;
        let state = if granted.left == 0 {
            GrantState::Spent
        } else if expires.is_some_and(|expires| expires <= now) {
            GrantState::Expired
        } else {
            GrantState::Active
        };
        Self {
            id: id.to_string(),
            meter,
            amount: meter.quantity(amount),
            left: meter.quantity(granted.left),
            granted: granted.at,
            expires,
            state,
        }
    }
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Granted {
    #[serde(flatten)]
    pub grant: GrantView,
    /// It had already been made under this `id`, and nothing was added.
    pub duplicate: bool,
    /// Why nothing will be drawn from it, if that is so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
#[schema(as = CreditBalance)]
pub struct Balance {
    pub meter: Meter,
    pub left: Quantity,
    /// Use past the last grant, which comes out of the next.
    pub owed: Quantity,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct CreditsView {
    /// For each meter that has grants, or on which something is owed.
    pub balances: Vec<Balance>,
    /// Newest first. Spent and expired ones are listed for 70 days.
    pub grants: Vec<GrantView>,
}

#[derive(Clone)]
pub struct Credits {
    meter: weir_meter::Meter,
    changes: Changes,
}

impl Credits {
    pub(crate) fn new(meter: weir_meter::Meter, changes: Changes) -> Self {
        Self { meter, changes }
    }

    pub async fn list(&self, actor: &Actor, client: &str) -> Result<CreditsView> {
        actor.require(Need::ReadClient)?;
        let policy = self.meter.policy();
        let client = policy.client_id(client);
        actor.require_reach(policy.client(client).ok_or(Error::NotFound("client"))?, self.meter.now())?;
        let counters = self.meter.counters(client).await;
        let credits = counters.credits();
        let now = self.meter.now();

        let mut grants: Vec<GrantView> = credits.grants().iter().map(|it| GrantView::of(it, now)).collect();
        grants.sort_by_key(|grant| grant.granted);
        grants.reverse();
        let mut balances = Vec::new();
        for meter in Meter::ALL {
            if credits.debt(meter) > 0 || grants.iter().any(|grant| grant.meter == meter) {
                let left = meter.quantity(credits.balance(meter, now));
                balances.push(Balance { meter, left, owed: meter.quantity(credits.debt(meter)) });
            }
        }
        Ok(CreditsView { balances, grants })
    }

    pub async fn grant(&self, actor: &Actor, intent: &Intent, client: &str, new: NewGrant) -> Result<Written<Granted>> {
        actor.require(Need::EditClient)?;
        self.meter.hear_other_nodes().await?;
        let policy = self.meter.policy();
        let now = self.meter.now();
        let client = Text::from(policy.client_id(client));
        let known = policy.client(&client).ok_or(Error::NotFound("client"))?;
        let NewGrant { id, meter, amount, expires } = new;
        let id = id.unwrap_or_else(|| hex::encode(random_bytes::<16>()));
        let request = GrantRequest { id, meter, amount, expires };
        let grant = request.checked(Time(0))?;
        let foreseen = self.meter.foresee_grant(&client, &grant).await?;
        // A repeat is still one when its grant has since expired.
        if foreseen == Fate::Accepted {
            request.checked(now)?;
        }
        actor.require_reach(known, now)?;
        actor.require_credits(meter, grant.amount)?;
        let diff = diff_of(&client, &grant);
        let warning = why_unused(&policy, &client, meter, now);

        let fate = if intent.dry_run { foreseen } else { self.commit(actor, intent, &client, &grant, &diff).await? };
        if fate == Fate::Clash {
            return Err(Error::conflict(
                "id",
                "was already used for another grant, which stands; this one was not made",
            ));
        }
        let duplicate = fate == Fate::Duplicate;
        let whole = credits::Granted { at: now, left: grant.amount, grant };
        // A dry run has made none, and a repeat may come long after its grant was spent.
        let unlisted = credits::Granted { left: if duplicate { 0 } else { whole.left }, ..whole };
        let granted = self.find(&client, &unlisted.grant.id).await.unwrap_or(unlisted);
        let changes = if duplicate { Vec::new() } else { vec![diff] };
        let value = Granted { grant: GrantView::of(&granted, now), duplicate, warning };
        Ok(Written { value, dry_run: intent.dry_run, changed: changes.len(), changes })
    }

    async fn commit(&self, actor: &Actor, intent: &Intent, client: &Text, grant: &Grant, diff: &Diff) -> Result<Fate> {
        if let Some(review) = &diff.cost_review
            && intent.reason()?.is_empty()
        {
            return Err(Error::NeedsReason(vec![review.clone()]));
        }
        let act = Act {
            after: diff.after.clone(),
            reason: intent.reason()?.into(),
            cost_review: diff.cost_review.clone(),
            ..Act::new("credits.granted", "client", client)
        };
        let Self { meter, changes } = self.clone();
        let actor = actor.clone();
        let grant = grant.clone();
        // A caller that hangs up must not part a grant from its audit entry.
        let commit = async move {
            let fate = meter.grant(&act.target, &grant).await?;
            if fate != Fate::Clash {
                changes.record_once(&actor, act, Time(0)).await?;
            }
            Ok(fate)
        };
        self.meter.tasks().detach(commit).await
    }

    async fn find(&self, client: &str, id: &str) -> Option<credits::Granted> {
        let counters = self.meter.counters(client).await;
        counters.credits().grants().iter().find(|granted| granted.grant.id == id).cloned()
    }
}

fn diff_of(client: &str, grant: &Grant) -> Diff {
    let mut after = json!({"id": grant.id, "meter": grant.meter, "amount": grant.meter.quantity(grant.amount)});
    if let Some(expires) = grant.expires {
        after["expires"] = json!(expires);
    }
    Diff {
        kind: "credits".into(),
        id: client.into(),
        before: Value::Null,
        after,
        cost_review: CostReview::of_grant(client, grant),
        starts_afresh: Vec::new(),
    }
}

fn why_unused(policy: &Policy, client: &str, meter: Meter, now: Time) -> Option<String> {
    let tier = policy.tier_of(client, now);
    if tier.tier.limits.iter().any(|limit| limit.on_limit == OnLimit::Credits && limit.meter == meter) {
        return None;
    }
    let meter = meter.as_str();
    Some(format!("The tier {} has no limit on {meter} that draws on credits, so these are not used yet.", tier.name))
}
