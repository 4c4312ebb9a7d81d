//! When each token, source, tool and model was last heard of. It also bounds how many history tells apart.

use hashbrown::HashMap;
use sqlx::AnyPool;
use weir_engine::record::Kind;
use weir_engine::{Record, Text, Time};

use crate::store::Writer;
use crate::{Control, Result};

/// Callers can make up tool names, so past this many of a kind, new ones are filed together.
const MAX_NAMES: usize = 2000;
/// What those are filed under.
pub const OTHER: &str = "(other)";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heard {
    Tool,
    Model,
    Source,
    /// By its id.
    Token,
}

impl Heard {
    const ALL: [Self; 4] = [Self::Tool, Self::Model, Self::Source, Self::Token];

    fn as_str(self) -> &'static str {
        ["tool", "model", "source", "token"][self as usize]
    }
}

/// For each kind, every known name and the time that is still to be saved for it.
#[derive(Default)]
pub struct Names([HashMap<Text, Option<Time>>; 4]);

impl Names {
    pub async fn load(pool: &AnyPool) -> Result<Self> {
        let rows: Vec<(String, String)> = sqlx::query_as("SELECT kind, name FROM heard").fetch_all(pool).await?;
        Ok(Self(Heard::ALL.map(|kind| {
            rows.iter().filter(|(other, _)| other == kind.as_str()).map(|(_, name)| (name.into(), None)).collect()
        })))
    }

    /// Notes the record's names, and replaces any that there is no room for.
    pub fn admit(&mut self, record: &mut Record) {
        let at = record.charge.time;
        // Only a call that went through earns its tool a place.
        let is_known = self.0[Heard::Tool as usize].contains_key(&record.charge.tool);
        if is_known || record.is_charged() || self.0[Heard::Tool as usize].len() < MAX_NAMES / 2 {
            self.hear(Heard::Tool, &mut record.charge.tool, at);
        } else if !record.charge.tool.is_empty() {
            record.charge.tool = Text::const_new(OTHER);
        }
        if let Kind::Event { model, source, .. } = &mut record.kind {
            self.hear(Heard::Model, model, at);
            self.hear(Heard::Source, source, at);
        }
    }

    pub fn hear(&mut self, kind: Heard, name: &mut Text, at: Time) {
        let names = &mut self.0[kind as usize];
        if let Some(heard) = names.get_mut(name.as_str()) {
            *heard = Some(at).max(*heard);
        } else if name.is_empty() {
        } else if names.len() < MAX_NAMES {
            names.insert(name.clone(), Some(at));
        } else {
            *name = Text::const_new(OTHER);
        }
    }

    pub async fn save(&self, writer: &mut Writer) -> Result<()> {
        let of_kind =
            |kind: Heard| self.0[kind as usize].iter().filter_map(move |(name, at)| Some((kind, name, (*at)?)));
        let mut rows: Vec<_> = Heard::ALL.into_iter().flat_map(of_kind).collect();
        // One order on every node, so that two cannot deadlock.
        rows.sort_by_key(|(kind, name, _)| (kind.as_str(), *name));
        let tail = "ON CONFLICT (kind, name) DO UPDATE SET at = excluded.at WHERE heard.at < excluded.at";
        let insert = writer.insert("INSERT INTO heard (kind, name, at)", tail, &rows, |row, (kind, name, at)| {
            row.value(kind.as_str()).value(name.as_str()).value(at.0);
        });
        insert.await.map(drop)
    }
}

impl Control {
    /// Each name of a kind and when it was last heard, as of the last fold, in order of name.
    pub(crate) async fn heard(&self, kind: Heard) -> Result<Vec<(String, Time)>> {
        let query = sqlx::query_as("SELECT name, at FROM heard WHERE kind = $1 ORDER BY name").bind(kind.as_str());
        let rows: Vec<(String, i64)> = query.fetch_all(self.store.read()).await?;
        Ok(rows.into_iter().map(|(name, at)| (name, Time(at))).collect())
    }
}
