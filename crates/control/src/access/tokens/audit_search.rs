//! Finds a token's survivors: what the audit log says it made, and the store says is still there.

use std::collections::BTreeMap;

use futures_util::TryStreamExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use weir_engine::Time;
use weir_engine::values::KeyId;

use super::survivors::{Evidence, Found, SurvivorKind, Survivors};
use super::{TokenView, Tokens};
use crate::access::accounts;
use crate::access::makers::maker_stands;
use crate::audit::UNKNOWN_TOKEN;
use crate::{Error, Need, Result, Role};

#[derive(sqlx::FromRow)]
struct AuditRow {
    at: i64,
    actor: String,
    token: String,
    action: String,
    target: String,
    /// Selected only where it is needed.
    #[sqlx(default)]
    after_json: String,
}

impl AuditRow {
    fn evidence_of(&self, maker: &TokenView) -> Option<Evidence> {
        if self.token != UNKNOWN_TOKEN {
            return (self.token == maker.id.to_string()).then_some(Evidence::Id);
        }
        (self.actor == maker.name && Time(self.at) >= maker.created).then_some(Evidence::Name)
    }
}

/// The part of a stored webhook that names it.
#[derive(Deserialize)]
struct StoredWebhook {
    id: String,
    name: String,
}

#[derive(sqlx::FromRow)]
struct InvitationRow {
    body: String,
    credential: String,
}

/// The part of a stored invitation that tells whether it lives on.
#[derive(Deserialize)]
struct StoredInvitation {
    id: i64,
    name: String,
    state: String,
    expires: Time,
}

/// Which parts of one operator's account are the token's doing.
#[derive(Default)]
struct AccountHistory {
    invitation: Option<Evidence>,
    /// Each link voids the one before, so a password is always set through the newest.
    newest_link: Option<Evidence>,
    password: Option<Evidence>,
    role: Option<Evidence>,
}

/// A client as its audit entry shows it, with only the keys that changed.
#[derive(Deserialize)]
struct ChangedClient {
    #[serde(default)]
    keys: Vec<ChangedKey>,
}

#[derive(Deserialize)]
struct ChangedKey {
    id: KeyId,
    #[serde(default)]
    prefix: String,
}

impl Tokens {
    /// Kinds with nothing in them are left out.
    pub(super) async fn survivors(&self, maker: &TokenView) -> Result<Vec<Survivors>> {
        // These can make nothing, so the log need not be searched.
        if matches!(Role::from(maker.role), Role::Backend | Role::Billing | Role::Metrics) {
            return Ok(Vec::new());
        }
        let mut found = Found::default();
        self.find_accounts(maker, &mut found).await?;
        self.find_things(maker, &mut found).await?;
        self.find_keys(maker, &mut found).await?;
        Ok(found.into_lists())
    }

    async fn find_accounts(&self, maker: &TokenView, found: &mut Found) -> Result<()> {
        let sql = "SELECT at, actor, token, action, target FROM audit WHERE kind = 'operator' AND action IN
                   ('operator.invited', 'operator.link_made', 'operator.joined', 'operator.recovered',
                    'operator.role_changed', 'operator.removed') ORDER BY id";
        let mut histories: BTreeMap<String, AccountHistory> = BTreeMap::new();
        let entries: Vec<AuditRow> = sqlx::query_as(sql).fetch_all(self.store.read()).await?;
        for entry in entries {
            let evidence = entry.evidence_of(maker);
            let history = histories.entry(entry.target).or_default();
            match entry.action.as_str() {
                "operator.invited" => {
                    history.invitation = evidence;
                    history.newest_link = evidence;
                }
                "operator.link_made" => history.newest_link = evidence,
                "operator.role_changed" => history.role = evidence,
                "operator.removed" => *history = AccountHistory::default(),
                _ => history.password = history.newest_link,
            }
        }
        let operators = accounts::everyone(&mut *self.store.reader().await?).await?;
        for operator in operators {
            let Some(history) = histories.get(&operator.name) else { continue };
            let mut add = |kind, evidence| found.add(kind, operator.id.to_string(), operator.name.clone(), evidence);
            match (history.invitation, history.password) {
                (Some(evidence), _) if operator.joined => add(SurvivorKind::Operators, evidence),
                (_, Some(evidence)) => add(SurvivorKind::Passwords, evidence),
                _ => {}
            }
            if let Some(evidence) = history.role {
                add(SurvivorKind::Roles, evidence);
            }
        }
        Ok(())
    }

