//! "Why do I get 429?": one search that finds a caller by anything that a customer might send, and explains it.

mod find;
mod probe;
mod wording;

use serde::{Deserialize, Serialize};
use weir_engine::caller::Downgrade;
use weir_engine::values::{BlockId, DAY_MS, Ip, KeyId, Secret, check_text};
use weir_engine::words::plural;
use weir_engine::{Reason, Status, Text, Time};

use crate::history::{Query, Series};
use crate::keys::KeyView;
use crate::live::{Incident, IncidentKind};
use crate::{Actor, Control, Error, Need, Result};

const MAX_FINDINGS: usize = 10;
/// How far back history is asked for a refusal that has left the live log.
const LOOK_BACK_MS: i64 = 7 * DAY_MS;

#[derive(Clone, Debug, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// A name, client id, key prefix, key id, whole key, uplift token, address or network. It is never repeated.
    pub q: Secret,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Found {
    /// The answer, when one caller fits best; otherwise what was found.
    pub sentence: String,
    /// The best ten, best first.
    pub findings: Vec<Finding>,
    pub total: usize,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Finding {
    pub client: String,
    pub name: String,
    /// The key that was searched for, or the one that is being refused.
    pub key: Option<KeyView>,
    /// For operators.
    pub sentence: String,
    /// For the customer. It holds none of the operators' notes.
    pub reply: String,
    /// How a call made now would be refused.
    pub refusal: Option<Refused>,
    /// The last one in the live log.
    pub last_refusal: Option<Incident>,
    /// The last hour with a refusal, when the live log has none.
    pub last_refused_hour: Option<Time>,
    /// Why the uplift token that was searched for is set aside.
    pub downgrade: Option<Downgrade>,
    pub status: Status,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Refused {
    pub reason: Reason,
    pub limit: Option<String>,
    /// Given when only calls to this tool are refused.
    pub tool: Option<String>,
    pub block: Option<BlockId>,
    pub until: Option<Time>,
}

/// A caller that the search led to.
#[derive(Clone, Default)]
struct Subject {
    client: Text,
    key: Option<KeyId>,
    ip: Option<Ip>,
    /// The secret that was given is one that its key had before a rotation.
    is_former_secret: bool,
    downgrade: Option<Downgrade>,
}

impl Control {
    /// Charges nothing and records nothing.
    pub async fn search(&self, actor: &Actor, search: Search) -> Result<Found> {
        actor.require(Need::View)?;
        check_text("q", search.q.expose())?;
        let text = find::bare(search.q.expose());
        if text.is_empty() {
            return Err(Error::invalid("q", "must not be blank"));
        }
        self.look_for_new_keys().await;
        // While the store is down, what memory holds is still worth telling.
        let has_history = self.freshen().await.is_ok();
        let refusals = self.incidents(actor, usize::MAX, |incident| incident.kind == IncidentKind::Refused)?;
        let matches = find::find(&self.policy(), &self.ledger, &refusals, text, self.now());

        let mut findings = Vec::new();
        for subject in &matches.subjects {
            let counters = self.counters(&subject.client).await;
            let is_about = |incident: &&Incident| {
                incident.client == subject.client && subject.key.is_none_or(|key| incident.key_id == Some(key))
            };
            let last = refusals.iter().filter(is_about).max_by_key(|incident| (incident.at, incident.id));
            let mut finding = probe::probe(&self.policy(), subject, &counters, last, self.now());
            if has_history && last.is_none() && finding.refusal.is_none() {
                finding.last_refused_hour = self.last_refused_hour(actor, subject).await?;
            }
            (finding.sentence, finding.reply) = wording::tell(&self.policy(), subject, &finding, self.now());
            findings.push(finding);
        }
        let sentence = match (matches.remark, findings.first()) {
            (Some(remark), _) => remark.into(),
            (None, Some(best)) if matches.is_exact || matches.total == 1 => best.sentence.clone(),
            (None, Some(_)) => format!("{} match.", plural(matches.total as u64, "caller")),
            (None, None) => "No client, key or address matches. If that is a whole key, Weir does not know it, \
                             and refuses it as invalid (401)."
                .into(),
        };
        Ok(Found { sentence, findings, total: matches.total })
    }

    async fn last_refused_hour(&self, actor: &Actor, subject: &Subject) -> Result<Option<Time>> {
        let week = Query::new(Series::Hours, self.now() - LOOK_BACK_MS, Time::MAX);
        let query = Query { client: Some(subject.client.to_string()), key: subject.key, by_time: true, ..week };
        Ok(self.history(actor, &query).await?.iter().rfind(|line| line.figures.refused > 0).map(|line| line.time))
    }
}
