//! Short names for the DOM calls that the rest use.

use js_sys::Reflect;
use leptos::prelude::{document, window};
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;
use web_sys::{Element, Event, HtmlElement, RequestInit, Response};

pub fn root() -> Element {
    document().document_element().expect("a page has a root")
}

pub fn one(within: &Element, selector: &str) -> Option<Element> {
    within.query_selector(selector).ok()?
}

pub fn all(within: &Element, selector: &str) -> Vec<Element> {
    let Ok(found) = within.query_selector_all(selector) else { return Vec::new() };
    (0..found.length()).filter_map(|index| found.item(index)).map(JsCast::unchecked_into).collect()
}

pub fn above(element: &Element, selector: &str) -> Option<Element> {
    element.closest(selector).ok()?
}

/// The nearest element at or above an event's target that matches.
pub fn target(event: &Event, selector: &str) -> Option<Element> {
    above(event.target()?.dyn_ref()?, selector)
}

pub fn is(element: &Element, selector: &str) -> bool {
    element.matches(selector).unwrap_or(false)
}

pub fn set(element: &Element, name: &str, value: &str) {
    let _ = element.set_attribute(name, value);
}

pub fn flag(element: &Element, name: &str, on: bool) {
    let _ = element.toggle_attribute_with_force(name, on);
}

pub fn number(element: &Element, name: &str) -> Option<f64> {
    element.get_attribute(name)?.parse().ok()
}

/// What an input, select or text area holds.
pub fn value(control: &Element) -> String {
    Reflect::get(control, &"value".into()).ok().and_then(|value| value.as_string()).unwrap_or_default()
}

pub fn set_value(control: &Element, value: &str) {
    let _ = Reflect::set(control, &"value".into(), &value.into());
}

pub fn focus(element: &Element) {
    let _ = element.unchecked_ref::<HtmlElement>().focus();
}

pub fn go(address: &str) {
    let _ = window().location().assign(address);
}

pub fn encode(text: &str) -> String {
    js_sys::encode_uri_component(text).into()
}

/// The status and body of the answer, or `None` if none came. Addresses are relative to the page's `<base>`.
pub async fn fetch(method: &str, address: &str, body: Option<&str>) -> Option<(u16, String)> {
    const PATIENCE_MS: u32 = 30_000;
    let (request, headers) = (RequestInit::new(), web_sys::Headers::new().ok()?);
    headers.set(crate::PARTS_HEADER, "1").ok()?;
    if let Some(body) = body {
        headers.set("content-type", "application/json").ok()?;
        request.set_body(&JsValue::from(body));
    }
    request.set_method(method);
    request.set_headers(&headers);
    request.set_signal(Some(&web_sys::AbortSignal::timeout_with_u32(PATIENCE_MS)));
    let answer = JsFuture::from(window().fetch_with_str_and_init(address, &request)).await.ok()?;
    let answer: Response = answer.unchecked_into();
    Some((answer.status(), JsFuture::from(answer.text().ok()?).await.ok()?.as_string()?))
}
