//! Light or dark. Until it is used, the system's choice holds.

use leptos::prelude::*;

#[island]
pub fn ThemeSwitch() -> impl IntoView {
    let switch = |_| {
        #[cfg(feature = "hydrate")]
        crate::browser::conveniences::switch_theme();
    };
    view! {
        <button class="button quiet theme" aria-label="Switch between light and dark" data-keys="t" on:click=switch>
            <span></span>
        </button>
    }
}
