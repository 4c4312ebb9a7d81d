//! Sends alerts to webhooks, at least once each, signed as Standard Webhooks lays down.

use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::StatusCode;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use serde::{Deserialize, Serialize};
use weir_engine::Time;
use weir_engine::values::{DAY_MS, HOUR_MS, MINUTE_MS, check_id};

use super::webhooks::{self, Webhook};
use super::{Alert, message};
use crate::page::{Page, page_size};
use crate::secrets::{random_bytes, random_id};
use crate::store::Writer;
use crate::{Actor, Control, Error, Need, Result};

const TIMEOUT: Duration = Duration::from_secs(15);
/// How long a claim lasts. If its node dies meanwhile, another sends the delivery again.
const LEASE_MS: i64 = MINUTE_MS;
/// The wait after each failure; after the last, a delivery is given up.
const WAITS_MS: [i64; 8] =
    [5000, MINUTE_MS, 5 * MINUTE_MS, 30 * MINUTE_MS, 2 * HOUR_MS, 5 * HOUR_MS, 16 * HOUR_MS, DAY_MS];
/// One receiver's share of a round, so that a slow one does not hold up the others for long.
const TURN: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum DeliveryState {
    Pending,
    Delivered,
    Failed,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Delivery {
    /// Its `webhook-id`, the same on every attempt.
    pub id: String,
    pub webhook: String,
    pub title: String,
    pub created: Time,
    pub state: DeliveryState,
    pub attempts: i64,
    pub next_attempt: Option<Time>,
    /// What came of the last attempt, such as `HTTP 503`.
    pub outcome: String,
}

#[derive(Clone, Debug, Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default, deny_unknown_fields)]
pub struct DeliveryQuery {
    pub webhook: Option<String>,
    pub offset: u32,
    pub limit: Option<usize>,
}

/// What came of one attempt.
struct Answer {
    status: Option<StatusCode>,
    outcome: String,
    /// The least wait that the receiver asked for.
    wait_ms: i64,
}

impl Answer {
    fn is_success(&self) -> bool {
        self.status.is_some_and(|status| status.is_success())
    }
}

/// In the transaction that raises the alerts, so that neither is kept without the other.
pub async fn enqueue(writer: &mut Writer, webhooks: &[Webhook], alerts: &[Alert]) -> Result<()> {
    let pairs = webhooks.iter().flat_map(|webhook| alerts.iter().map(move |alert| (webhook, alert)));
    let wanted: Vec<_> =
        pairs.filter(|(webhook, alert)| !webhook.gone && webhook.kinds.contains(&alert.kind)).collect();
    let head = "INSERT INTO deliveries (id, webhook, alert, title, body, created, due)";
    let insert = writer.insert(head, "", &wanted, |row, (webhook, alert)| {
        row.value(message_id()).value(webhook.id.as_str()).value(alert.id).value(alert.title.as_str());
        row.value(message::body(webhook.format, alert)).value(alert.at.0).value(alert.at.0);
    });
    insert.await.map(drop)
}

impl Control {
    /// Sends what is due. Any number of nodes may do so at once.
    pub async fn deliver_webhooks(&self) -> Result<()> {
        let webhooks = webhooks::read_all(&mut *self.store.read().acquire().await?).await?;
        let turns: Vec<_> = webhooks.iter().filter(|it| !it.gone).map(|it| self.deliver_to(it)).collect();
        futures_util::future::join_all(turns).await.into_iter().collect()
    }

    async fn deliver_to(&self, webhook: &Webhook) -> Result<()> {
        let started = Instant::now();
        while started.elapsed() < TURN {
            let sql = "SELECT id, body, attempts FROM deliveries WHERE state = 'pending' AND webhook = $1 AND due <= $2
                       ORDER BY due, alert LIMIT 1";
            let next = sqlx::query_as(sql).bind(webhook.id.as_str()).bind(self.now().0);
            let next: Option<(String, String, i64)> = next.fetch_optional(self.store.read()).await?;
            let Some((id, body, attempts)) = next else { break };
            if !self.claim(&id, attempts).await? {
                continue;
            }
            let answer = send(webhook, &id, body, self.now()).await;
            self.settle(webhook, &id, &answer, WAITS_MS.get(attempts as usize).copied()).await?;
            if !answer.is_success() {
                break;
            }
        }
        Ok(())
    }

    /// Of the nodes that read the same `attempts`, one gets true.
    async fn claim(&self, id: &str, attempts: i64) -> Result<bool> {
        let mut writer = self.store.upkeep.begin().await?;
        let sql = "UPDATE deliveries SET attempts = attempts + 1, due = $3 WHERE id = $1 AND attempts = $2";
        let claim = sqlx::query(sql).bind(id).bind(attempts).bind((self.now() + LEASE_MS).0);
        let is_ours = claim.execute(&mut *writer).await?.rows_affected() == 1;
        writer.commit().await?;
        Ok(is_ours)
    }

    async fn settle(&self, webhook: &Webhook, id: &str, answer: &Answer, wait_ms: Option<i64>) -> Result<()> {
        let is_gone = answer.status == Some(StatusCode::GONE);
        let (state, wait_ms) = match wait_ms.filter(|_| !is_gone) {
            _ if answer.is_success() => ("delivered", 0),
            // Up to a tenth more, so that retries do not all return together.
            Some(wait_ms) => ("pending", (wait_ms + random_id() % (wait_ms / 10)).max(answer.wait_ms)),
            None => ("failed", 0),
        };
        let mut writer = self.store.upkeep.begin().await?;
        let update = sqlx::query("UPDATE deliveries SET state = $2, due = $3, outcome = $4 WHERE id = $1").bind(id);
        update.bind(state).bind((self.now() + wait_ms).0).bind(answer.outcome.as_str()).execute(&mut *writer).await?;
        if is_gone || (webhook.gone && answer.is_success()) {
            let update = sqlx::query("UPDATE webhooks SET gone = $2 WHERE id = $1").bind(webhook.id.as_str());
            update.bind(i64::from(is_gone)).execute(&mut *writer).await?;
        }
        writer.commit().await
    }

    /// Sends a test now, once, and says what came of it.
    pub async fn test_webhook(&self, actor: &Actor, id: &str) -> Result<Delivery> {
        actor.require(Need::Admin)?;
        let webhook = webhooks::read(&mut *self.store.read().acquire().await?, id).await?;
        let (id, now) = (message_id(), self.now());
        let body = message::test_body(webhook.format, now, self.config().link("/alerts"));
        let answer = send(&webhook, &id, body.clone(), now).await;
        let mut writer = self.store.write().await?;
        let sql = "INSERT INTO deliveries (id, webhook, alert, title, body, created, due, state, attempts)
                   VALUES ($1, $2, 0, $3, $4, $5, $5, 'failed', 1)";
        let insert = sqlx::query(sql).bind(id.as_str()).bind(webhook.id.as_str()).bind(message::TEST_TITLE);
        insert.bind(body).bind(now.0).execute(&mut *writer).await?;
        writer.commit().await?;
        self.settle(&webhook, &id, &answer, None).await?;
        self.delivery(&id).await
    }

    /// Makes a delivery that has not got through due now.
    pub async fn retry_delivery(&self, actor: &Actor, id: &str) -> Result<Delivery> {
        actor.require(Need::Admin)?;
        if self.delivery(id).await?.state == DeliveryState::Delivered {
            return Err(Error::conflict("id", "this has already been delivered"));
        }
        let mut writer = self.store.write().await?;
        let update =
            sqlx::query("UPDATE deliveries SET state = 'pending', due = $2 WHERE id = $1 AND state <> 'delivered'");
        update.bind(id).bind(self.now().0).execute(&mut *writer).await?;
        writer.commit().await?;
        self.delivery(id).await
    }

    /// Newest first; 30 days are kept.
    pub async fn deliveries(&self, actor: &Actor, asked: &DeliveryQuery) -> Result<Page<Delivery>> {
        actor.require(Need::Admin)?;
        let webhook = asked.webhook.as_deref().unwrap_or_default();
        check_id("webhook", webhook)?;
        let items = self.read_deliveries("$1 IN (webhook, '')", webhook, page_size(asked.limit)?, asked.offset).await?;
        let count = sqlx::query_scalar("SELECT COUNT(*) FROM deliveries WHERE $1 IN (webhook, '')").bind(webhook);
        let total: i64 = count.fetch_one(self.store.read()).await?;
        Ok(Page { items, total: total as usize })
    }

    async fn delivery(&self, id: &str) -> Result<Delivery> {
        check_id("id", id)?;
        self.read_deliveries("id = $1", id, 1, 0).await?.pop().ok_or(Error::NotFound("delivery"))
    }

    async fn read_deliveries(&self, filter: &str, value: &str, limit: usize, offset: u32) -> Result<Vec<Delivery>> {
        let sql = format!(
            "SELECT id, webhook, title, created, state, attempts, due, outcome FROM deliveries WHERE {filter}
             ORDER BY created DESC, alert DESC, id LIMIT $2 OFFSET $3"
        );
        let query = sqlx::query_as(crate::store::built(sql)).bind(value).bind(limit as i64).bind(i64::from(offset));
        type Row = (String, String, String, i64, String, i64, i64, String);
        let delivery = |(id, webhook, title, created, state, attempts, due, outcome): Row| {
            let state = serde_json::from_value(state.into()).map_err(|cause| Error::damaged("a delivery", cause))?;
            let next_attempt = (state == DeliveryState::Pending).then_some(Time(due));
            Ok(Delivery { id, webhook, title, created: Time(created), state, attempts, next_attempt, outcome })
        };
        query.fetch_all(self.store.read()).await?.into_iter().map(delivery).collect()
    }
}

fn message_id() -> String {
    format!("msg_{}", hex::encode(random_bytes::<16>()))
}

/// The answer's body is never read, so a webhook cannot be used to look at another service.
async fn send(webhook: &Webhook, id: &str, body: String, now: Time) -> Answer {
    let timestamp = now.0 / 1000;
    let mut signer = Hmac::<sha2::Sha256>::new_from_slice(&webhook.key).expect("HMAC takes a key of any length");
    signer.update(format!("{id}.{timestamp}.{body}").as_bytes());
    let signature = format!("v1,{}", STANDARD.encode(signer.finalize().into_bytes()));

    let client = reqwest::Client::builder().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none());
    let client = client.user_agent(concat!("weir/", env!("CARGO_PKG_VERSION")));
    // Plain HTTP must work on a host with no certificates, and need not wait for them to load.
    let client = if webhook.url.starts_with("http:") { client.tls_certs_only([]) } else { client };
    let post = async {
        let request = client.build()?.post(&webhook.url).header(CONTENT_TYPE, "application/json");
        let request = request.header("webhook-id", id).header("webhook-timestamp", timestamp);
        request.header("webhook-signature", signature).body(body).send().await
    };
    match post.await {
        Ok(response) => {
            let status = response.status();
            let asked = response.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse::<u32>().ok());
            let note = if status.is_redirection() { "; redirects are not followed" } else { "" };
            let wait_ms = (i64::from(asked.unwrap_or(0)) * 1000).min(DAY_MS);
            Answer { status: Some(status), outcome: format!("HTTP {}{note}", status.as_u16()), wait_ms }
        }
        Err(error) => {
            let error = error.without_url();
            let root = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source()).last();
            let cause = root.map(ToString::to_string).unwrap_or_default().replace('\0', "");
            Answer { status: None, outcome: format!("No answer: {cause:.200}"), wait_ms: 0 }
        }
    }
}
