//! Lists of addresses and networks, as people type and paste them.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::{IpSubnets, Ipv4Subnets, Ipv6Subnets};
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{Ip, Network};

/// The most networks in one lift or block.
pub const MAX_NETWORKS: usize = 1000;

const BULLETS: &str = "-–—*•·◦‣>+";
const SEPARATORS: &str = ",;|\"'`“”‘’，、\u{feff}\u{200b}";

/// Reads entries set apart by commas, spaces or lines. Bullets, quotes, ports, labels (`Hall: …`) and comments
/// (`# …`, `// …`, `(…)`) are dropped. A range, a netmask or `203.0.113.*` becomes the networks that cover it exactly.
pub fn parse_networks(text: &str) -> Result<Vec<Network>, String> {
    let mut networks = Vec::new();
    for line in text.split(['\n', '\r']) {
        for entry in entries(line) {
            add(&mut networks, read(&entry).map_err(|why| format!("“{}” {why}", quoted(&entry)))?)?;
        }
    }
    Ok(networks)
}

/// For a `networks` field: a list, or one text for [`parse_networks`].
pub fn listed_or_pasted<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Network>, D::Error> {
    Pasted::deserialize(from).map(|pasted| pasted.0)
}

#[derive(Clone, Debug, serde::Serialize)]
pub struct Pasted(pub Vec<Network>);

impl<'de> Deserialize<'de> for Pasted {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Pasted {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("addresses or networks, such as 203.0.113.0/24")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self, E> {
        match parse_networks(text).map_err(E::custom)? {
            // Read as no networks, it would widen a block to everyone whom its other fields name.
            none if none.is_empty() => Err(E::custom("must be an address or a network, such as 203.0.113.0/24")),
            networks => Ok(Self(networks)),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(Self(more)) = items.next_element()? {
            add(&mut self.0, more).map_err(A::Error::custom)?;
        }
        Ok(self)
    }
}

fn add(networks: &mut Vec<Network>, more: Vec<Network>) -> Result<(), String> {
    networks.extend(more);
    if networks.len() > MAX_NETWORKS { Err(format!("must list at most {MAX_NETWORKS} networks")) } else { Ok(()) }
}

fn entries(line: &str) -> Vec<String> {
    let line = line.split('#').next().unwrap_or_default().replace(['–', '—'], "-");
    let line = line.trim_start_matches(|c: char| c.is_whitespace() || BULLETS.contains(c) || SEPARATORS.contains(c));
    // Whatever stands in parentheses is a comment.
    let mut parts = line.split('(');
    let first = parts.next();
    let outside = first.into_iter().chain(parts.map(|part| part.split_once(')').map_or(part, |(_, after)| after)));
    let words = outside.flat_map(|part| part.split(|c: char| c.is_whitespace() || SEPARATORS.contains(c)));
    let words = words.filter(|word| !matches!(*word, "" | "[" | "]" | "and" | "&"));
    let mut words: Vec<&str> = words.take_while(|word| !word.starts_with("//")).collect();

    let is_numbering = |word: &&str| word.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u16>().is_ok());
    let could_be_address = |word: &&str| word.matches(['.', ':']).count() > 1;
    let label = words.iter().take_while(|word| !could_be_address(word)).position(|word| word.ends_with(':'));
    words.drain(..label.map_or(usize::from(words.first().is_some_and(is_numbering)), |last| last + 1));

    let mut entries: Vec<String> = Vec::new();
    for word in words.into_iter().map(|word| if word == "to" { "-" } else { word.trim_end_matches('.') }) {
        match entries.last_mut() {
            Some(last) if last.ends_with(['/', '-']) || word.starts_with(['/', '-']) => last.push_str(word),
            Some(last) if mask_bits(word).is_some_and(|bits| bits >= 8) => *last = format!("{last}/{word}"),
            _ => entries.push(word.into()),
        }
    }
    entries
}

fn mask_bits(text: &str) -> Option<u8> {
    ipnet::ipv4_mask_to_prefix(text.parse().ok()?).ok()
}

fn read(entry: &str) -> Result<Vec<Network>, String> {
    if let Some(range) = entry.split_once('-').and_then(|(first, last)| range(first, last)) {
        return range;
    }
    let stars = entry.split('.').rev().take_while(|octet| matches!(*octet, "*" | "x")).count();
    let plain = match entry.split_once('/').and_then(|(address, mask)| Some((address, mask_bits(mask)?))) {
        Some((address, bits)) => format!("{address}/{bits}"),
        None if (1..4).contains(&stars) && entry.len() > 2 * stars => {
            format!("{}{}/{}", &entry[..entry.len() - 2 * stars], ".0".repeat(stars), 32 - 8 * stars)
        }
        None => entry.into(),
    };
    // The network's own error names it, and the entry is about to be named.
    let network =
        plain.parse().map_err(|why: String| why.find("has host bits").map_or(why.clone(), |at| why[at..].into()));
    Ok(vec![network?])
}

/// `203.0.113.10-203.0.113.20`, or `203.0.113.10-20`. `None` if it does not begin with an address.
fn range(first: &str, last: &str) -> Option<Result<Vec<Network>, String>> {
    let first: IpAddr = first.parse::<Ip>().ok()?.into();
    let last = match (first, last.parse::<u8>()) {
        (IpAddr::V4(first), Ok(octet)) => Ok(Ipv4Addr::from_bits(first.to_bits() & !255 | u32::from(octet)).into()),
        _ => last.parse::<Ip>().map(IpAddr::from),
    };
    let cover: IpSubnets = match (first, last) {
        (IpAddr::V4(first), Ok(IpAddr::V4(last))) if first <= last => Ipv4Subnets::new(first, last, 0).into(),
        (IpAddr::V6(first), Ok(IpAddr::V6(last))) if first <= last => Ipv6Subnets::new(first, last, 0).into(),
        _ => return Some(Err("must run from a lower address to a higher one; put a comment after #".into())),
    };
    // A range of IPv6 may run across the IPv4-mapped block. Those addresses are IPv4, so it leaves them out.
    let cover = cover.filter(|part| part.addr() == part.addr().to_canonical());
    Some(Ok(cover.map(|part| Ip::from(part.addr()).widen(part.prefix_len(), part.prefix_len())).collect()))
}

/// Enough of an entry to find it by, and never enough of a key that was pasted by mistake.
fn quoted(entry: &str) -> String {
    let is_like_address =
        entry.contains(['.', ':']) && entry.chars().all(|c| c.is_ascii_hexdigit() || ".:/-*[]".contains(c));
    match entry.char_indices().nth(if is_like_address { 80 } else { 12 }) {
        Some((end, _)) => format!("{}…", &entry[..end]),
        None => entry.into(),
    }
}
