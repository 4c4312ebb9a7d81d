//! The demo's past, written through the service's own operations on a clock that is moved by hand.

use std::time::Duration;

use fastrand::Rng;
use serde_json::json;
use weir_control::access::TokenRequest;
use weir_control::policy::KeyRequest;
use weir_control::{Actor, Clock, Config, Control, Intent, Role};
use weir_engine::policy::SettingsEdit;
use weir_engine::policy::{ClientEdit, PolicyFile, TokenRole};
use weir_engine::values::{Meter, Period, Secret, from_json, from_value};
use weir_engine::{Check, Event, Span, Time, Usd};

use super::cast::{
    ANSWER, CLIENTS, Part, REFUNDED, SEARCH, TROUBLE_LENGTH, VENUE, VENUE_PER_MINUTE, WITH_USERS, about, address,
};
use super::hackathon;

const DAYS: i64 = 40;
const PAST_VENUE: &str = "198.51.100.7";

/// What the live traffic needs.
pub struct Secrets {
    pub backend_token: Secret,
    pub keys: Keys,
}

pub struct Keys {
    /// One for each of [`CLIENTS`].
    pub clients: Vec<Secret>,
    pub teams: Vec<Secret>,
}

struct Past {
    control: Control,
    operator: Actor,
    backend: Actor,
    keys: Vec<Secret>,
    random: Rng,
    /// When the history ends.
    present: Time,
}

/// Fills an empty database with the weeks up to now.
pub async fn write(config: Config) -> anyhow::Result<Secrets> {
    let present = config.clock.now().floor(Span::MINUTE);
    let first = present.floor(Span::DAY) - Span::days(DAYS);
    // Its batches are large, and a slow machine must not look like an outage.
    let store_timeout = Some(Duration::from_secs(120));
    let control = Control::open(Config { clock: Clock::manual(first), upkeep: false, store_timeout, ..config }).await?;
    let operator = Actor::new("demo", Role::Admin);
    let Secrets { backend_token, keys } = set_up(&control, &operator).await?;
    let backend = control.tokens.authenticate(backend_token.expose()).await?;
    let mut past = Past { control, operator, backend, keys: keys.clients, random: Rng::with_seed(7), present };

    let conference = present.floor(Span::DAY) - Span::days(3) + Span::hours(9);
    let lapse = present.floor(Span::DAY) - Span::DAY;
    past.pass_time(conference).await?;
    past.hold_conference().await?;
    past.pass_time(lapse).await?;
    for client in CLIENTS.iter().filter(|client| client.part == Part::Suspended) {
        let edit = ClientEdit { suspended: Some(true), ..ClientEdit::default() };
        past.control
            .clients
            .patch(&past.operator, &Intent::because("Invoice 60 days overdue"), client.id, edit)
            .await?;
    }
    let kick_off = present - hackathon::UNDER_WAY_FOR;
    past.pass_time(kick_off).await?;
    let teams = hackathon::begin(&past.control, &past.operator).await?;
    past.pass_time(present).await?;
    let so_far = hackathon::usage_so_far(&teams, kick_off, &mut past.random);
    past.report(so_far).await?;
    past.refund(lapse + Span::hours(14)).await?;
    past.use_up_quotas().await?;
    past.control.meter().fold().await?;
    past.control.close().await;
    Ok(Secrets { backend_token, keys: Keys { clients: past.keys, teams } })
}

async fn set_up(control: &Control, operator: &Actor) -> anyhow::Result<Secrets> {
    let intent = Intent::because("Launch");
    let mut policy: PolicyFile = from_json(include_bytes!("policy.json"))?;
    policy.clients.extend(CLIENTS.iter().map(|client| {
        (
            client.id.into(),
            ClientEdit { name: Some(client.name.into()), tier: Some(client.tier.into()), ..ClientEdit::default() },
        )
    }));
    control.policy_files.apply(operator, &intent, policy).await?;
    let budget = SettingsEdit { daily_budget_usd: Some(Some(Usd::dollars(600))), ..SettingsEdit::default() };
    control.settings.edit(operator, &intent, budget).await?;
    let mut keys = Vec::new();
    for client in &CLIENTS {
        let request = KeyRequest { name: "production".into(), ..KeyRequest::default() };
        keys.extend(control.keys.add(operator, &intent, client.id, request).await?.value.key);
    }
    let terms = json!({"renews": 15, "limits": {"month": 8_000_000}, "metadata": {"billing_id": "cus_4821"}});
    control.clients.patch(operator, &intent, WITH_USERS, from_value(terms)?).await?;
    let request = TokenRequest::new("api-gateway", TokenRole::Backend);
    let token = control.tokens.make(operator, &intent, request).await?.value.token;
    Ok(Secrets { backend_token: token.expect("a new token is shown"), keys: Keys { clients: keys, teams: Vec::new() } })
}

