//! Addresses within Weir. They are relative to the page's `<base>`, so they hold under any sub-path.

use std::fmt::{self, Display};

use leptos::prelude::IntoAttributeValue;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b':');

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Href {
    path: String,
    query: Vec<(String, String)>,
}

impl Href {
    /// `path` has no leading slash, and is taken as it is.
    pub fn new(path: &str) -> Self {
        Self { path: path.into(), query: Vec::new() }
    }

    pub fn of(uri: &axum::http::Uri) -> Self {
        let query = serde_urlencoded::from_str(uri.query().unwrap_or_default()).unwrap_or_default();
        Self { path: uri.path().trim_start_matches('/').into(), query }
    }

    pub fn client(id: &str) -> Self {
        Self::new("clients").join(id)
    }

    /// Adds one segment, which may hold any text.
    pub fn join(&self, segment: impl Display) -> Self {
        Self::new(&format!("{}/{}", self.path, utf8_percent_encode(&segment.to_string(), ESCAPED)))
    }

    /// Sets a query parameter; an empty value removes it.
    pub fn with(&self, name: &str, value: impl Display) -> Self {
        let mut href = self.without(&[name]);
        href.query.extend(Some((name.to_owned(), value.to_string())).filter(|(_, value)| !value.is_empty()));
        href
    }

    pub fn without(&self, names: &[&str]) -> Self {
        let query = self.query.iter().filter(|(name, _)| !names.contains(&name.as_str())).cloned().collect();
        Self { path: self.path.clone(), query }
    }

    /// A query parameter; empty when it is absent.
    pub fn get(&self, name: &str) -> &str {
        self.query.iter().find(|(given, _)| given == name).map_or("", |(_, value)| value)
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn query(&self) -> &[(String, String)] {
        &self.query
    }
}

impl Display for Href {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if self.path.is_empty() { "./" } else { &self.path })?;
        self.query.iter().enumerate().try_for_each(|(index, (name, value))| {
            let [name, value] = [name, value].map(|text| utf8_percent_encode(text, ESCAPED));
            write!(f, "{}{name}={value}", if index == 0 { '?' } else { '&' })
        })
    }
}

impl IntoAttributeValue for Href {
    type Output = String;

    fn into_attribute_value(self) -> String {
        self.to_string()
    }
}

impl From<Href> for String {
    fn from(href: Href) -> Self {
        href.to_string()
    }
}
