//! The one path by which policy changes: plan, review, store, audit, apply.

mod bounds;
mod diff;
mod intent;

use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use weir_engine::policy::{CostReview, Entry};
use weir_engine::{Policy, Time};
use weir_meter::Meter;
use weir_store::policy::past::{self, Replaced};
use weir_store::{Store, Writer};

pub use diff::{Diff, fields_of, version_of};
pub use intent::Intent;

use crate::audit::{self, Act};
use crate::{Actor, Error, Result};

/// An answer lists this many changes at most; the audit log has them all.
const MAX_LISTED: usize = 1000;
/// A large change lets checks through after comparing so many entries.
const ENTRIES_PER_TURN: usize = 256;
/// A change of prices is answered after this long, though estimates may still be being corrected.
const REPRICING_WAIT: Duration = Duration::from_secs(2);

/// The answer to a write.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Written<T> {
    #[serde(flatten)]
    pub value: T,
    pub dry_run: bool,
    /// How many entries changed; `changes` lists the first 1,000.
    pub changed: usize,
    pub changes: Vec<Diff>,
}

/// For a write that answers with nothing of its own.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Done {}

/// Its callers have authorised the actor.
#[derive(Clone)]
pub(crate) struct Changes {
    store: Store,
    meter: Meter,
}

/// The part of a plan that changes anything.
#[derive(Default)]
struct Reviewed {
    entries: Vec<Entry>,
    diffs: Vec<Diff>,
    /// Numbered by their entry's place, until the revisions are known.
    replaced: Vec<Replaced>,
}

impl Changes {
    pub fn new(store: Store, meter: Meter) -> Self {
        Self { store, meter }
    }

    /// Runs `plan` on the newest policy while every other change waits, and commits the entries it returns.
    /// They are in force on this node when it returns.
    pub async fn change<T>(
        &self,
        actor: &Actor,
        intent: &Intent,
        action: &str,
        plan: impl FnOnce(&Policy, Time) -> Result<(Vec<Entry>, T)>,
    ) -> Result<Written<T>> {
        self.finish(self.begin().await?, actor, intent, action, plan).await
    }

    /// A transaction behind which every other change waits, with this node's policy up to date.
    pub async fn begin(&self) -> Result<Writer> {
        // Another node may have just met the client that this change is about.
        self.meter.hear_other_nodes().await?;
        Ok(self.meter.policy_cache().lock().await?)
    }

    /// The rest of [`Self::change`]. What the caller wrote commits with the entries, or not at all.
    pub async fn finish<T>(
        &self,
        writer: Writer,
        actor: &Actor,
        intent: &Intent,
        action: &str,
        plan: impl FnOnce(&Policy, Time) -> Result<(Vec<Entry>, T)>,
    ) -> Result<Written<T>> {
        let reason = intent.reason()?;
        let policy = self.meter.policy();
        let now = self.meter.now();
        let (planned, value) = plan(&policy, now)?;
        for entry in &planned {
            actor.require_entry(&policy, entry, now)?;
        }
        if let (Some(read), [entry]) = (&intent.version, &planned[..])
            && *read != version_of(&policy.current(entry))
        {
            return Err(Error::conflict("version", "someone else has changed this since you read it"));
        }
        let mut reviewed = review(&policy, planned, now).await;
        bounds::check(&policy, &reviewed.entries, now)?;
        // While a snapshot lives, putting the change in force copies part of the policy.
        drop(policy);

        if !intent.dry_run {
            let reviews = reviewed.diffs.iter().filter_map(|diff| diff.cost_review.clone());
            let reviews: Vec<CostReview> = reviews.take(MAX_LISTED).collect();
            if !reviews.is_empty() && reason.is_empty() {
                return Err(Error::NeedsReason(reviews));
            }
            let act = |diff: &Diff| Act {
                before: diff.before.clone(),
                after: diff.after.clone(),
                reason: reason.to_owned(),
                cost_review: diff.cost_review.clone(),
                ..Act::new(action, &diff.kind, &diff.id)
            };
            let changes_prices = reviewed.entries.iter().any(Entry::changes_prices);
            self.commit(writer, actor, &mut reviewed, act, now).await?;
            if changes_prices {
                self.reprice().await;
            }
        }
        let changed = reviewed.diffs.len();
        Ok(Written { value, dry_run: intent.dry_run, changed, changes: first_listed(reviewed.diffs).await })
    }

