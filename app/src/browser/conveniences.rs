//! Copy buttons, keyboard shortcuts and the theme.

use std::cell::RefCell;
use std::time::Duration;

use leptos::ev;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement, KeyboardEvent};

use super::dom;

pub fn start() {
    window_event_listener(ev::click, |event| {
        dom::target(&event, "[data-copy]").and_then(copy);
        // A link to #main would leave the page, since it is read against the <base>.
        dom::target(&event, "[data-skip]").and_then(|_| dom::one(&dom::root(), "main")).iter().for_each(dom::focus);
    });
    let last_key = RefCell::new(String::new());
    window_event_listener(ev::keydown, move |event| {
        if is_shortcut(&event) {
            let key = event.key();
            press(&event, &[format!("{} {key}", last_key.replace(key.clone())), key]);
        }
    });
}

fn copy(button: Element) -> Option<()> {
    let source = dom::one(&button.parent_element()?, "[data-copied]")?;
    // Over plain HTTP a page has no clipboard, so the text is selected for the viewer to copy.
    if !window().is_secure_context() {
        return window().get_selection().ok()??.select_all_children(&source).ok();
    }
    let written = window().navigator().clipboard().write_text(&source.text_content()?);
    leptos::task::spawn_local(async move {
        if wasm_bindgen_futures::JsFuture::from(written).await.is_ok() {
            dom::flag(&button, "data-own", true);
            button.set_text_content(Some("Copied"));
            let restore = move || {
                dom::flag(&button, "data-own", false);
                button.set_text_content(Some("Copy"));
            };
            set_timeout(restore, Duration::from_secs(2));
        }
    });
    Some(())
}

fn is_shortcut(event: &KeyboardEvent) -> bool {
    // Autofill sends key events that have no key.
    event.is_instance_of::<KeyboardEvent>()
        && !(event.ctrl_key() || event.meta_key() || event.alt_key())
        && dom::target(event, "input, textarea, select, dialog").is_none()
}

fn press(event: &KeyboardEvent, sequences: &[String]) {
    let bound = dom::all(&dom::root(), "[data-keys]");
    let bound_to = |keys: &String| bound.iter().find(|it| it.get_attribute("data-keys").as_ref() == Some(keys));
    if let Some(element) = sequences.iter().find_map(bound_to) {
        event.prevent_default();
        if dom::is(element, "input") { dom::focus(element) } else { element.unchecked_ref::<HtmlElement>().click() }
    }
}

pub fn switch_theme() {
    let root = dom::root();
    let theme = if root.get_attribute("data-theme").as_deref() == Some("dark") { "light" } else { "dark" };
    dom::set(&root, "data-theme", theme);
    if let Ok(Some(storage)) = window().local_storage() {
        let _ = storage.set_item("weir-theme", theme);
    }
}
