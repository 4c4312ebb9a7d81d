//! Reading what happened: history, bills, refunds, rejections and the search.

mod billing;
mod corrected_bills;
mod history;
#[cfg(feature = "dashboard")]
mod pages;
mod refunds;
mod refusals;
mod rejections;
mod retention;
mod search;
mod sums;
