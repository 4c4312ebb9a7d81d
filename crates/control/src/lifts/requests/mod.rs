//! Organisers' requests for a lift. An operator makes a link; it takes one request, and then shows the outcome.

mod answer;
mod invitation;
mod organiser;
mod stored;

use std::sync::Arc;

use serde_json::json;
use weir_engine::Span;
use weir_meter::Meter;
use weir_store::Store;
use weir_store::random::random_id;

pub use invitation::{
    Answer, Approval, Ask, Decline, Invitation, InvitationState, MadeInvitation, NewInvitation, OrganiserView, Reopen,
    Request,
};

pub(crate) use stored::forget_invitation;

use crate::audit::Act;
use crate::changes::{Changes, Intent};
use crate::names::checked_name;
use crate::secrets::new_secret;
use crate::{Actor, Config, Error, Need, Result};
use stored::KEPT_FOR;

const DEFAULT_LINK_DAYS: i64 = 14;
const MAX_LINK_DAYS: i64 = 90;
const MAX_INVITATIONS: i64 = 1000;

#[derive(Clone)]
pub struct Requests {
    config: Arc<Config>,
    store: Store,
    meter: Meter,
    changes: Changes,
}

impl Requests {
    pub(crate) fn new(config: Arc<Config>, store: Store, meter: Meter, changes: Changes) -> Self {
        Self { config, store, meter, changes }
    }

    /// Waiting requests first; then newest first.
    pub async fn invitations(&self, actor: &Actor) -> Result<Vec<Invitation>> {
        let mut all = self.list_invitations(actor, "SELECT body, credential FROM invitations").await?;
        all.sort_by_key(|it| (it.state != InvitationState::Waiting, std::cmp::Reverse(it.created), it.id));
        Ok(all)
    }

    /// The queue, oldest request first. Cheap enough to poll.
    pub async fn waiting(&self, actor: &Actor) -> Result<Vec<Invitation>> {
        let mut all =
            self.list_invitations(actor, "SELECT body, credential FROM invitations WHERE state = 'waiting'").await?;
        all.sort_by_key(|it| (it.request.as_ref().map(|request| request.at), it.id));
        Ok(all)
    }

    pub async fn invitation(&self, actor: &Actor, id: i64) -> Result<Invitation> {
        actor.require(Need::View)?;
        Ok(self.with_suggestion(self.invitation_by_id(&mut *self.store.reader().await?, id).await?))
    }

    async fn list_invitations(&self, actor: &Actor, sql: &'static str) -> Result<Vec<Invitation>> {
        actor.require(Need::View)?;
        let all = self.read_invitations(&mut *self.store.reader().await?, sqlx::query_as(sql)).await?;
        Ok(all.into_iter().map(|invitation| self.with_suggestion(invitation)).collect())
    }

    fn with_suggestion(&self, mut invitation: Invitation) -> Invitation {
        if let (Some(request), None) = (&invitation.request, &invitation.answer) {
            let lift = self.lift_for(&self.meter.policy(), request, &Approval::default(), "", self.meter.now());
            invitation.suggested_limits = lift.map(|lift| lift.limits).unwrap_or_default();
        }
        invitation
    }

    pub async fn invite(&self, actor: &Actor, intent: &Intent, new: NewInvitation) -> Result<MadeInvitation> {
        actor.require(Need::Operate)?;
        let name = checked_name(&new.name)?;
        let now = self.meter.now();
        let expires = new.expires.unwrap_or(now + Span::days(DEFAULT_LINK_DAYS));
        // A browser works the time out on a clock of its own, which may be a little ahead.
        if expires <= now || (expires - now) / Span::DAY > MAX_LINK_DAYS {
            return Err(Error::invalid("expires", format!("must be within the next {MAX_LINK_DAYS} days")));
        }
        let mut writer = self.changes.begin().await?;
        let prune = sqlx::query("DELETE FROM invitations WHERE expires < $1");
        prune.bind((now - KEPT_FOR).0).execute(&mut *writer).await?;
        let count: i64 = sqlx::query_scalar("SELECT COUNT(*) FROM invitations").fetch_one(&mut *writer).await?;
        if count >= MAX_INVITATIONS {
            return Err(Error::invalid("name", format!("there can be at most {MAX_INVITATIONS} links; remove some")));
        }
        let invitation = Invitation {
            id: random_id(),
            name,
            state: InvitationState::Open,
            created: now,
            created_by: actor.name.to_string(),
            expires,
            request: None,
            answer: None,
            suggested_limits: Default::default(),
        };
        let token = new_secret("");
        let sql =
            "INSERT INTO invitations (id, sha256, credential, state, expires, body) VALUES ($1, $2, $3, '', 0, '')";
        let insert = sqlx::query(sql).bind(invitation.id).bind(token.hash().to_string());
        insert.bind(actor.credential.to_string()).execute(&mut *writer).await?;
        invitation.save(&mut writer).await?;
        let act =
            Act { after: json!({"name": invitation.name, "expires": expires}), ..invitation.act("invitation.made") };
        self.changes.conclude(writer, actor, intent, act).await?;
        let url = (!intent.dry_run).then(|| self.config.link(&format!("/ask?token={}", token.expose())).into());
        Ok(MadeInvitation { invitation, url })
    }

    /// The link stops working. A lift that was granted through it goes on.
    pub async fn remove_invitation(&self, actor: &Actor, intent: &Intent, id: i64) -> Result<Invitation> {
        actor.require(Need::Operate)?;
        let mut writer = self.changes.begin().await?;
        let invitation = self.invitation_by_id(&mut writer, id).await?;
        stored::delete(&mut writer, id).await?;
        let act = Act { before: json!(invitation), ..invitation.act("invitation.removed") };
        self.changes.conclude(writer, actor, intent, act).await?;
        Ok(invitation)
    }
}
