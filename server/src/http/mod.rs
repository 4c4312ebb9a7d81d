//! What every route stands on: bodies, credentials and errors.

pub mod audience;
pub mod auth;
pub mod body;
pub mod budget;
pub mod extract;
pub mod json;
pub mod large;
pub mod oauth;
pub mod peer;
pub mod problem;
