//! A hackathon's teams, which are the users that its keys name.

use serde::{Deserialize, Serialize};
use weir_engine::policy::{Client, Entry, Key};
use weir_engine::values::{KeyId, Secret};
use weir_engine::words::alphabetical;
use weir_engine::{Policy, Time};

use super::stored::{self, Stored};
use super::team_list::{MAX_TEAMS, team_name};
use super::{Hackathons, client_of};
use crate::policy::{KeyRequest, add_key};
use crate::{Actor, Error, Intent, Need, Result};

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct TeamKey {
    pub team: String,
    pub key_id: KeyId,
    /// Shown this once. A dry run has none.
    pub key: Option<Secret>,
}

pub(super) struct Team<'a> {
    pub name: &'a str,
    /// Its newest that is not revoked.
    pub key: Option<&'a Key>,
}

/// In the order in which they were added.
pub(super) fn teams_of(client: &Client) -> Vec<Team<'_>> {
    let mut places = hashbrown::HashMap::new();
    let mut teams = Vec::new();
    for key in &client.keys {
        let Some(name) = key.user.as_deref() else { continue };
        let place = *places.entry(name).or_insert(teams.len());
        if place == teams.len() {
            teams.push(Team { name, key: None });
        }
        if key.revoked.is_none() {
            teams[place].key = Some(key);
        }
    }
    teams
}

/// The name of the team that is meant, whatever the letter case and spaces.
pub(super) fn find_team(client: &Client, typed: &str) -> Result<String> {
    let typed = team_name(typed).map_err(|why| Error::invalid("team", why))?;
    let team = teams_of(client).into_iter().find(|team| alphabetical(team.name, &typed).is_eq());
    team.map(|team| team.name.to_owned()).ok_or(Error::NotFound("team"))
}

pub(super) fn issue_key(
    client: &mut Client,
    dates: &Stored,
    team: &str,
    id: KeyId,
    intent: &Intent,
    now: Time,
) -> Result<TeamKey> {
    let request = KeyRequest {
        name: team.into(),
        user: Some(team.into()),
        starts: Some(dates.starts),
        expires: Some(dates.ends),
        ..KeyRequest::default()
    };
    let (key, secret) = request.build(id, now)?;
    add_key(client, key)?;
    Ok(TeamKey { team: team.into(), key_id: id, key: if intent.dry_run { None } else { secret } })
}

impl Hackathons {
    /// It has the same cap as the others, and shares the pot as it is.
    pub async fn add_team(&self, actor: &Actor, intent: &Intent, id: &str, team: &str) -> Result<TeamKey> {
        self.give_key(actor, intent, id, "team.added", |client, _| {
            if let Ok(existing) = find_team(client, team) {
                return Err(Error::conflict("team", format!("there is already a team “{existing}”")));
            }
            if teams_of(client).len() >= MAX_TEAMS {
                return Err(Error::invalid("team", format!("an event has at most {MAX_TEAMS} teams")));
            }
            team_name(team).map_err(|why| Error::invalid("team", why))
        })
        .await
    }

    /// The team's old keys stop at once. What it has spent stays spent.
    pub async fn replace_key(&self, actor: &Actor, intent: &Intent, id: &str, team: &str) -> Result<TeamKey> {
        self.give_key(actor, intent, id, "team.key_replaced", |client, now| {
            let team = find_team(client, team)?;
            for key in client.keys.iter_mut().filter(|key| key.user.as_deref() == Some(&team)) {
                key.revoked.get_or_insert(now);
            }
            Ok(team)
        })
        .await
    }

    /// `choose` names the team, and may change the client first.
    async fn give_key(
        &self,
        actor: &Actor,
        intent: &Intent,
        id: &str,
        action: &str,
        choose: impl FnOnce(&mut Client, Time) -> Result<String>,
    ) -> Result<TeamKey> {
        actor.require(Need::Operate)?;
        let mut writer = self.changes.begin().await?;
        let stored = stored::require(&mut writer, id).await?;
        let plan = |policy: &Policy, now: Time| {
            if stored.has_ended(now) {
                return Err(Error::conflict("ends", "this event has ended, so no key of its would work"));
            }
            let mut client = client_of(policy, id)?.clone();
            let team = choose(&mut client, now)?;
            let key = issue_key(&mut client, &stored, &team, KeyId(policy.next_id(now)), intent, now)?;
            Ok((vec![Entry::Client(id.into(), Some(client))], key))
        };
        Ok(self.changes.finish(writer, actor, intent, action, plan).await?.value)
    }
}
