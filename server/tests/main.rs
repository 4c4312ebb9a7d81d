//! Tests of the whole service, through its real port, on real databases. One binary, to link once.

#[macro_use]
mod support;

mod cli;
mod client;
mod doors;
mod faults;
mod feed;
mod fleet;
mod office;
mod operating;
mod service;
mod uplift;
