//! Tokens for Weir's own API.

use serde::{Deserialize, Serialize};

use crate::values::{Hash, Time, TokenId, is_default};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum TokenRole {
    Backend,
    Billing,
    Admin,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Token {
    pub id: TokenId,
    pub name: String,
    pub role: TokenRole,
    /// Its checks allow everything and record what they would have refused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub observe: bool,
    pub sha256: Hash,
    pub created: Time,
}
