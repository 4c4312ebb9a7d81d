//! The pages. Each reads from [`weir_control::Control`] as the viewer, and lays the answer out with [`crate::ui`].

mod alerts;
mod audit;
mod blocks;
mod clients;
mod entrance;
mod lifts;
mod live;
mod organiser;
mod refusals;
mod requests;
mod search;
mod settings;
mod spend;
mod tiers;
mod usage;

use axum::Router;

use crate::Site;

type Routes = Router<Site>;

/// What nearly every page uses.
mod prelude {
    pub(super) use axum::extract::Path;
    pub(super) use axum::routing::get;
    pub(super) use leptos::prelude::{ClassAttribute, CustomAttribute, ElementChild, GlobalAttributes, view};
    pub(super) use serde_json::json;
    pub(super) use weir_control::Need;
    pub(super) use weir_engine::{Time, Usd};

    pub(super) use super::Routes;
    pub(super) use crate::frame::*;
    pub(super) use crate::ui::*;
}

pub fn routes() -> Routes {
    let sections = [
        alerts::routes(),
        audit::routes(),
        blocks::routes(),
        clients::routes(),
        entrance::routes(),
        lifts::routes(),
        live::routes(),
        organiser::routes(),
        refusals::routes(),
        requests::routes(),
        search::routes(),
        settings::routes(),
        spend::routes(),
        tiers::routes(),
        usage::routes(),
    ];
    sections.into_iter().fold(Routes::new(), Routes::merge)
}
