//! A client's own terms: its limits, the day that its month begins, its next tier and its metadata.

#[cfg(feature = "ssr")]
use std::collections::BTreeMap;
use std::sync::Arc;

use weir_engine::values::{Meter, Quantity};

use super::edit::CONFLICT;
use crate::pages::prelude::*;

/// A limit of the client's tier, and any maximum of its own for it.
#[derive(Clone, Serialize, Deserialize)]
pub struct OwnLimit {
    name: String,
    meter: Meter,
    /// Such as `1,000 calls a day`.
    usual: String,
    own: Option<Quantity>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    id: String,
    version: String,
    limits: Vec<OwnLimit>,
    renews: u8,
    next_tier: Option<String>,
    tiers: Vec<String>,
    /// As lines of `name=value`.
    metadata: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Edited {
    limits: Vec<(String, Quantity)>,
    renews: u8,
    next_tier: Option<String>,
    /// `None` leaves it as it is.
    metadata: Option<Vec<(String, String)>>,
}

#[cfg(feature = "ssr")]
pub fn in_words(client: &weir_control::policy::ClientView) -> Facts {
    let day = |at| format::time(at, "%-d %b %Y");
    let last_day = client.month_to - weir_engine::Span::ms(1);
    let month = Phrase::of(format!("{} to {}, UTC", day(client.month_from), day(last_day)));
    let own = crate::pages::lifts::read::maxima(&client.limits, " is ");
    let next_tier = client.next_tier.as_ref().map(|tier| {
        Phrase::new().link(Href::of(Place::Tier, tier), tier).text(format!(", from {}", day(client.month_to)))
    });
    let mut facts = Facts::default()
        .with("Own limits", if own.is_empty() { Phrase::new().muted("None: its tier's apply") } else { own })
        .with("This month", month)
        .with("Renews", Phrase::of(format!("On day {} of each month", client.renews)))
        .with("Next tier", next_tier.unwrap_or_default());
    for (name, value) in &client.metadata {
        facts = facts.with(name, Phrase::new().code(value));
    }
    facts
}

#[cfg(feature = "ssr")]
impl OwnLimit {
    pub fn of(limit: &weir_engine::policy::Limit, own: Option<Quantity>) -> Self {
        let usual = crate::pages::tiers::read::limit_in_words(limit, limit.max);
        Self { name: limit.name.to_string(), meter: limit.meter, usual, own }
    }
}

/// A form has fields only for limits of the present tier. Those that it does not show, such as the next tier's, stay.
#[cfg(feature = "ssr")]
pub fn limits_after_form(
    mut stored: BTreeMap<String, Quantity>,
    typed: Vec<(String, Quantity)>,
    is_shown: impl Fn(&str) -> bool,
) -> BTreeMap<String, Quantity> {
    stored.retain(|name, _| !is_shown(name));
    stored.extend(typed);
    stored
}

#[server(endpoint = "view/stored_terms", protocol = Wire)]
async fn stored_terms(id: String) -> Result<Stored> {
    let Visit { control, actor } = Visit::current()?;
    let client = control.clients.get(&actor, &id)?;
    let tier = control.tiers.get(&actor, &client.tier)?.tier;
    let metadata: Vec<String> = client.metadata.iter().map(|(name, value)| format!("{name}={value}")).collect();
    Ok(Stored {
        id,
        limits: tier.limits.iter().map(|it| OwnLimit::of(it, client.limits.get(it.name.as_str()).copied())).collect(),
        version: client.version,
        renews: client.renews,
        next_tier: client.next_tier,
        tiers: tier_names(&control.policy()),
        metadata: metadata.join("\n"),
    })
}

#[server(endpoint = "operate/edit_terms", protocol = Wire)]
async fn edit_terms(id: String, version: String, terms: Edited, reason: String) -> Result<()> {
    let Visit { control, actor } = Visit::current()?;
    let client = control.clients.get(&actor, &id)?;
    let tier = control.tiers.get(&actor, &client.tier)?.tier;
    let limits = limits_after_form(client.limits, terms.limits, |name| tier.limit(name).is_some());
    let edit = weir_engine::policy::ClientEdit {
        limits: Some(limits),
        renews: Some(terms.renews),
        next_tier: Some(terms.next_tier),
        metadata: terms.metadata.map(|pairs| pairs.into_iter().collect()),
        ..Default::default()
    };
    control.clients.patch(&actor, &if_unchanged(version, reason), &id, edit).await?;
    Ok(())
}

pub fn card(id: &str, terms: &Facts) -> AnyView {
    let content = |id: String| fresh(move || stored_terms(id.clone()), form);
    let tools = for_operators(|| dialog_for("Edit terms", "small", "The client's own terms", id.to_owned(), content));
    view! {
        <Card title="Terms" tools=tools>
            {terms.show()}
        </Card>
    }
    .into_any()
}

/// A field for each limit's own maximum.
#[derive(Clone)]
pub struct OwnLimitFields(Vec<(OwnLimit, Field)>);

impl OwnLimitFields {
    pub fn new(limits: &[OwnLimit]) -> Self {
        Self(limits.iter().map(|it| (it.clone(), Field::of(&format!("limits.{}", it.name), it.own))).collect())
    }

