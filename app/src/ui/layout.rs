//! The blocks of a page.

use leptos::prelude::*;

use super::{Href, Html, Tone, html};

/// A titled panel. Its title tells it from its neighbours when the page updates, so keep that steady.
#[component]
pub fn Card(
    #[prop(into)] title: String,
    #[prop(optional, into)] note: String,
    /// Buttons or a switch, at the right of the title.
    #[prop(optional)]
    tools: Html,
    children: Html,
) -> Html {
    let title = title.as_str();
    html(view! {
        <section class="card" aria-label=title data-key=title>
            <header>
                <div><h2>{title}</h2>{(!note.is_empty()).then(|| view! { <p>{note}</p> })}</div>
                {(!tools.is_empty()).then(|| view! { <div class="tools">{tools}</div> })}
            </header>
            {children}
        </section>
    })
}

/// One headline figure. Put several in a `<div class="stats">`.
#[component]
pub fn Stat(
    #[prop(into)] label: String,
    value: Html,
    #[prop(optional)] tone: Tone,
    #[prop(optional)] children: Html,
) -> Html {
    let label = label.as_str();
    html(view! {
        <div class=format!("stat {}", tone.class()) role="group" aria-label=label>
            <span>{label}</span>
            <strong>{value}</strong>
            <div>{children}</div>
        </div>
    })
}

#[component]
pub fn Notice(#[prop(optional)] tone: Tone, #[prop(optional)] tools: Html, children: Html) -> Html {
    html(view! {
        <div class=format!("notice {}", tone.class()) data-key="notice">
            <div>{children}</div>
            {(!tools.is_empty()).then(|| view! { <div class="tools">{tools}</div> })}
        </div>
    })
}

/// What stands where a list would. Say whether there is nothing yet, or nothing that matches.
#[component]
pub fn Empty(#[prop(into)] title: String, #[prop(optional)] children: Html) -> Html {
    html(view! { <div class="empty" data-key="empty"><strong>{title}</strong>{children}</div> })
}

/// Names and their values.
pub fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, Html)>) -> Html {
    let given = facts.into_iter().filter(|(_, value)| !value.is_empty());
    let rows: Html = given.map(|(name, value)| view! { <dt>{name}</dt><dd>{value}</dd> }).collect();
    html(view! { <dl class="facts">{rows}</dl> })
}

/// Links to the alternatives of a view: each is a label, an address, and whether it is the one shown.
pub fn switch<'a>(label: &str, choices: impl IntoIterator<Item = (&'a str, Href, bool)>) -> Html {
    let choice = |(text, href, is_shown): (&str, Href, bool)| {
        html(view! { <a href=href aria-current=is_shown.then_some("true")>{text}</a> })
    };
    html(
        view! { <div class="switch" role="group" aria-label=label>{choices.into_iter().map(choice).collect::<Html>()}</div> },
    )
}

/// A [`switch`] over the values and labels of one query parameter. The first is the default.
pub fn switch_on(here: &Href, name: &str, label: &str, choices: &[(&str, &str)]) -> Html {
    let shown = choices.iter().position(|(value, _)| *value == here.get(name)).unwrap_or(0);
    let href = |index, value| here.without(&["offset"]).with(name, if index == 0 { "" } else { value });
    switch(label, choices.iter().enumerate().map(|(index, (value, text))| (*text, href(index, value), index == shown)))
}

/// The pages of one section, as paths and labels.
pub fn tabs<'a>(here: &Href, pages: impl IntoIterator<Item = (&'a str, &'a str)>) -> Html {
    let tab = |(path, label): (&str, &str)| {
        html(view! { <a href=Href::new(path) aria-current=(path == here.path()).then_some("page")>{label}</a> })
    };
    html(
        view! { <nav class="tabs" aria-label="Pages of this section">{pages.into_iter().map(tab).collect::<Html>()}</nav> },
    )
}
