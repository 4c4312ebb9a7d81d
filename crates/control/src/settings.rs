//! The default tier and the service-wide budget.

use weir_engine::policy::{Entry, Settings, SettingsEdit};

use crate::{Actor, Control, Intent, Need, Result, Written};

impl Control {
    pub fn settings(&self, actor: &Actor) -> Result<Settings> {
        actor.require(Need::View)?;
        Ok(self.policy().settings().clone())
    }

    pub async fn edit_settings(&self, actor: &Actor, intent: &Intent, edit: SettingsEdit) -> Result<Written<Settings>> {
        actor.require(Need::Operate)?;
        self.change(actor, intent, "settings.saved", |policy, _| {
            let settings = edit.apply(policy)?;
            Ok((vec![Entry::settings(settings.clone())], settings))
        })
        .await
    }
}
