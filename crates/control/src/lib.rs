//! Weir as a running service.
//!
//! [`Control`] has one method for each operation, which authorises, validates, writes and audits it.
//! Routes, pages and commands only translate to and from those methods.

pub mod actor;
pub mod alerts;
pub mod audit;
pub mod blocks;
mod checks;
pub mod clients;
pub mod clock;
pub mod config;
pub mod error;
pub mod events;
pub mod feed;
mod fleet;
pub mod history;
pub mod import;
mod journal;
pub mod keys;
pub mod lifts;
pub mod live;
pub mod operators;
pub mod page;
pub mod policy;
pub mod preview;
pub mod prices;
pub mod relocate;
pub mod reports;
pub mod search;
pub mod secrets;
mod service;
mod settings;
pub mod sources;
pub mod store;
pub mod tiers;
pub mod tokens;
mod upkeep;
pub mod uplift;

pub use actor::{Actor, Need, Role};
pub use checks::MAX_CHECKS;
pub use clock::Clock;
pub use config::Config;
pub use error::{Error, Result};
pub use policy::{Intent, Written};
pub use service::Control;
