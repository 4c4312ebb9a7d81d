//! The stated limits on what may be sent and stored.

mod counts;
mod floods;
mod input;
mod slow_bodies;
