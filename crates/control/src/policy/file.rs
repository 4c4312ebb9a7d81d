//! The policy as a file: export and apply.

use weir_engine::policy::{Block, ClientEdit, PolicyFile, SettingsEdit};

use super::{Done, Intent, Written};
use crate::{Actor, Control, Need, Result};

impl Control {
    /// Everything that [`Self::apply_policy`] reads. It holds no keys or tokens, and nothing that has ended.
    pub fn export_policy(&self, actor: &Actor) -> Result<PolicyFile> {
        actor.require(Need::View)?;
        let (policy, now) = (self.policy(), self.now());
        let clients = policy.clients().map(|(id, client)| {
            let (name, tier) = (Some(client.name.to_string()), Some(client.tier.to_string()));
            (id.to_string(), ClientEdit { name, tier, suspended: Some(client.suspended) })
        });
        Ok(PolicyFile {
            tiers: policy.tiers().map(|tier| (tier.name.to_string(), tier.stored.clone())).collect(),
            settings: SettingsEdit {
                default_tier: Some(policy.settings().default_tier.clone()),
                daily_budget_usd: policy.settings().daily_budget_usd.map(Some),
            },
            clients: clients.collect(),
            lifts: policy
                .lifts()
                .filter(|lift| now.max(lift.starts) < lift.ends)
                .filter_map(|lift| Some(lift.in_effect(&policy)?.to_request()))
                .collect(),
            blocks: policy
                .blocks()
                .filter(|block| now < block.ends)
                .map(|block| Block { id: None, ..block.clone() })
                .collect(),
            prices: policy.prices().map(|(model, price)| (model.to_string(), price.clone())).collect(),
        })
    }

    /// Lays a file over the policy, whole or not at all. Nothing is removed.
    pub async fn apply_policy(&self, actor: &Actor, intent: &Intent, file: PolicyFile) -> Result<Written<Done>> {
        actor.require(Need::Operate)?;
        self.change(actor, intent, "policy.applied", |policy, now| Ok((file.plan(policy, now)?, Done {}))).await
    }
}