    /// Whatever has an audit entry of its own for its making.
    async fn find_things(&self, maker: &TokenView, found: &mut Found) -> Result<()> {
        let sql = "SELECT at, actor, token, action, target FROM audit WHERE (token = $1 OR actor = $2)
                   AND kind IN ('token', 'webhook', 'lift', 'block', 'invitation')
                   AND before_json = 'null' AND action NOT LIKE 'request.%'";
        let select = sqlx::query_as::<_, AuditRow>(sql).bind(maker.id.to_string()).bind(&maker.name);
        // Ids of different kinds never coincide.
        let mut made: BTreeMap<String, Evidence> = BTreeMap::new();
        for entry in select.fetch_all(self.store.read()).await? {
            if let Some(evidence) = entry.evidence_of(maker) {
                made.insert(entry.target, evidence);
            }
        }
        let mut add = |kind, id: String, name: &str| {
            if let Some(evidence) = made.get(&id) {
                found.add(kind, id, name.to_owned(), *evidence);
            }
        };
        let now = self.meter.now();
        let mut connection = self.store.reader().await?;
        let webhooks: Vec<String> = sqlx::query_scalar("SELECT body FROM webhooks").fetch_all(&mut *connection).await?;
        for body in webhooks {
            let webhook: StoredWebhook = parse("a webhook", &body)?;
            add(SurvivorKind::Webhooks, webhook.id, &webhook.name);
        }
        let invitations: Vec<InvitationRow> =
            sqlx::query_as("SELECT body, credential FROM invitations").fetch_all(&mut *connection).await?;
        for row in invitations {
            let invitation: StoredInvitation = parse("an invitation", &row.body)?;
            let id = invitation.id.to_string();
            // An open link dies with the token, unless it is from before links knew their makers.
            let stays_open = invitation.state == "open"
                && invitation.expires > now
                && made.get(&id) == Some(&Evidence::Name)
                && maker_stands(&mut connection, &self.config, &row.credential, Need::Operate).await?;
            if stays_open || invitation.state == "waiting" {
                add(SurvivorKind::Invitations, id, &invitation.name);
            }
        }
        let policy = self.meter.policy();
        for token in policy.tokens() {
            add(SurvivorKind::Tokens, token.id.to_string(), &token.name);
        }
        for lift in policy.lifts().filter(|lift| lift.ends > now) {
            add(SurvivorKind::Lifts, lift.id.to_string(), &lift.note);
        }
        for block in policy.blocks().filter(|block| block.ends > now) {
            if let Some(id) = block.id {
                add(SurvivorKind::Blocks, id.to_string(), &block.note);
            }
        }
        Ok(())
    }

    async fn find_keys(&self, maker: &TokenView, found: &mut Found) -> Result<()> {
        let sql = "SELECT at, actor, token, action, target, after_json FROM audit WHERE (token = $1 OR actor = $2)
                   AND kind = 'client' AND action IN ('key.added', 'key.rotated', 'client.imported', 'policy.applied',
                   'hackathon.made', 'team.added', 'team.key_replaced') AND after_json <> 'null' ORDER BY id";
        // One import can have written a hundred thousand entries.
        let mut entries =
            sqlx::query_as::<_, AuditRow>(sql).bind(maker.id.to_string()).bind(&maker.name).fetch(self.store.read());
        while let Some(entry) = entries.try_next().await? {
            let Some(evidence) = entry.evidence_of(maker) else { continue };
            let changed: ChangedClient =
                serde_json::from_str(&entry.after_json).map_err(|cause| Error::damaged("an audit entry", cause))?;
            for key in changed.keys {
                if self.still_works(&entry.target, &key) {
                    found.add(SurvivorKind::Keys, key.id.to_string(), entry.target.clone(), evidence);
                }
            }
        }
        Ok(())
    }

    /// The log holds no hashes, so a later rotation shows only in the prefix.
    fn still_works(&self, client: &str, made: &ChangedKey) -> bool {
        let policy = self.meter.policy();
        let key = policy.client(client).and_then(|client| client.keys.iter().find(|key| key.id == made.id));
        key.is_some_and(|key| key.prefix == made.prefix && key.valid_until() > self.meter.now())
    }
}

/// The error does not quote the body, which may hold a secret.
fn parse<T: DeserializeOwned>(what: &'static str, body: &str) -> Result<T> {
    serde_json::from_str(body).map_err(|cause| Error::damaged(what, format_args!("{:?}", cause.classify())))
}
