//! Hackathons, which people call events. One is a client: its teams are users, each with a key and a cap, and its
//! sponsor's budget is credits. Only its dates and its sponsor are stored apart.

mod change;
mod create;
mod report;
mod standing;
pub(crate) mod stored;
mod team_list;
mod teams;
mod tier;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use weir_engine::policy::Client;
use weir_engine::values::LiftId;
use weir_engine::{Policy, Span, Time, Usd};
use weir_meter::Meter;
use weir_store::Store;

pub use change::{Dates, TopUp};
pub use create::{MadeHackathon, NewHackathon, keys_csv};
pub use report::{ModelReport, SponsorReport, TeamReport};
pub use standing::{HackathonRow, HackathonStanding, Pot, TeamStanding};
pub use team_list::TeamList;
pub use teams::TeamKey;

use crate::changes::Changes;
use crate::credits::Credits;
use crate::lifts::Requests;
use crate::reports::Reports;
use crate::{Error, Intent, Result};
use stored::Stored;

/// As long as a lift may last.
const MAX_DAYS: i64 = 90;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum HackathonState {
    Scheduled,
    Running,
    Ended,
}

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Hackathon {
    /// Its client's.
    pub id: String,
    pub name: String,
    pub sponsor: String,
    /// The teams' keys work from `starts` until just before `ends`.
    pub starts: Time,
    pub ends: Time,
    /// The venue's time zone, in which its times are shown.
    pub zone: Option<String>,
    /// What a team may spend unless it is topped up.
    pub team_cap_usd: Usd,
    /// The lift for the venue's networks.
    pub lift_id: Option<LiftId>,
    pub state: HackathonState,
}

impl Hackathon {
    fn of(id: &str, stored: &Stored, client: &Client, now: Time) -> Self {
        let state = if stored.has_ended(now) {
            HackathonState::Ended
        } else if now < stored.starts {
            HackathonState::Scheduled
        } else {
            HackathonState::Running
        };
        Self {
            id: id.into(),
            name: client.name.to_string(),
            sponsor: stored.sponsor.clone(),
            starts: stored.starts,
            ends: stored.ends,
            zone: stored.zone.clone(),
            team_cap_usd: tier::cap_in(&client.terms().limits).unwrap_or(stored.team_cap_usd),
            lift_id: stored.lift,
            state,
        }
    }
}

#[derive(Clone)]
pub struct Hackathons {
    store: Store,
    meter: Meter,
    changes: Changes,
    credits: Credits,
    requests: Requests,
    reports: Reports,
}

impl Hackathons {
    pub(crate) fn new(
        store: Store,
        meter: Meter,
        changes: Changes,
        credits: Credits,
        requests: Requests,
        reports: Reports,
    ) -> Self {
        Self { store, meter, changes, credits, requests, reports }
    }

    pub(crate) fn start_upkeep(&self) {
        let every = Duration::from_secs(5);
        self.meter.tasks().every("filling events' pots", every, self, |it| async move { it.fill_empty_pots().await });
    }

    /// Its row, with this node's policy at least as new as that.
    async fn read(&self, id: &str) -> Result<Stored> {
        let stored = stored::require(&mut *self.store.reader().await?, id).await?;
        if self.meter.policy().client(id).is_none() {
            self.meter.policy_cache().sync().await?;
        }
        Ok(stored)
    }
}

fn client_of<'a>(policy: &'a Policy, id: &str) -> Result<&'a Client> {
    policy.client(id).ok_or(Error::NotFound("event"))
}

fn check_dates(starts: Time, ends: Time, now: Time) -> Result<()> {
    if ends <= now {
        return Err(Error::invalid("ends", format!("is in the past; it is now {}", now.floor(Span::SECOND))));
    }
    if ends <= starts {
        return Err(Error::invalid("ends", format!("must be after the start, {starts}")));
    }
    if ends - starts > Span::days(MAX_DAYS) {
        return Err(Error::invalid("ends", format!("an event lasts at most {MAX_DAYS} days")));
    }
    Ok(())
}

/// The cost review asks why spend is raised, and here the event is why.
fn with_reason(intent: &Intent) -> Result<Intent> {
    let reason = match intent.reason()? {
        "" => "For an event",
        given => given,
    };
    Ok(Intent { reason: Some(reason.into()), ..intent.clone() })
}
