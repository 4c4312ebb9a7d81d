//! Turns findings into alerts: each once, whichever node finds it, and only so many in an hour.

use hashbrown::HashSet;
use sqlx::AnyConnection;
use weir_engine::Time;
use weir_engine::values::HOUR_MS;

use super::{Alert, AlertKind, outbox, webhooks};
use crate::store::{built, bump};
use crate::{Control, Result};

/// Of one kind, so that a flood of one hides no other.
const MAX_PER_HOUR: usize = 100;
const LOOKED_UP_AT_ONCE: usize = 256;

/// Something that is true now, and may have been told already.
#[derive(Clone)]
pub struct Finding {
    pub kind: AlertKind,
    /// The subject, threshold and period: with `kind`, what makes it the same alert.
    pub cause: String,
    pub urgent: bool,
    pub title: String,
    pub detail: String,
    pub client: String,
    pub path: String,
}

impl Finding {
    pub fn new(kind: AlertKind, cause: String, title: String, detail: String, path: String) -> Self {
        Self {
            kind,
            cause: format!("{}/{cause}", kind.as_str()),
            urgent: false,
            title,
            detail,
            client: String::new(),
            path,
        }
    }

    fn flood(kind: AlertKind, hour: Time) -> Self {
        let title = format!("Over {MAX_PER_HOUR} {} alerts this hour", kind.as_str().replace('_', " "));
        let detail = "The rest are held back. Those that still apply will be raised from the next hour on.".into();
        Self::new(kind, format!("flood@{}", hour.0), title, detail, format!("/alerts?kind={}", kind.as_str()))
    }
}

impl Control {
    pub(super) async fn raise(&self, mut findings: Vec<Finding>) -> Result<()> {
        findings.sort_by(|a, b| (a.kind, !a.urgent, &a.cause).cmp(&(b.kind, !b.urgent, &b.cause)));
        findings.dedup_by(|a, b| a.cause == b.cause);
        for findings in findings.chunk_by(|a, b| a.kind == b.kind) {
            // Nearly always all have been told, which a reader can find out without making checks wait.
            let new = untold(&mut *self.store.read().acquire().await?, findings, self.now()).await?;
            if !new.is_empty() {
                self.store_alerts(&new).await?;
            }
        }
        Ok(())
    }

    async fn store_alerts(&self, findings: &[Finding]) -> Result<()> {
        let (mut writer, now) = (self.store.write().await?, self.now());
        bump(&mut writer, "alerts", 0).await?;
        let findings = untold(&mut writer, findings, now).await?;
        let last = bump(&mut writer, "alerts", findings.len() as i64).await?;
        let numbered: Vec<(i64, Finding)> = (last + 1 - findings.len() as i64..).zip(findings).collect();
        let head = "INSERT INTO alerts (id, cause, at, kind, urgent, title, detail, client, path)";
        let insert = writer.insert(head, "", &numbered, |row, (id, it)| {
            row.value(*id).value(it.cause.as_str()).value(now.0).value(it.kind.as_str()).value(i64::from(it.urgent));
            row.value(it.title.as_str()).value(it.detail.as_str()).value(it.client.as_str()).value(it.path.as_str());
        });
        insert.await?;

        let alert = |(id, Finding { kind, urgent, title, detail, client, path, .. })| {
            let (client, link) = (Some(client).filter(|client| !client.is_empty()), self.config().link(&path));
            Alert { id, at: now, kind, urgent, title, detail, client, link, seen: false }
        };
        let alerts: Vec<Alert> = numbered.into_iter().map(alert).collect();
        let webhooks = webhooks::read_all(&mut writer).await?;
        outbox::enqueue(&mut writer, &webhooks, &alerts).await?;
        writer.commit().await?;
        self.store.sync().await
    }
}

/// Of findings of one kind, those that have no alert yet and that this hour has room for.
async fn untold(connection: &mut AnyConnection, findings: &[Finding], now: Time) -> Result<Vec<Finding>> {
    let (kind, hour) = (findings[0].kind, now.floor(HOUR_MS));
    let count = sqlx::query_scalar("SELECT COUNT(*) FROM alerts WHERE at >= $1 AND at < $2 AND kind = $3");
    let count = count.bind(hour.0).bind((hour + HOUR_MS).0).bind(kind.as_str());
    let raised: i64 = count.fetch_one(&mut *connection).await?;
    let Some(room) = MAX_PER_HOUR.checked_sub(raised as usize) else { return Ok(Vec::new()) };

    let mut new = Vec::new();
    for some in findings.chunks(LOOKED_UP_AT_ONCE) {
        let places: Vec<String> = (1..=some.len()).map(|number| format!("${number}")).collect();
        let sql = format!("SELECT cause FROM alerts WHERE cause IN ({})", places.join(","));
        let query = sqlx::query_scalar(built(sql)).persistent(false);
        let query = some.iter().fold(query, |query, finding| query.bind(finding.cause.as_str()));
        let told: HashSet<String> = query.fetch_all(&mut *connection).await?.into_iter().collect();
        new.extend(some.iter().filter(|finding| !told.contains(&finding.cause)).cloned());
        if new.len() > room {
            new.truncate(room);
            new.push(Finding::flood(kind, hour));
            break;
        }
    }
    Ok(new)
}
