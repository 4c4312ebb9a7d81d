//! Tests of the whole service, through its real port, on real databases. One binary, to link once.

#[macro_use]
mod support;

mod client;
mod doors;
mod feed;
mod fleet;
mod office;
mod operating;
mod service;
mod uplift;
