//! What a client's terms need of its counters: grants of credits, and months that have been made longer.

use weir_engine::counters::Step;
use weir_engine::credits::{Grant, MAX_GRANTS};
use weir_engine::{Invalid, Record};
use weir_store::event_log::{Fate, Submission};

use crate::{Meter, Result};

/// How the kept id of each of a client's grants begins.
pub fn grant_id_prefix(client: &str) -> String {
    // With its length, so that no client's prefix is the start of another's.
    format!("credits/{}/{client}/", client.len())
}

fn kept_id(client: &str, grant: &Grant) -> String {
    format!("{}{}", grant_id_prefix(client), grant.id)
}

impl Meter {
    /// Adds credits to a client's balance, unless it has ever had a grant with this id.
    pub async fn grant(&self, client: &str, grant: &Grant) -> Result<Fate> {
        self.hear_other_nodes().await?;
        let has_room = self.readings().read(client, |counters| {
            let grants = counters.credits().grants();
            grants.len() < MAX_GRANTS || grants.iter().any(|it| it.grant.id == grant.id)
        });
        if !has_room {
            let why =
                format!("a client has at most {MAX_GRANTS} grants that are unspent or were used in the last 70 days");
            return Err(Invalid::new("id", why).into());
        }
        let now = self.now();
        let record =
            Record::adjustment(&self.policy().caller(client, None, now), Step::Grant(Box::new(grant.clone())), now);
        Ok(self.commit(vec![Submission::kept(&kept_id(client, grant), grant.fingerprint(), record)]).await?[0])
    }

    /// What would come of [`Self::grant`] now, however long ago its id was used.
    pub async fn foresee_grant(&self, client: &str, grant: &Grant) -> Result<Fate> {
        let taken = self.kept_ids(&kept_id(client, grant)).await?;
        Ok(match taken.iter().find(|id| id.rest.is_empty()) {
            Some(id) if id.fingerprint == grant.fingerprint() => Fate::Duplicate,
            Some(_) => Fate::Clash,
            None => Fate::Accepted,
        })
    }

    /// Each charge tells the counters how long its month is. This tells those of a client that has been idle since
    /// its renewal day changed, which would otherwise be swept at their month's old end.
    pub(crate) async fn keep_stretched_months(&self) -> Result<()> {
        let policy = self.policy();
        let now = self.now();
        let mut submissions = Vec::new();
        for client in policy.clients_with_stretched_months() {
            let caller = policy.caller(client, None, now);
            let Some(month) = caller.months.own(now).filter(|month| month.is_stretched()) else { continue };
            let is_news = self.readings().read(client, |counters| {
                counters.last_seen() >= month.starts && counters.stretched_month() != Some(month)
            });
            if is_news {
                submissions.push(Submission::unique(Record::adjustment(&caller, Step::Stretch, now)));
            }
        }
        drop(policy);
        self.commit(submissions).await?;
        Ok(())
    }
}