    pub fn read(&self) -> Result<Vec<(String, Quantity)>> {
        let mut limits = Vec::new();
        for (limit, field) in &self.0 {
            limits.extend(field.quantity(limit.meter)?.map(|max| (limit.name.clone(), max)));
        }
        Ok(limits)
    }

    pub fn show(&self) -> AnyView {
        side_by_side(each(&self.0, |(limit, field)| {
            let label = format!("Own “{}”", limit.name);
            let hint = format!("Usually {}.", limit.usual);
            view! { <Input field=*field label=&label placeholder="As usual" hint=&hint /> }.into_any()
        }))
    }
}

fn form(stored: Arc<Stored>) -> AnyView {
    let limits = OwnLimitFields::new(&stored.limits);
    let renews = Field::of("renews", Some(stored.renews));
    let next_tier = Field::of("next_tier", stored.next_tier.as_ref());
    let metadata = Field::new("metadata", &stored.metadata);
    let tiers = [options(&[("", "It stays in its tier")]), named_options(&stored.tiers)].concat();
    let shown_limits = limits.clone();
    let send = sender(async move |reason| {
        let day = renews.count()?.filter(|day| (1..=31).contains(day));
        let terms = Edited {
            limits: limits.read()?,
            renews: day.ok_or_else(|| renews.fault("must be a day of the month, 1 to 31"))? as u8,
            next_tier: next_tier.filled(),
            metadata: if metadata.is_edited() { Some(read_pairs(metadata)?) } else { None },
        };
        edit_terms(stored.id.clone(), stored.version.clone(), terms, reason).await?;
        Ok(Done::say("The terms are saved."))
    });
    let renewal_hint = "In UTC. A change stretches the present month to that day.";
    view! {
        <Form submit="Save the terms" send=send conflict=CONFLICT>
            {shown_limits.show()}
            <Input field=renews label="Day that its month begins" kind=Kind::Count hint=renewal_hint />
            <Select field=next_tier label="When its month next begins, move it to" options=tiers />
            <TextArea
                field=metadata
                label="Metadata"
                placeholder="stripe_id=cus_123"
                hint="One name=value to a line. Bills carry them."
            />
        </Form>
    }
    .into_any()
}

fn read_pairs(field: Field) -> Result<Vec<(String, String)>> {
    let mut pairs = Vec::new();
    for line in field.text().lines().filter(|line| !line.trim().is_empty()) {
        let (name, value) = line.split_once('=').ok_or_else(|| field.fault(format!("“{line}” has no =")))?;
        pairs.push((name.trim().into(), value.trim().into()));
    }
    Ok(pairs)
}
