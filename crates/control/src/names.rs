//! What people call the things that Weir knows by id.

use url::form_urlencoded::byte_serialize;
use weir_engine::policy::Key;
use weir_engine::values::{KeyId, check_id};
use weir_engine::{Invalid, Policy};

/// `Acme (acme)`, or the id alone. A long name is cut short.
pub fn client(policy: &Policy, id: &str) -> String {
    match policy.client(id) {
        Some(client) if !client.name.is_empty() && *client.name != *id => format!("{:.80} ({id})", client.name),
        _ => id.into(),
    }
}

/// A client's name alone. Empty if it has none, or is not a client.
pub(crate) fn client_name(policy: &Policy, id: &str) -> String {
    policy.client(id).map(|client| client.name.to_string()).unwrap_or_default()
}

/// `the user “ann” of Acme (acme)`, or the client alone if `user` is empty.
pub fn user(policy: &Policy, client_id: &str, user: &str) -> String {
    match user {
        "" => client(policy, client_id),
        _ => format!("the user “{user:.80}” of {}", client(policy, client_id)),
    }
}

/// `“production” (wk_1a2b3…)`, or as much of that as the key has, or else its id.
pub fn key(policy: &Policy, id: KeyId) -> String {
    match find_key(policy, id) {
        Some(key) if !key.name.is_empty() && !key.prefix.is_empty() => format!("“{}” ({}…)", key.name, key.prefix),
        Some(key) if !key.name.is_empty() => format!("“{}”", key.name),
        Some(key) if !key.prefix.is_empty() => key_label(policy, id),
        _ => id.to_string(),
    }
}

/// For a table's cell: the key's name, or else its first characters. Empty if it has neither.
pub fn key_label(policy: &Policy, id: KeyId) -> String {
    match find_key(policy, id) {
        Some(key) if !key.name.is_empty() => key.name.clone(),
        Some(key) if !key.prefix.is_empty() => format!("{}…", key.prefix),
        _ => String::new(),
    }
}

/// The key, and whose it is.
pub fn key_with_owner(policy: &Policy, id: KeyId) -> String {
    match policy.key_owner(id) {
        Some(owner) => format!("{} of {}", key(policy, id), client(policy, owner)),
        None => id.to_string(),
    }
}

/// The path of one item in a list, whatever its id holds.
pub fn path_of(list: &str, id: &str) -> String {
    format!("{list}/{}", byte_serialize(id.as_bytes()).collect::<String>().replace('+', "%20"))
}

/// The `name` that an operator gives a token, an event or a link, without the spaces around it.
pub(crate) fn checked_name(typed: &str) -> Result<String, Invalid> {
    let name = typed.trim();
    check_id("name", name)?;
    if name.is_empty() {
        return Err(Invalid::new("name", "must not be blank"));
    }
    Ok(name.into())
}

/// Whether an id is that of a client that was erased and has not started afresh, and so must not be shown or stored.
pub(crate) fn is_erased(policy: &Policy, id: &str) -> bool {
    policy.client(id).is_none() && policy.erased_at(id).is_some()
}

fn find_key(policy: &Policy, id: KeyId) -> Option<&Key> {
    policy.client(policy.key_owner(id)?)?.key(id)
}