    /// Audits and commits a write to a table other than the policy's; a dry run is rolled back.
    pub async fn conclude(&self, mut writer: Writer, actor: &Actor, intent: &Intent, act: Act) -> Result<()> {
        let act = Act { reason: intent.reason()?.to_owned(), ..act };
        if intent.dry_run {
            return Ok(());
        }
        audit::record(&mut writer, self.meter.now(), actor, &[act]).await?;
        writer.commit().await?;
        Ok(self.store.sync().await?)
    }

    /// Audits what was committed elsewhere under the `id` in its `after`, unless that has been done since a time.
    /// So a repeat writes the entry if there is none, as after a crash between the two.
    pub async fn record_once(&self, actor: &Actor, act: Act, since: Time) -> Result<()> {
        let mut writer = self.begin().await?;
        let sql = "SELECT after_json FROM audit WHERE kind = $1 AND target = $2 AND action = $3 AND at > $4";
        let select = sqlx::query_scalar(sql).bind(&act.kind).bind(&act.target).bind(&act.action).bind(since.0);
        let earlier: Vec<String> = select.fetch_all(&mut *writer).await?;
        let is_this_one =
            |after: &String| serde_json::from_str::<Value>(after).is_ok_and(|it| it["id"] == act.after["id"]);
        if earlier.iter().any(is_this_one) {
            return Ok(());
        }
        self.conclude(writer, actor, &Intent::because(&act.reason), act).await
    }

    /// The change is made, so a failure here is not the request's. Upkeep tries again.
    async fn reprice(&self) {
        if let Ok(Err(cause)) = tokio::time::timeout(REPRICING_WAIT, self.meter.reprice()).await {
            tracing::warn!(%cause, "repricing failed; it will be tried again");
        }
    }

    /// All have one time, by which the audit log shows them as one change.
    async fn commit(
        &self,
        mut writer: Writer,
        actor: &Actor,
        reviewed: &mut Reviewed,
        act: impl Fn(&Diff) -> Act,
        now: Time,
    ) -> Result<()> {
        let first = weir_store::policy::save(&mut writer, &reviewed.entries).await?;
        let mut replaced = std::mem::take(&mut reviewed.replaced);
        for replaced in &mut replaced {
            replaced.revision += first;
        }
        past::keep(&mut writer, &replaced).await?;
        for diffs in reviewed.diffs.chunks(2 * ENTRIES_PER_TURN) {
            let acts: Vec<Act> = diffs.iter().map(&act).collect();
            audit::record(&mut writer, now, actor, &acts).await?;
        }
        writer.commit().await?;
        let entries = std::mem::take(&mut reviewed.entries);
        self.meter.policy_cache().adopt(first, entries, replaced).await.map_err(Error::in_doubt)?;
        Ok(self.store.sync().await?)
    }
}

async fn review(policy: &Policy, planned: Vec<Entry>, now: Time) -> Reviewed {
    let mut draft = policy.draft([]);
    for tier in planned.iter().filter(|entry| matches!(entry, Entry::Tier(..))) {
        draft.put(tier.clone());
    }
    let mut reviewed = Reviewed::default();
    // Moving a long list as it grew would keep checks waiting.
    reviewed.entries.reserve(planned.len());
    reviewed.diffs.reserve(planned.len());
    for (index, entry) in planned.into_iter().enumerate() {
        if (index + 1) % ENTRIES_PER_TURN == 0 {
            tokio::task::yield_now().await;
        }
        let current = policy.current(&entry);
        if current != entry {
            reviewed.diffs.push(Diff::between(&current, &entry, policy, &draft, now));
            reviewed.replaced.extend(Replaced::by_change(&current, &entry, reviewed.entries.len() as i64, now));
            reviewed.entries.push(entry);
        }
    }
    reviewed
}

/// Freeing a hundred thousand of them takes a tenth of a second, so checks get turns meanwhile.
async fn first_listed(mut diffs: Vec<Diff>) -> Vec<Diff> {
    while diffs.len() > MAX_LISTED {
        diffs.truncate(MAX_LISTED.max(diffs.len() - ENTRIES_PER_TURN));
        tokio::task::yield_now().await;
    }
    diffs
}
