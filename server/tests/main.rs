//! Tests of the whole service, through its real port, on real databases. One binary, to link once.

#[macro_use]
mod support;

mod access;
mod alerts;
mod bounds;
mod cli;
mod client;
mod faults;
mod feed;
mod fleet;
mod gateway;
mod interfaces;
#[cfg(feature = "dashboard")]
mod lists;
mod manual;
mod metering;
mod policy;
mod reports;
mod structure;
mod terms;
mod upgrades;
mod uplift;
