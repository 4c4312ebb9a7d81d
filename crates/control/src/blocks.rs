//! Blocks: place and remove.

use weir_engine::policy::{Block, Entry};
use weir_engine::values::BlockId;

use crate::{Actor, Control, Error, Intent, Need, Result, Written};

impl Control {
    /// The blocks in force, newest first.
    pub fn blocks(&self, actor: &Actor) -> Result<Vec<Block>> {
        actor.require(Need::View)?;
        let now = self.now();
        Ok(self.policy().blocks().rev().filter(|block| now < block.ends).cloned().collect())
    }

    pub async fn place_block(&self, actor: &Actor, intent: &Intent, block: Block) -> Result<Written<Block>> {
        actor.require(Need::Operate)?;
        self.change(actor, intent, "block.placed", |policy, now| {
            if block.ends <= now {
                return Err(Error::invalid("ends", format!("is in the past; it is now {now}")));
            }
            let id = BlockId(policy.next_id(now));
            let block = block.checked(policy, id)?;
            Ok((vec![Entry::Block(id, Some(block.clone()))], block))
        })
        .await
    }

    pub async fn remove_block(&self, actor: &Actor, intent: &Intent, id: BlockId) -> Result<Written<Block>> {
        actor.require(Need::Operate)?;
        self.change(actor, intent, "block.removed", |policy, _| {
            Ok((vec![Entry::Block(id, None)], policy.block(id).ok_or(Error::NotFound("block"))?.clone()))
        })
        .await
    }
}
