//! The values under the pointer: a chart's bar, or a time in the viewer's zone.

use leptos::prelude::*;

#[derive(Clone, Default, PartialEq)]
pub struct Tip {
    pub title: String,
    /// Names and values.
    pub lines: Vec<(String, String)>,
    /// The left, top, width and height, in pixels of the window, of what it describes.
    pub around: [f64; 4],
    /// Whether to shade that area.
    pub shades: bool,
}

#[island]
pub fn Tooltip() -> impl IntoView {
    let tip = RwSignal::new(None::<Tip>);
    #[cfg(feature = "hydrate")]
    Effect::new(move || crate::browser::pointing::start(tip));

    // Built only in the browser, where styles are set through the DOM, which the security policy allows.
    let shown = |Tip { title, lines, around, shades }| {
        let [left, top, width, height] = around.map(|pixels| format!("{}px", pixels as i32));
        let lines = lines.into_iter().map(|(name, value)| view! { <p><span>{name}</span><b>{value}</b></p> });
        view! {
            <div class="anchor" class:shades=shades style=("--left", left) style:top=top style:width=width style:height=height>
                <div class="tip"><strong>{title}</strong>{lines.collect_view()}</div>
            </div>
        }
    };
    view! { <div class="tips" aria-live="polite">{move || tip.get().map(shown)}</div> }
}
