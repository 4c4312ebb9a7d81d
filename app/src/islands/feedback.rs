//! What came of a form: a toast, with undo where there is one, or a secret that is shown once.

use leptos::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Toast {
    pub text: String,
    pub is_failure: bool,
    /// The request that takes the change back, such as `DELETE v1/blocks/block_1`.
    pub undo: Option<String>,
    pub undo_body: Option<String>,
}

#[derive(Clone, Default)]
pub struct Secret {
    pub title: String,
    pub text: String,
}

#[island]
pub fn Feedback() -> impl IntoView {
    let toast = RwSignal::new(None::<Toast>);
    let secret = RwSignal::new(Secret::default());
    #[cfg(feature = "hydrate")]
    Effect::new(move || crate::browser::start(toast, secret));

    let shown = move |Toast { text, is_failure, undo, undo_body }| {
        let undo = undo.map(|request| {
            view! {
                <form data-send=request data-body=undo_body data-done="Undone.">
                    <button class="button small">"Undo"</button>
                </form>
            }
        });
        view! {
            <div class="toast" class:bad=is_failure>
                <p>{text}</p>
                {undo}
                <button class="close" aria-label="Dismiss" on:click=move |_| toast.set(None)>"×"</button>
            </div>
        }
    };
    view! {
        <div class="toasts" role="status">{move || toast.get().map(shown)}</div>
        <dialog id="secret" aria-labelledby="secret-title" on:close=move |_| secret.set(Secret::default())>
            <header><h2 id="secret-title">{move || secret.get().title}</h2></header>
            <p class="muted">"Copy it now: it is not shown again."</p>
            <div class="snippet">
                <pre data-copied="">{move || secret.get().text}</pre>
                <button class="button small" type="button" data-copy="">"Copy"</button>
            </div>
            <form method="dialog" class="buttons"><button class="button primary">"Done"</button></form>
        </dialog>
    }
}
