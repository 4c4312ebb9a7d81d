//! The default tier and the service-wide budget.

use serde::{Deserialize, Deserializer};
use weir_engine::Usd;
use weir_engine::policy::{Entry, Settings};

use crate::{Actor, Control, Intent, Need, Result, Written};

/// The settings to change; the others keep their values.
#[derive(Clone, Debug, Default, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SettingsEdit {
    pub default_tier: Option<String>,
    /// `null` removes the budget.
    #[serde(deserialize_with = "given")]
    #[schema(value_type = Option<Usd>)]
    pub daily_budget_usd: Option<Option<Usd>>,
}

/// Tells a `null` from a field that was left out.
pub(crate) fn given<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Option<Usd>>, D::Error> {
    Option::deserialize(from).map(Some)
}

impl Control {
    pub fn settings(&self, actor: &Actor) -> Result<Settings> {
        actor.require(Need::View)?;
        Ok(self.policy().settings().clone())
    }

    pub async fn edit_settings(&self, actor: &Actor, intent: &Intent, edit: SettingsEdit) -> Result<Written<Settings>> {
        actor.require(Need::Operate)?;
        self.change(actor, intent, "settings.saved", |policy, _| {
            let mut settings = policy.settings().clone();
            if let Some(tier) = edit.default_tier {
                policy.require_tier("default_tier", &tier)?;
                settings.default_tier = tier;
            }
            settings.daily_budget_usd = edit.daily_budget_usd.unwrap_or(settings.daily_budget_usd);
            Ok((vec![Entry::settings(settings.clone())], settings))
        })
        .await
    }
}
