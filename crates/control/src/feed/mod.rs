//! The enforcement feed: the policy table in the order of its revisions, as a local limiter needs it.
//!
//! `cursor` says where a reader is and whether that place still exists; `notices` writes spent quotas
//! into the table.

mod cursor;
mod notices;

use std::time::Duration;

use serde::Deserialize;
use sqlx::AnyConnection;
use tokio::time::{Instant, sleep_until};
use weir_engine::feed::{Feed, FeedClient};
use weir_engine::policy::{Client, Entry};
use weir_engine::{Mode, Policy};

use crate::policy::parse_entry;
use crate::store::meta;
use crate::{Actor, Control, Error, Need, Result};
use cursor::Cursor;

const MAX_ROWS: u32 = 2000;
const MAX_WAIT_SECONDS: u32 = 60;

#[derive(Clone, Debug, Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default, deny_unknown_fields)]
pub struct FeedQuery {
    /// The last page's `cursor`. Without it, a snapshot begins.
    pub since: Option<String>,
    /// Seconds to hold the request while there is no change; at most 60 are waited.
    pub wait: u32,
    /// The most entries on a page: 1 to 2,000, which is the default.
    #[param(minimum = 1, maximum = 2000)]
    pub limit: Option<u32>,
}

/// A revision, kind, id and body; then the revision and body of a client's notice, or of a notice's client.
type Row = (i64, String, String, String, i64, String);

const ROWS_AFTER: &str = "
    SELECT own.revision, own.kind, own.id, COALESCE(own.body, ''), COALESCE(other.revision, 0), COALESCE(other.body, '')
    FROM (SELECT * FROM policy WHERE revision > $1 ORDER BY revision LIMIT $2) AS own
    LEFT JOIN policy AS other
        ON other.kind = CASE own.kind WHEN 'client' THEN 'notice' WHEN 'notice' THEN 'client' END AND other.id = own.id
    ORDER BY own.revision";

impl Control {
    pub async fn feed(&self, actor: &Actor, query: &FeedQuery) -> Result<Feed> {
        actor.require(Need::Backend)?;
        let limit = query.limit.unwrap_or(MAX_ROWS);
        if !(1..=MAX_ROWS).contains(&limit) {
            return Err(Error::invalid("limit", format!("must be 1 to {MAX_ROWS}")));
        }
        let mut since = query.since.as_deref().filter(|since| *since != "0").map(str::parse).transpose()?;
        let deadline = Instant::now() + Duration::from_secs(query.wait.min(MAX_WAIT_SECONDS).into());
        let mut revisions = self.revision.subscribe();
        loop {
            revisions.mark_unchanged();
            let mut feed = Feed { observe: actor.mode == Mode::Observe, ..Feed::default() };
            let (cursor, has_news) = self.fill(&mut feed, since, limit).await?;
            if has_news || feed.more {
                return Ok(feed);
            }
            since = Some(cursor);
            tokio::select! {
                biased;
                () = self.stopping() => return Ok(feed),
                () = sleep_until(deadline) => return Ok(feed),
                _ = revisions.changed() => {}
            }
        }
    }

    /// Reads one page from one state of the database, and says whether there is anything on it.
    async fn fill(&self, feed: &mut Feed, since: Option<Cursor>, limit: u32) -> Result<(Cursor, bool)> {
        let mut snapshot = self.store.snapshot().await?;
        let head = meta(&mut snapshot, "revision").await?;
        let from = match since {
            Some(cursor) => cursor.checked(&mut snapshot, head).await?,
            None => Cursor::before_snapshot(head),
        };
        let select = sqlx::query_as(ROWS_AFTER).bind(from.revision).bind(i64::from(limit));
        let rows: Vec<Row> = select.fetch_all(&mut *snapshot).await?;
        let last = rows.get(limit as usize - 1).map_or(head, |row| row.0);
        let cursor = from.moved_to(&mut snapshot, last).await?;
        add_service_entries(&mut snapshot, feed).await?;
        snapshot.rollback().await?;

        (feed.cursor, feed.more) = (cursor.to_string(), last < head);
        let mut has_news = false;
        // A snapshot's reader never held what was removed before it began.
        let is_told = |revision: i64, body: &str| !body.is_empty() || revision > from.snapshot;
        for (revision, kind, id, body, other_revision, other_body) in rows {
            let comes_later = other_revision > revision && is_told(other_revision, &other_body);
            if !is_told(revision, &body) || comes_later {
                continue;
            }
            has_news |= match &*kind {
                "client" => self.add_client(feed, id, &body, &other_body).map(|()| true)?,
                "notice" => self.add_client(feed, id, &other_body, &body).map(|()| true)?,
                _ => feed.add(as_enforced(&self.policy(), parse_entry(&kind, &id, &body)?)),
            };
        }
        Ok((cursor, has_news))
    }

    fn add_client(&self, feed: &mut Feed, id: String, client: &str, notice: &str) -> Result<()> {
        let (Entry::Client(_, client), Entry::Notice(_, notice)) =
            (parse_entry("client", &id, client)?, parse_entry("notice", &id, notice)?)
        else {
            unreachable!("an entry is of the kind that it was parsed as")
        };
        // An address or a GitHub user is never stored, and a new client not at once.
        let client = client.or_else(|| {
            let policy = self.policy();
            (notice.is_some() || policy.client(&id).is_some())
                .then(|| Client::in_tier(policy.tier_of(&id).name.clone()))
        });
        match client {
            Some(client) => feed.clients.push(FeedClient::new(id, &client, notice.unwrap_or_default())),
            None => feed.removed.clients.push(id),
        }
        Ok(())
    }
}

async fn add_service_entries(connection: &mut AnyConnection, feed: &mut Feed) -> Result<()> {
    let sql = "SELECT kind, id, COALESCE(body, '') FROM policy WHERE kind IN ('settings', 'budgets')";
    for (kind, id, body) in sqlx::query_as::<_, (String, String, String)>(sql).fetch_all(connection).await? {
        feed.add(parse_entry(&kind, &id, &body)?);
    }
    Ok(())
}

/// Lays the environment's overrides on a tier.
fn as_enforced(policy: &Policy, entry: Entry) -> Entry {
    match entry {
        Entry::Tier(name, Some(stored)) => Entry::Tier(name.clone(), Some(policy.overridden(&name, stored))),
        other => other,
    }
}
