//! What the targets in `bin/` assert alike.

use std::fmt::{Debug, Display};
use std::str::FromStr;

use serde::Serialize;
use serde::de::DeserializeOwned;
use weir_engine::values::from_json;

/// Reads `text`. A value must come back the same from how it prints, and from its JSON.
pub fn round_trip<T>(text: &str) -> Option<T>
where
    T: FromStr + Display + Serialize + DeserializeOwned + PartialEq + Debug,
{
    let value: T = text.parse().ok()?;
    assert_eq!(value.to_string().parse().ok().as_ref(), Some(&value));
    assert_eq!(through_json(&value), value);
    Some(value)
}

pub fn through_json<T: Serialize + DeserializeOwned>(value: &T) -> T {
    from_json(&serde_json::to_vec(value).unwrap()).unwrap()
}
