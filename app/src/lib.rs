//! Weir's dashboard.
//!
//! Pages are rendered on the server, from what [`weir_control::Control`] answers. A few general islands make
//! that markup live in the browser, so a new page adds no WASM. Every form posts JSON to a `/v1` route.

#[cfg(feature = "hydrate")]
mod browser;
#[cfg(feature = "ssr")]
mod frame;
pub mod islands;
#[cfg(feature = "ssr")]
mod pages;
#[cfg(feature = "ssr")]
mod ui;

#[cfg(feature = "ssr")]
pub use frame::{Pace, Site, routes};

/// A request with this header gets only the parts of a page that change.
pub const PARTS_HEADER: &str = "x-weir-parts";

#[cfg(feature = "hydrate")]
#[wasm_bindgen::prelude::wasm_bindgen]
pub fn hydrate() {
    leptos::mount::hydrate_islands();
}
