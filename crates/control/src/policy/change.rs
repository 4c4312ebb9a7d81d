//! The one path by which policy changes: plan, review, store, audit, apply.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use weir_engine::policy::{CostReview, Entry, counters_started_afresh};
use weir_engine::values::check_text;
use weir_engine::{Policy, Time};
use xxhash_rust::xxh3::xxh3_64;

use super::{Revision, store};
use crate::audit::{self, Act};
use crate::store::{Writer, bump};
use crate::{Actor, Control, Error, Result};

/// An answer lists this many changes at most; the audit log has them all.
const MAX_LISTED: usize = 1000;
/// A large change lets checks through after comparing so many entries.
const ENTRIES_PER_TURN: usize = 256;

/// What may go with any write, in its body or its query.
#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::ToSchema, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default, deny_unknown_fields)]
pub struct Intent {
    /// For the audit log. Required when the change raises worst-case spend.
    pub reason: Option<String>,
    /// Says what would change, and changes nothing.
    pub dry_run: bool,
    /// The `version` that was read; the write is refused if someone has changed it since.
    pub version: Option<String>,
}

impl Intent {
    pub fn because(reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..Self::default() }
    }

    /// The reason, checked and trimmed; empty if there is none.
    pub fn reason(&self) -> Result<&str> {
        let reason = self.reason.as_deref().unwrap_or_default().trim();
        check_text("reason", reason)?;
        Ok(reason)
    }
}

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

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Diff {
    pub kind: String,
    pub id: String,
    pub before: Value,
    pub after: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_review: Option<CostReview>,
    /// The limits whose counters this change starts at zero.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub starts_afresh: Vec<String>,
}

/// Changes whenever the entry's value does.
pub fn version_of(entry: &Entry) -> String {
    format!("{:016x}", xxh3_64(entry.body().unwrap_or_default().as_bytes()))
}

impl Control {
    /// Runs `plan` on the newest policy while every other change waits, and commits the entries it returns.
    /// They are in force on this node when it returns. The caller has authorised `actor`.
    pub(crate) async fn change<T>(
        &self,
        actor: &Actor,
        intent: &Intent,
        action: &str,
        plan: impl FnOnce(&Policy, Time) -> Result<(Vec<Entry>, T)>,
    ) -> Result<Written<T>> {
        self.finish_change(self.begin_change().await?, actor, intent, action, plan).await
    }

    /// A transaction behind which every other change waits, with this node's policy up to date.
    pub(crate) async fn begin_change(&self) -> Result<Writer> {
        if self.fleet.is_some() {
            // Another node may have just met the client that this change is about.
            self.follow().await?;
        }
        let mut writer = self.store.write().await?;
        bump(&mut writer, "revision", 0).await?;
        self.catch_up(&mut writer).await?;
        Ok(writer)
    }

