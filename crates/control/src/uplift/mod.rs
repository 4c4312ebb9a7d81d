//! GitHub uplift: a sign-in that ends in a token, which raises its holder's rate and does nothing else.
//!
//! `sign_in` runs the flow, `github` talks to GitHub, `key` signs, and `tokens` keeps the record.

mod github;
mod key;
mod sign_in;
mod tokens;

pub use github::{GitHub, GitHubSettings};
pub use key::sign;
pub use sign_in::{Callback, Exchange, Flow, Loopback, SIGN_IN_PATH, UpliftInfo, challenge_of};
pub use tokens::{Minted, UpliftQuery, UpliftToken};

pub const NOT_CONFIGURED: &str = "GitHub sign-in is not set up on this Weir; \
    its operator turns it on with WEIR_GITHUB_CLIENT_ID and WEIR_GITHUB_CLIENT_SECRET";

/// Someone whom GitHub has vouched for.
struct User {
    /// `github:<numeric id>`. A login can change hands; the id cannot.
    client: String,
    login: String,
}
