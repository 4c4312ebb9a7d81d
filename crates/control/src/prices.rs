//! The price table.

use std::collections::BTreeMap;

use weir_engine::policy::{Entry, Price};
use weir_engine::values::check_id;

use crate::{Actor, Control, Error, Intent, Need, Result, Written};

impl Control {
    pub fn prices(&self, actor: &Actor) -> Result<BTreeMap<String, Price>> {
        actor.require(Need::Reports)?;
        Ok(self.policy().prices().map(|(model, price)| (model.to_string(), price.clone())).collect())
    }

    /// Prices events from now on; what is already recorded keeps its cost.
    pub async fn put_price(&self, actor: &Actor, intent: &Intent, model: &str, price: Price) -> Result<Written<Price>> {
        actor.require(Need::Operate)?;
        check_id("model", model)?;
        if !price.is_priced() {
            return Err(Error::invalid("input_cost_per_token", "give this, output_cost_per_token or both"));
        }
        let entry = Entry::Price(model.into(), Some(price.clone()));
        self.change(actor, intent, "price.saved", |_, _| Ok((vec![entry], price))).await
    }

    pub async fn delete_price(&self, actor: &Actor, intent: &Intent, model: &str) -> Result<Written<Price>> {
        actor.require(Need::Operate)?;
        self.change(actor, intent, "price.removed", |policy, _| {
            Ok((vec![Entry::Price(model.into(), None)], policy.price(model).ok_or(Error::NotFound("price"))?.clone()))
        })
        .await
    }
}
