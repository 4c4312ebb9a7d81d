//! Blocks: the emergency brake.

use serde::{Deserialize, Serialize};

use super::Policy;
use super::lift::{checked_networks, checked_user};
use crate::caller::Caller;
use crate::values::{
    BlockId, Invalid, KeyId, Network, Time, check_id, check_text, is_default, listed_or_pasted, network_of,
};

/// The feed carries no notes, so no real block that a reader holds has this one.
const UNREADABLE_NOTE: &str = "this block could not be read in full";

/// Shuts out the calls that match everything it names, until `ends`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Block {
    /// Made by Weir.
    #[serde(default, skip_serializing_if = "is_default")]
    pub id: Option<BlockId>,
    /// A list, or one text as people paste it.
    #[serde(default, deserialize_with = "listed_or_pasted", skip_serializing_if = "is_default")]
    pub networks: Vec<Network>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub client: Option<String>,
    /// One of that client's users.
    #[serde(default, skip_serializing_if = "is_default")]
    pub user: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub key_id: Option<KeyId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tool: Option<String>,
    pub ends: Time,
    #[serde(default)]
    pub note: String,
    /// Needed for a network wider than /16 (IPv6: /32).
    #[serde(default, skip_serializing_if = "is_default")]
    pub confirm_wide: bool,
}

impl Policy {
    /// Of the blocks that shut out every call with this client, user, key and tool, the one that ends last.
    /// Whatever is left out may be anything, so a block that names it shuts out only some.
    pub fn block_over_user(
        &self,
        client: Option<&str>,
        user: Option<&str>,
        key: Option<KeyId>,
        tool: Option<&str>,
        now: Time,
    ) -> Option<&Block> {
        let address = client.and_then(network_of);
        let is_inside = |network: &Network| address.is_some_and(|address| address.is_within(*network));
        let covers = |block: &&Block| {
            now < block.ends
                && (block.networks.is_empty() || block.networks.iter().any(is_inside))
                && (block.client.is_none() || block.client.as_deref() == client)
                && (block.user.is_none() || block.user.as_deref() == user)
                && (block.key_id.is_none() || block.key_id == key)
                && (block.tool.is_none() || block.tool.as_deref() == tool)
        };
        self.blocks().filter(covers).max_by_key(|block| block.ends)
    }
}

impl Block {
    pub fn checked(mut self, policy: &Policy, id: BlockId) -> Result<Self, Invalid> {
        self.id = Some(id);
        self.client = self.client.map(|client| policy.client_id(&client).to_owned());
        self.user = checked_user(self.user, self.client.as_deref())?;
        self.networks = checked_networks(self.networks, self.confirm_wide)?;
        if self.names_nothing() {
            return Err(Invalid::new("networks", "a block names networks, a client, a key_id or a tool"));
        }
        for (field, name) in [("client", &self.client), ("tool", &self.tool)] {
            match name.as_deref() {
                Some("") => return Err(Invalid::new(field, "must not be blank")),
                Some(name) => check_id(field, name)?,
                None => {}
            }
        }
        if self.key_id.is_some_and(|key| policy.key_owner(key).is_none()) {
            return Err(Invalid::new("key_id", "no key has this id"));
        }
        check_text("note", &self.note)?;
        Ok(self)
    }

    /// Only a stand-in can be so, and it then shuts out everyone.
    pub(crate) fn names_nothing(&self) -> bool {
        let names = [&self.client, &self.user, &self.tool];
        self.networks.is_empty() && self.key_id.is_none() && names.iter().all(|name| name.is_none())
    }

    /// The start of what a reader of the feed holds in place of a block that it cannot read.
    pub(crate) fn unreadable() -> Self {
        Self { note: UNREADABLE_NOTE.into(), ..Self::default() }
    }

    /// Whether it stands in for a block in the feed that could not be read, and so may shut out too much.
    pub fn is_unreadable(&self) -> bool {
        self.note == UNREADABLE_NOTE
    }

    pub(super) fn matches(&self, caller: &Caller, tool: &str, now: Time) -> bool {
        let inside = |ip| self.networks.iter().any(|network| network.contains(ip));
        now < self.ends
            && (self.networks.is_empty() || caller.ip.is_some_and(inside))
            && self.client.as_ref().is_none_or(|client| *client == caller.client)
            && self.user.as_ref().is_none_or(|user| *user == caller.user)
            && self.key_id.is_none_or(|key| Some(key) == caller.key)
            && self.tool.as_ref().is_none_or(|blocked| blocked == tool)
    }
}
