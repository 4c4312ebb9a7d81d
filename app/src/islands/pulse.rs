//! Says whether the page is up to date, and pauses it.

use leptos::prelude::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Connection {
    Starting,
    Live,
    /// Nothing has been heard for this many seconds.
    Stale(u32),
}

#[island]
pub fn Pulse(pace_ms: u32) -> impl IntoView {
    let connection = RwSignal::new(Connection::Starting);
    let paused = RwSignal::new(false);
    #[cfg(feature = "hydrate")]
    Effect::new(move || crate::browser::live::follow(pace_ms, connection, paused));
    #[cfg(not(feature = "hydrate"))]
    let _ = pace_ms;

    let state = move || match connection.get() {
        _ if paused.get() => ("paused", "Paused".to_owned()),
        Connection::Starting => ("starting", "Connecting".to_owned()),
        Connection::Live => ("live", "Live".to_owned()),
        Connection::Stale(seconds @ ..120) => ("stale", format!("Stale for {seconds} s")),
        Connection::Stale(seconds) => ("stale", format!("Stale for {} min", seconds / 60)),
    };
    view! {
        <div class="pulse" data-state=move || state().0>
            <span>{move || state().1}</span>
            <button class="button small quiet" data-keys="p" on:click=move |_| paused.update(|is| *is = !*is)>
                {move || if paused.get() { "Resume" } else { "Pause" }}
            </button>
        </div>
    }
}
