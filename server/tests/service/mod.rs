//! The main job: decide, record, change policy, and lose nothing.

mod admin;
mod checks;
mod events;
mod history;
mod restarts;
