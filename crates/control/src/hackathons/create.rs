//! Sets a hackathon up: its client, keys, lift and row in one transaction, and then its pot.

use serde::{Deserialize, Serialize};
use weir_engine::policy::{Client, Entry, Lift};
use weir_engine::values::{KeyId, LiftId, Meter, Network, Pasted, Quantity, check_client_id, check_text};
use weir_engine::{Policy, Time, Usd};

use super::stored::{self, Stored};
use super::teams::{TeamKey, issue_key};
use super::{Hackathon, Hackathons, TeamList, check_dates, tier, with_reason};
use crate::credits::NewGrant;
use crate::lifts::{LiftView, Moment, Request, Venue, Zone, instant, name_of};
use crate::names::checked_name;
use crate::reports::Sheet;
use crate::{Actor, Error, Intent, Need, Result, Written};

/// The id of the pot's first grant.
const FIRST_GRANT: &str = "budget";
/// For the venue's lift, when nobody has said how many will come.
const PEOPLE_PER_TEAM: u64 = 4;
const MAX_ID_CHARS: usize = 60;

#[derive(Clone, Debug, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewHackathon {
    pub name: String,
    /// The id of its client. By default it is made from the name.
    pub id: Option<String>,
    /// For the report.
    #[serde(default)]
    pub sponsor: String,
    /// Defaults to now.
    pub starts: Option<Moment>,
    /// At most 90 days after `starts`.
    pub ends: Option<Moment>,
    pub zone: Option<Zone>,
    /// What all teams together may spend.
    pub budget_usd: Usd,
    pub team_cap_usd: Usd,
    pub teams: TeamList,
    /// The venue's, whose anonymous callers get a lift.
    #[schema(value_type = Option<Vec<Network>>)]
    pub networks: Option<Pasted>,
    /// Suggests that lift's limits. Defaults to four for each team.
    pub headcount: Option<u64>,
    /// Needed for a network wider than /16 (IPv6: /32).
    #[serde(default)]
    pub confirm_wide: bool,
    /// The id of an organiser's request that this approves. Dates, zone, networks and headcount default to its own.
    pub request: Option<i64>,
    /// For that organiser.
    #[serde(default)]
    pub message: String,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct MadeHackathon {
    #[serde(flatten)]
    pub hackathon: Hackathon,
    pub keys: Vec<TeamKey>,
    pub lift: Option<LiftView>,
}

impl MadeHackathon {
    pub fn to_csv(&self) -> Vec<u8> {
        keys_csv(&self.hackathon, &self.keys)
    }
}

/// One row for each team, with all that it needs to know.
pub fn keys_csv(hackathon: &Hackathon, keys: &[TeamKey]) -> Vec<u8> {
    let Hackathon { name, starts, ends, team_cap_usd, .. } = hackathon;
    let mut sheet = Sheet::new(&["event", "team", "key", "key_id", "starts", "ends", "cap_usd"]);
    for TeamKey { team, key_id, key } in keys {
        let secret = key.as_ref().map_or("", |key| key.expose());
        sheet.add(&[name, team, &secret, key_id, starts, ends, team_cap_usd]);
    }
    sheet.finish()
}

impl Hackathons {
    /// The teams' keys are in the answer, and never again.
    pub async fn create(&self, actor: &Actor, intent: &Intent, new: NewHackathon) -> Result<Written<MadeHackathon>> {
        actor.require(Need::Operate)?;
        let new = new.checked()?;
        let intent = with_reason(intent)?;
        let mut writer = self.changes.begin().await?;
        let policy = self.meter.policy();
        let now = self.meter.now();
        let id = new.free_id(&policy)?;

        let lift_id = LiftId(policy.next_id(now));
        let mut asked = None;
        if let Some(request) = new.request {
            let approved = self.requests.mark_approved(&mut writer, actor, &intent, request, &new.message, lift_id);
            asked = Some(approved.await?.asked);
        }
        let mut stored = new.to_stored(asked.as_ref(), now)?;
        let lift = self.venue_lift(&policy, &new, asked.as_ref(), &stored, lift_id)?;
        stored.lift = lift.as_ref().map(|lift| lift.id);
        stored::save(&mut writer, &id, &stored).await?;

        let mut client = Client { name: new.name.as_str().into(), ..Client::in_tier(tier::NAME.into()) };
        client.terms_mut().limits = tier::capped_at(new.team_cap_usd);
        let mut keys = Vec::new();
        for (team, key_id) in new.teams.0.iter().zip(lift_id.0 + 1..) {
            keys.push(issue_key(&mut client, &stored, team, KeyId(key_id), &intent, now)?);
        }
        let made = MadeHackathon {
            hackathon: Hackathon::of(&id, &stored, &client, now),
            keys,
            lift: lift.as_ref().map(|lift| LiftView::of(&policy, self.meter.readings().spend(), lift, now)),
        };
        let mut entries = Vec::from_iter(tier::entry_if_missing(&policy)?);
        entries.push(Entry::Client(id.as_str().into(), Some(client)));
        entries.extend(lift.map(|lift| Entry::Lift(lift.id, Some(lift))));
        drop(policy);
        let written = self.changes.finish(writer, actor, &intent, "hackathon.made", |_, _| Ok((entries, made))).await?;

        // To fail now would lose the keys.
        if !intent.dry_run
            && let Err(cause) = self.fill_pot(actor, &intent, &id, stored.budget_usd).await
        {
            tracing::warn!(%cause, "an event's pot is still empty; it will be filled shortly");
        }
        Ok(written)
    }

