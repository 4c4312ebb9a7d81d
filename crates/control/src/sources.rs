//! Who reports usage, and when each was last heard.

use serde::Serialize;
use weir_engine::Time;
use weir_engine::values::{HOUR_MS, TokenId};

use crate::history::Heard;
use crate::{Actor, Control, Need, Result};

const SILENT_AFTER_MS: i64 = HOUR_MS;

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Source {
    /// As events give it; for those that give none, the id of the token that sent them.
    pub source: String,
    /// That token's name, or else `source` again.
    pub name: String,
    pub last_heard: Time,
    pub state: SourceState,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SourceState {
    Reporting,
    /// Not heard for an hour.
    Silent,
    /// Its token is revoked, so nothing more is expected.
    Retired,
}

impl Control {
    /// Those heard in the last 35 days, in order of name.
    pub async fn sources(&self, actor: &Actor) -> Result<Vec<Source>> {
        actor.require(Need::View)?;
        self.freshen().await?;
        self.folded_sources().await
    }

    pub(crate) async fn folded_sources(&self) -> Result<Vec<Source>> {
        let heard = self.heard(Heard::Source).await?;
        let (policy, now) = (self.policy(), self.now());
        let source = |(source, last_heard): (String, Time)| {
            let token = source.parse::<TokenId>().ok().map(|id| policy.tokens().find(|token| token.id == id));
            let state = match token {
                Some(None) => SourceState::Retired,
                _ if now - last_heard >= SILENT_AFTER_MS => SourceState::Silent,
                _ => SourceState::Reporting,
            };
            Source { name: token.flatten().map_or(&source, |token| &token.name).clone(), source, last_heard, state }
        };
        let mut sources: Vec<Source> = heard.into_iter().map(source).collect();
        sources.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(sources)
    }
}
