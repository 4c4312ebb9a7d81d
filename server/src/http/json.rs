//! JSON in bounded memory. Parsed, a body can take a hundred times its size, so it is counted first.

use std::marker::PhantomData;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use weir_control::{Error, Result};
use weir_engine::Invalid;
use weir_engine::values::from_json;

/// A body may hold one value for every 16 bytes of its route's limit, and one object or list for every 256.
const BYTES_PER_VALUE: usize = 16;
const BYTES_PER_OBJECT: usize = 256;

/// Parses a body whose route takes up to `max_bytes`.
pub fn parse(bytes: &[u8], max_bytes: usize) -> Result<Value> {
    check_count(bytes, max_bytes)?;
    Ok(from_json(bytes)?)
}

/// Refuses a body with more values than its route takes.
pub fn check_count(bytes: &[u8], max_bytes: usize) -> Result<()> {
    let values = max_bytes / BYTES_PER_VALUE;
    let objects = max_bytes / BYTES_PER_OBJECT;
    let mut room = Room { values, objects, is_exceeded: false };
    // Any other fault is reported by the parse that follows, which stops at the same place.
    let _ = (&mut room).deserialize(&mut serde_json::Deserializer::from_slice(bytes));
    if room.is_exceeded {
        let why =
            format!("is past this route's limit of {objects} objects and lists, or {values} values; send it in parts");
        return Err(Error::TooLarge(Invalid::new("body", why)));
    }
    Ok(())
}

/// About the most memory that JSON or JSON Lines takes once parsed. It is a scan, as a parse would slow every batch.
pub fn parsed_bytes(json: &[u8]) -> usize {
    let mut total = json.len();
    let mut is_in_text = false;
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_in_text = !is_in_text,
            b'\n' => is_in_text = false,
            b'\\' => {
                bytes.next();
            }
            // Text may be a caller's own query, whose brackets must not use up its backend's share.
            _ if is_in_text => {}
            // A map's first node, a list's first slots, and a name or a value with room to grow.
            b'{' => total += 512,
            b'[' => total += 128,
            b':' | b',' => total += 64,
            _ => {}
        }
    }
    total
}

/// What a body may still hold.
struct Room {
    values: usize,
    objects: usize,
    is_exceeded: bool,
}

impl<'de> DeserializeSeed<'de> for &mut Room {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        spend(&mut self.values, &mut self.is_exceeded)?;
        from.deserialize_any(self)
    }
}

fn spend<E: serde::de::Error>(left: &mut usize, is_exceeded: &mut bool) -> Result<(), E> {
    *is_exceeded = *left == 0;
    *left = left.checked_sub(1).ok_or_else(|| E::custom("too large"))?;
    Ok(())
}

macro_rules! pass_over {
    ($($visit:ident $kind:ty),*) => {
        $(fn $visit<E>(self, _: $kind) -> Result<(), E> { Ok(()) })*
    };
}

impl<'de> Visitor<'de> for &mut Room {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("JSON")
    }

    pass_over!(visit_bool bool, visit_i64 i64, visit_u64 u64, visit_f64 f64, visit_str &str);

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        // A list takes room for several values at once, so it counts as an object too.
        spend(&mut self.objects, &mut self.is_exceeded)?;
        while list.next_element_seed(&mut *self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        spend(&mut self.objects, &mut self.is_exceeded)?;
        while object.next_entry_seed(PhantomData::<IgnoredAny>, &mut *self)?.is_some() {}
        Ok(())
    }
}

/// Reads a list no further than one item past `max`, which is enough for the operation to refuse it.
pub fn list<'de, T: Deserialize<'de>>(bytes: &'de [u8], max: usize) -> serde_json::Result<Vec<T>> {
    let mut items = Vec::new();
    let mut json = serde_json::Deserializer::from_slice(bytes);
    match json.deserialize_seq(UpTo { items: &mut items, max }).and_then(|()| json.end()) {
        Err(cause) if items.len() <= max => Err(cause),
        _ => Ok(items),
    }
}

struct UpTo<'a, T> {
    items: &'a mut Vec<T>,
    max: usize,
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for UpTo<'_, T> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while self.items.len() <= self.max
            && let Some(item) = list.next_element()?
        {
            self.items.push(item);
        }
        Ok(())
    }
}
