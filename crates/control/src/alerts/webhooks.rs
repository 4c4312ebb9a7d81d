//! The receivers of alerts: add, list and remove.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::AnyConnection;
use url::Url;
use weir_engine::Time;
use weir_engine::values::{Secret, check_id, check_text};

use super::AlertKind;
use crate::audit::Act;
use crate::secrets::{random_bytes, random_id};
use crate::store::{Writer, bump};
use crate::{Actor, Control, Error, Intent, Need, Result};

const MAX_WEBHOOKS: usize = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum WebhookFormat {
    /// `type`, `timestamp` and `data`, as Standard Webhooks suggests.
    #[default]
    Standard,
    /// A message for a Slack incoming webhook.
    Slack,
}

#[derive(Clone, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WebhookRequest {
    /// Never shown again past its host: a Slack address is itself a secret.
    pub url: String,
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub format: WebhookFormat,
    /// The kinds of alert to send; all of them when left out.
    pub kinds: Option<Vec<AlertKind>>,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct WebhookView {
    pub id: String,
    pub name: String,
    /// The scheme, host and port of its address.
    pub origin: String,
    pub format: WebhookFormat,
    pub kinds: Vec<AlertKind>,
    pub created: Time,
    /// It answered 410, so it is sent nothing until a test gets through.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub gone: bool,
    /// The signing secret, shown once, when the webhook is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<Secret>,
}

/// As it is stored. Not `Debug`: it holds two secrets.
#[derive(Serialize, Deserialize)]
pub struct Webhook {
    pub id: String,
    name: String,
    pub url: String,
    pub format: WebhookFormat,
    pub kinds: Vec<AlertKind>,
    created: Time,
    #[serde(with = "hex")]
    pub key: [u8; 32],
    #[serde(skip)]
    pub gone: bool,
}

impl Webhook {
    fn view(&self) -> WebhookView {
        let Self { format, created, gone, .. } = *self;
        let origin = Url::parse(&self.url).map(|url| url.origin().ascii_serialization()).unwrap_or_default();
        let (id, name, kinds) = (self.id.clone(), self.name.clone(), self.kinds.clone());
        WebhookView { id, name, origin, format, kinds, created, gone, secret: None }
    }
}

/// Oldest first.
pub async fn read_all(connection: &mut AnyConnection) -> Result<Vec<Webhook>> {
    let rows: Vec<(String, i64)> =
        sqlx::query_as("SELECT body, gone FROM webhooks ORDER BY id").fetch_all(connection).await?;
    let parse = |(body, gone): (String, i64)| Ok(Webhook { gone: gone != 0, ..serde_json::from_str(&body)? });
    let all: serde_json::Result<Vec<Webhook>> = rows.into_iter().map(parse).collect();
    let mut all = all.map_err(|cause| Error::damaged("a webhook", format_args!("{:?}", cause.classify())))?;
    all.sort_by_key(|webhook| webhook.created);
    Ok(all)
}

pub async fn read(connection: &mut AnyConnection, id: &str) -> Result<Webhook> {
    read_all(connection).await?.into_iter().find(|webhook| webhook.id == id).ok_or(Error::NotFound("webhook"))
}

impl Control {
    pub async fn webhooks(&self, actor: &Actor) -> Result<Vec<WebhookView>> {
        actor.require(Need::Admin)?;
        Ok(read_all(&mut *self.store.read().acquire().await?).await?.iter().map(Webhook::view).collect())
    }

    pub async fn add_webhook(&self, actor: &Actor, intent: &Intent, request: WebhookRequest) -> Result<WebhookView> {
        actor.require(Need::Admin)?;
        check_text("url", &request.url)?;
        check_id("name", &request.name)?;
        let url = Url::parse(request.url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.ok_or_else(|| Error::invalid("url", "must be a whole address that starts with https:// or http://"))?;
        let is_wanted = |kind: &AlertKind| request.kinds.as_ref().is_none_or(|kinds| kinds.contains(kind));
        let kinds: Vec<AlertKind> = AlertKind::ALL.into_iter().filter(is_wanted).collect();
        if kinds.is_empty() {
            return Err(Error::invalid("kinds", "must name at least one kind of alert"));
        }
        let name =
            Some(request.name.trim()).filter(|name| !name.is_empty()).or(url.host_str()).unwrap_or_default().into();
        let (id, format, created) = (format!("hook_{:x}", random_id()), request.format, self.now());
        let webhook = Webhook { id, name, url: url.into(), format, kinds, created, key: random_bytes(), gone: false };

        let mut writer = self.lock_webhooks().await?;
        if read_all(&mut writer).await?.len() >= MAX_WEBHOOKS {
            return Err(Error::invalid("url", format!("there can be at most {MAX_WEBHOOKS} webhooks; remove one")));
        }
        let insert = sqlx::query("INSERT INTO webhooks (id, body) VALUES ($1, $2)");
        insert.bind(webhook.id.as_str()).bind(json!(webhook).to_string()).execute(&mut *writer).await?;
        let act = Act { after: json!(webhook.view()), ..Act::new("webhook.added", "webhook", &webhook.id) };
        self.commit_webhook(writer, actor, intent, act).await?;
        let secret = (!intent.dry_run).then(|| format!("whsec_{}", STANDARD.encode(webhook.key)).into());
        Ok(WebhookView { secret, ..webhook.view() })
    }

    /// What it has not been sent yet is dropped with it.
    pub async fn remove_webhook(&self, actor: &Actor, intent: &Intent, id: &str) -> Result<WebhookView> {
        actor.require(Need::Admin)?;
        let mut writer = self.lock_webhooks().await?;
        let view = read(&mut writer, id).await?.view();
        for sql in ["DELETE FROM deliveries WHERE webhook = $1", "DELETE FROM webhooks WHERE id = $1"] {
            sqlx::query(sql).bind(id).execute(&mut *writer).await?;
        }
        let act = Act { before: json!(view), ..Act::new("webhook.removed", "webhook", id) };
        self.commit_webhook(writer, actor, intent, act).await?;
        Ok(view)
    }

    /// Waits for any node that is raising alerts, since that reads the list.
    async fn lock_webhooks(&self) -> Result<Writer> {
        let mut writer = self.store.write().await?;
        bump(&mut writer, "alerts", 0).await?;
        Ok(writer)
    }

    async fn commit_webhook(&self, mut writer: Writer, actor: &Actor, intent: &Intent, act: Act) -> Result<()> {
        self.audit(&mut writer, actor, &[Act { reason: intent.reason()?.into(), ..act }]).await?;
        if intent.dry_run {
            return Ok(());
        }
        writer.commit().await?;
        self.store.sync().await
    }
}
