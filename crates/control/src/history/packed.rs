//! Rows of history in a form that is quick to read: SQL takes twenty times as long to sum them by client.
//!
//! These bytes are stored, but only as a copy: a new form needs only a migration that deletes the old.

use hashbrown::HashMap;
use weir_engine::Usd;
use weir_engine::values::KeyId;

use super::{Figures, Line};
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub client: &'a str,
    pub key: Option<KeyId>,
    pub tool: &'a str,
    pub model: &'a str,
    pub figures: Figures,
}

/// Each pair of tool and model, every row's client end to end, and the rows.
type Body<'a> = (Vec<(&'a str, &'a str)>, &'a str, &'a [u8]);
/// The length of its client, its pair's index, its key, and its figures.
type Numbers = (usize, usize, u64, [u64; 4]);

pub fn pack(lines: &[Line]) -> Vec<u8> {
    let (mut pairs, mut indexes, mut clients, mut rows) = (Vec::new(), HashMap::new(), String::new(), Vec::new());
    for Line { client, key, tool, model, figures, .. } in lines {
        let pair = *indexes.entry((tool, model)).or_insert_with(|| {
            pairs.push((tool.as_str(), model.as_str()));
            pairs.len() - 1
        });
        clients.push_str(client);
        let figures = [figures.calls, figures.refused, figures.tokens, figures.usd.0];
        let numbers: Numbers = (client.len(), pair, key.map_or(0, |key| key.0), figures);
        postcard::to_io(&numbers, &mut rows).expect("numbers always encode");
    }
    postcard::to_allocvec::<Body>(&(pairs, &clients, &rows)).expect("rows always encode")
}

pub fn visit<'a>(body: &'a [u8], visit: &mut impl FnMut(Row<'a>)) -> Result<()> {
    let mut read = || {
        let (pairs, mut clients, mut rows): Body = postcard::from_bytes(body).ok()?;
        while !rows.is_empty() {
            let (numbers, client);
            (numbers, rows) = postcard::take_from_bytes::<Numbers>(rows).ok()?;
            let (length, pair, key, [calls, refused, tokens, usd]) = numbers;
            (client, clients) = clients.split_at_checked(length)?;
            let ((tool, model), figures) = (*pairs.get(pair)?, Figures { calls, refused, tokens, usd: Usd(usd) });
            visit(Row { client, key: (key != 0).then_some(KeyId(key)), tool, model, figures });
        }
        Some(())
    };
    read().ok_or_else(|| Error::damaged("a packed day", "its rows are cut short"))
}
