//! The manual's examples, each read from its page. Those that need a fixture of their own are tested beside it.

mod commands;
mod excerpts;
mod requests;