    /// Grants the budgets that a crash or an outage kept from their pots.
    pub async fn fill_empty_pots(&self) -> Result<()> {
        let unfunded = stored::unfunded(&mut *self.store.reader().await?).await?;
        for row in unfunded {
            let intent = with_reason(&Intent::default())?;
            self.fill_pot(&Actor::system(), &intent, &row.client, row.parse()?.budget_usd).await?;
        }
        Ok(())
    }

    async fn fill_pot(&self, actor: &Actor, intent: &Intent, id: &str, budget: Usd) -> Result<()> {
        let amount = Quantity::Usd(budget);
        let grant = NewGrant { id: Some(FIRST_GRANT.into()), meter: Meter::Usd, amount, expires: None };
        self.credits.grant(actor, intent, id, grant).await?;
        let mut writer = self.store.write().await?;
        stored::mark_funded(&mut writer, id).await?;
        Ok(writer.commit().await?)
    }

    fn venue_lift(
        &self,
        policy: &Policy,
        new: &NewHackathon,
        asked: Option<&Request>,
        stored: &Stored,
        id: LiftId,
    ) -> Result<Option<Lift>> {
        let given = new.networks.as_ref().map(|pasted| &pasted.0).filter(|networks| !networks.is_empty());
        let Some(networks) = given.or(asked.map(|asked| &asked.networks)) else { return Ok(None) };
        let everyone = PEOPLE_PER_TEAM * new.teams.0.len() as u64;
        let venue = Venue {
            networks: networks.clone(),
            headcount: new.headcount.or(asked.map(|asked| asked.headcount)).unwrap_or(everyone),
            starts: stored.starts,
            ends: stored.ends,
            zone: stored.zone.clone(),
            note: new.name.clone(),
            confirm_wide: new.confirm_wide,
        };
        venue.lift(policy, self.meter.readings().spend(), id, self.meter.now()).map(Some)
    }
}

impl NewHackathon {
    fn checked(self) -> Result<Self> {
        let name = checked_name(&self.name)?;
        check_text("sponsor", &self.sponsor)?;
        for (field, usd) in [("budget_usd", self.budget_usd), ("team_cap_usd", self.team_cap_usd)] {
            if usd.0 == 0 {
                return Err(Error::invalid(field, "must be more than 0"));
            }
        }
        let teams = self.teams.checked().map_err(|why| Error::invalid("teams", why))?;
        Ok(Self { name, teams, ..self })
    }

    /// A taken id is refused, so a form that is sent twice makes one event.
    fn free_id(&self, policy: &Policy) -> Result<String> {
        let (field, id) = match self.id.as_deref().map(str::trim) {
            Some(given) if !given.is_empty() => ("id", given.to_owned()),
            _ => ("name", id_for(&self.name)),
        };
        if id.is_empty() {
            return Err(Error::invalid("name", "must have a letter or a digit"));
        }
        check_client_id(field, &id)?;
        if policy.client(&id).is_some() {
            return Err(Error::conflict(field, format!("there is already an event or a client with the id {id}")));
        }
        Ok(id)
    }

    fn to_stored(&self, asked: Option<&Request>, now: Time) -> Result<Stored> {
        let starts = instant("starts", &self.starts, &self.zone)?.or(asked.map(|asked| asked.starts)).unwrap_or(now);
        let ends = instant("ends", &self.ends, &self.zone)?.or(asked.map(|asked| asked.ends));
        let ends = ends.ok_or_else(|| Error::invalid("ends", "is required"))?;
        check_dates(starts, ends, now)?;
        Ok(Stored {
            sponsor: self.sponsor.trim().into(),
            starts,
            ends,
            zone: name_of(&self.zone).or(asked.and_then(|asked| asked.zone.clone())),
            budget_usd: self.budget_usd,
            team_cap_usd: self.team_cap_usd,
            lift: None,
            invitation: self.request,
            team_top_ups: Default::default(),
        })
    }
}

/// `Spring Hack ’27` gives `spring-hack-27`.
fn id_for(name: &str) -> String {
    let lower = name.to_lowercase();
    let words: Vec<&str> = lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let id: String = words.join("-").chars().take(MAX_ID_CHARS).collect();
    id.trim_end_matches('-').into()
}
