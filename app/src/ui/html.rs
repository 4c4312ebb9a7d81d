//! Markup that is already rendered.
//!
//! Components return this in place of a view's own nested type. That keeps each type small and builds quick,
//! and lets a view borrow.

use leptos::children::{ChildrenOptContainer, ToChildren};
use leptos::tachys::html::attribute::Attribute;
use leptos::tachys::html::attribute::any_attribute::AnyAttribute;
use leptos::tachys::hydration::Cursor;
use leptos::tachys::view::add_attr::AddAnyAttr;
use leptos::tachys::view::{Position, PositionState, Render, RenderHtml};

/// Only [`html`] makes one from text, so whatever is in it has been escaped.
#[derive(Clone, Default, PartialEq)]
pub struct Html(String);

pub fn html(view: impl RenderHtml) -> Html {
    // The marks that Leptos leaves for hydration, which this markup never needs.
    Html(view.to_html().replace("<!>", ""))
}

impl Html {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn into_string(self) -> String {
        self.0
    }
}

impl<V: RenderHtml> FromIterator<V> for Html {
    fn from_iter<I: IntoIterator<Item = V>>(views: I) -> Self {
        Self(views.into_iter().map(|view| html(view).0).collect())
    }
}

impl<F: FnOnce() -> V, V: RenderHtml> ToChildren<F> for Html {
    fn to_children(children: F) -> Self {
        html(children())
    }
}

impl<V: RenderHtml> ToChildren<ChildrenOptContainer<V>> for Html {
    fn to_children(ChildrenOptContainer(child): ChildrenOptContainer<V>) -> Self {
        html(child)
    }
}

impl Render for Html {
    type State = ();

    fn build(self) {}
    fn rebuild(self, (): &mut ()) {}
}

impl AddAnyAttr for Html {
    type Output<A: Attribute> = Self;

    fn add_any_attr<A: Attribute>(self, _: A) -> Self {
        self
    }
}

impl RenderHtml for Html {
    type AsyncOutput = Self;
    type Owned = Self;

    const MIN_LENGTH: usize = 0;

    fn to_html_with_buf(self, buffer: &mut String, position: &mut Position, _: bool, _: bool, _: Vec<AnyAttribute>) {
        buffer.push_str(&self.0);
        *position = Position::NextChild;
    }

    fn dry_resolve(&mut self) {}
    fn hydrate<const FROM_SERVER: bool>(self, _: &Cursor, _: &PositionState) {}

    async fn resolve(self) -> Self {
        self
    }

    fn into_owned(self) -> Self {
        self
    }
}