impl Past {
    /// Reports everyone's usage up to `until`, in steps as fine as the charts of that age are.
    async fn pass_time(&mut self, until: Time) -> anyhow::Result<()> {
        let mut at = self.control.now();
        let mut events = Vec::new();
        while at < until {
            let step = if self.present - at > Span::hours(7) { Span::HOUR } else { Span::MINUTE };
            self.add_step(at, step, &mut events);
            at = at + step;
            // An event may be a week late, and fewer batches are quicker.
            if at >= until || at - self.control.now() >= Span::days(5) {
                self.control.config().clock.set(at);
                self.report(std::mem::take(&mut events)).await?;
            }
        }
        Ok(())
    }

    fn add_step(&mut self, at: Time, step: Span, events: &mut Vec<Event>) {
        let minutes = (step / Span::MINUTE) as f64;
        let in_trouble = self.present - at <= TROUBLE_LENGTH;
        for (client, key) in CLIENTS.iter().zip(&self.keys) {
            let (per_minute, mut tools) = client.habit(at + Span::ms(step.as_ms() / 3), in_trouble);
            // One tool a minute is enough, once a chart has summed them.
            if step == Span::MINUTE {
                tools = std::slice::from_ref(&tools[self.random.usize(..tools.len())]);
            }
            let is_refused = (client.part == Part::AtItsCap && in_trouble)
                || self.control.policy().client(client.id).is_some_and(|client| client.suspended);
            for tool in tools {
                let count = about(per_minute * minutes / tools.len() as f64, &mut self.random);
                let (calls, refused) = if is_refused { (0, count) } else { (count, self.random.u64(..=count / 40)) };
                if count == 0 {
                    continue;
                }
                events.push(Event {
                    time: Some(at),
                    key: Some(key.clone()),
                    user: client.user(&mut self.random),
                    ip: address(client.ip),
                    calls: Some(calls),
                    refused: Some(refused),
                    ..tool.usage(calls, &mut self.random)
                });
            }
        }
        if in_trouble {
            let tried = about(VENUE_PER_MINUTE, &mut self.random);
            events.push(Event { refused: Some(tried.saturating_sub(600)), ..crowd(VENUE, at, tried.min(600)) });
        }
    }

    /// A day on which a lift let a crowd through.
    async fn hold_conference(&mut self) -> anyhow::Result<()> {
        let ends = self.control.now() + Span::hours(8);
        let lift = json!({"networks": ["198.51.100.0/28"], "limits": {"second": 200}, "ends": ends, "note": "Developer conference, hall B"});
        self.control.lifts.grant(&self.operator, &Intent::default(), from_value(lift)?).await?;
        let check = Check { ip: address(PAST_VENUE), tool: Some(SEARCH.name.into()), ..Check::default() };
        while self.control.now() < ends {
            let at = self.control.now();
            let burst = Check { units: Some(150), ..check.clone() };
            self.control.metering.check(&self.backend, &burst).await?;
            let calls = about(9000.0, &mut self.random);
            self.pass_time(at + Span::HOUR).await?;
            self.report(vec![crowd(PAST_VENUE, at, calls)]).await?;
        }
        Ok(())
    }

    /// Gives back what some failed answers cost.
    async fn refund(&mut self, time: Time) -> anyhow::Result<()> {
        let index = CLIENTS.iter().position(|client| client.id == REFUNDED).expect("it is one of the cast");
        let event = Event {
            refund: true,
            time: Some(time),
            key: Some(self.keys[index].clone()),
            tool: Some(ANSWER.name.into()),
            model: ANSWER.model.map(|model| model.name.into()),
            usd: Some(Usd::dollars(12).into()),
            ..Event::default()
        };
        self.report(vec![event]).await
    }

    /// Whatever the day of the month, the free key has just reached its cap.
    async fn use_up_quotas(&mut self) -> anyhow::Result<()> {
        let time = (self.present - TROUBLE_LENGTH).max(Period::Month.start(self.present));
        for (client, key) in CLIENTS.iter().zip(self.keys.clone()).filter(|(client, _)| client.part == Part::AtItsCap) {
            let status = self.control.clients.standing(&self.operator, client.id).await?;
            let monthly = status.limits.iter().filter(|limit| limit.name == "month");
            let left = monthly.filter_map(|limit| limit.remaining.of(Meter::Calls).ok());
            let event = Event {
                time: Some(time),
                key: Some(key),
                calls: Some(left.sum()),
                ..SEARCH.usage(0, &mut self.random)
            };
            self.report(vec![event]).await?;
        }
        Ok(())
    }

    async fn report(&mut self, events: Vec<Event>) -> anyhow::Result<()> {
        let named = events.into_iter().map(|event| Ok(Event { id: self.random.u64(..).to_string(), ..event }));
        let receipt = self.control.metering.report(&self.backend, named.collect()).await?;
        anyhow::ensure!(receipt.rejected.is_empty(), "the demo's history was refused: {:?}", receipt.rejected[0]);
        Ok(())
    }
}

fn crowd(ip: &str, at: Time, calls: u64) -> Event {
    Event { time: Some(at), ip: address(ip), tool: Some(SEARCH.name.into()), calls: Some(calls), ..Event::default() }
}
