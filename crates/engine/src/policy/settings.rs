//! What holds for the whole service.

use serde::{Deserialize, Serialize};

use crate::values::{Time, Usd, is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct Settings {
    /// The tier of a client on first sight.
    pub default_tier: String,
    /// Once a UTC day's spend reaches this, charged calls are refused.
    pub daily_budget_usd: Option<Usd>,
    /// The Ed25519 key that verifies uplift tokens, in unpadded base64url.
    #[serde(skip_serializing_if = "is_default")]
    pub uplift_public_key: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { default_tier: "consumer".into(), daily_budget_usd: None, uplift_public_key: None }
    }
}

/// Filed under an uplift token's id, or under `github:<user id>` for all of a user's tokens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Revocation {
    /// Tokens issued up to this time are revoked.
    pub at: Time,
}