    /// The rest of [`Self::change`]. What the caller wrote commits with the entries, or not at all.
    pub(crate) async fn finish_change<T>(
        &self,
        mut writer: Writer,
        actor: &Actor,
        intent: &Intent,
        action: &str,
        plan: impl FnOnce(&Policy, Time) -> Result<(Vec<Entry>, T)>,
    ) -> Result<Written<T>> {
        let reason = intent.reason()?;
        let (planned, draft, value) = {
            let policy = self.policy();
            let (planned, value) = plan(&policy, self.now())?;
            if let (Some(read), [entry]) = (&intent.version, &planned[..])
                && *read != version_of(&policy.current(entry))
            {
                return Err(Error::conflict("version", "someone else has changed this since you read it"));
            }
            let mut draft = policy.draft([]);
            planned.iter().filter(|entry| matches!(entry, Entry::Tier(..))).for_each(|tier| draft.put(tier.clone()));
            (planned, draft, value)
        };
        let (mut entries, mut changes) = (Vec::new(), Vec::new());
        for (index, entry) in planned.into_iter().enumerate() {
            if (index + 1) % ENTRIES_PER_TURN == 0 {
                tokio::task::yield_now().await;
            }
            if let Some(diff) = diff(&self.policy(), &draft, &entry) {
                entries.push(entry);
                changes.push(diff);
            }
        }
        super::bounds::check(&self.policy(), &entries, self.now())?;

        if !intent.dry_run {
            let reviews: Vec<CostReview> =
                changes.iter().filter_map(|diff| diff.cost_review.clone()).take(MAX_LISTED).collect();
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
            let last = store(&mut writer, &entries).await?;
            // One time for them all, by which the audit log shows them as one change.
            let now = self.now();
            for changes in changes.chunks(2 * ENTRIES_PER_TURN) {
                audit::record(&mut writer, now, actor, &changes.iter().map(act).collect::<Vec<_>>()).await?;
            }
            writer.commit().await?;
            let revisions = (last + 1 - entries.len() as i64..).zip(entries);
            self.adopt(revisions.map(|(revision, entry)| Revision { revision, entry }).collect());
            self.store.sync().await?;
        }
        let changed = changes.len();
        while changes.len() > MAX_LISTED {
            // Freeing a hundred thousand of them takes a tenth of a second.
            changes.truncate(MAX_LISTED.max(changes.len() - ENTRIES_PER_TURN));
            tokio::task::yield_now().await;
        }
        Ok(Written { value, dry_run: intent.dry_run, changed, changes })
    }

    /// Audits and commits a write to a table other than the policy's; a dry run is rolled back.
    pub(crate) async fn conclude(&self, mut writer: Writer, actor: &Actor, intent: &Intent, act: Act) -> Result<()> {
        let act = Act { reason: intent.reason()?.to_owned(), ..act };
        if intent.dry_run {
            return Ok(());
        }
        self.audit(&mut writer, actor, &[act]).await?;
        writer.commit().await?;
        self.store.sync().await
    }
}

/// `None` when the entry changes nothing.
fn diff(policy: &Policy, draft: &Policy, entry: &Entry) -> Option<Diff> {
    let current = policy.current(entry);
    if current == *entry {
        return None;
    }
    let starts_afresh = match (&current, entry) {
        (Entry::Tier(_, Some(before)), Entry::Tier(_, Some(after))) => counters_started_afresh(before, after),
        (Entry::Client(id, Some(_)), Entry::Client(_, Some(after))) => (policy.tier(&after.tier))
            .map_or(Vec::new(), |after| counters_started_afresh(&policy.tier_of(id).tier, &after.tier)),
        _ => Vec::new(),
    };
    Some(Diff {
        kind: entry.kind().into(),
        id: entry.id(),
        before: shown(&current, entry),
        after: shown(entry, &current),
        cost_review: CostReview::among(policy, draft, entry),
        starts_afresh,
    })
}

/// An entry as people may see it: no hashes, and only the keys that differ from `other`'s.
fn shown(entry: &Entry, other: &Entry) -> Value {
    let mut entry = entry.clone();
    if let (Entry::Client(_, Some(client)), Entry::Client(_, Some(other))) = (&mut entry, other) {
        let same = client.keys.iter().zip(&other.keys).map(|(key, other)| key == other).chain(std::iter::repeat(false));
        client.keys = client.keys.iter().zip(same).filter(|(_, same)| !same).map(|(key, _)| key.clone()).collect();
    }
    let mut json: Value = entry.body().and_then(|body| serde_json::from_str(&body).ok()).unwrap_or_default();
    let hide = |json: &mut Value| {
        json.as_object_mut().map(|object| object.retain(|name, _| name != "sha256" && name != "former"))
    };
    hide(&mut json);
    json.get_mut("keys").and_then(Value::as_array_mut).into_iter().flatten().for_each(|key| _ = hide(key));
    json
}

/// For a write that answers with nothing of its own.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Done {}
