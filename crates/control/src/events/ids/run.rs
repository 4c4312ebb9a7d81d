//! A sealed run of ids: pages in the store, and a filter that spares all but one lookup in 65,000 from reading them.

use hashbrown::HashSet;
use sqlx::AnyConnection;
use weir_engine::Time;
use xorf::{BinaryFuse16, Descriptor, Filter};

use super::{Digest, Taken};
use crate::store::Writer;
use crate::{Error, Result};

/// This many first bits of a digest choose its page. Part of the storage format.
const PAGE_BITS: u32 = 11;
/// About a millisecond of asking filters, after which checks get their turn.
const PROBES_PER_TURN: usize = 100_000;

pub struct Run {
    pub number: i64,
    pub last_seq: i64,
    pub newest: Time,
    filter: BinaryFuse16,
}

impl Run {
    pub async fn write(writer: &mut Writer, number: i64, last_seq: i64, taken: Vec<Taken>) -> Result<()> {
        let newest = taken.iter().map(|it| it.at).max().unwrap_or_default();
        let built = tokio::task::spawn_blocking(move || build(number, taken)).await;
        let (filter, pages) = built.map_err(|cause| Error::Internal(cause.to_string()))??;
        let insert = sqlx::query("INSERT INTO id_runs (run, last_seq, newest, filter) VALUES ($1, $2, $3, $4)");
        insert.bind(number).bind(last_seq).bind(newest.0).bind(filter).execute(&mut **writer).await?;
        let insert = writer.insert("INSERT INTO id_pages (page, body)", "", &pages, |row, (page, body)| {
            row.value(*page).value(&body[..]);
        });
        insert.await.map(drop)
    }

    pub async fn read_next(connection: &mut AnyConnection, after: i64) -> Result<Option<Self>> {
        let sql = "SELECT run, last_seq, newest, filter FROM id_runs WHERE run > $1 ORDER BY run LIMIT 1";
        let row: Option<(i64, i64, i64, Vec<u8>)> = sqlx::query_as(sql).bind(after).fetch_optional(connection).await?;
        let Some((number, last_seq, newest, filter)) = row else { return Ok(None) };
        Ok(Some(Self { number, last_seq, newest: Time(newest), filter: decode_filter(&filter)? }))
    }

    /// Says whether there was a run with nothing after `before`.
    pub async fn delete_one(writer: &mut Writer, before: Time) -> Result<bool> {
        let sql = "DELETE FROM id_runs WHERE run = (SELECT MIN(run) FROM id_runs WHERE newest <= $1) RETURNING run";
        let number: Option<i64> = sqlx::query_scalar(sql).bind(before.0).fetch_optional(&mut **writer).await?;
        let Some(number) = number else { return Ok(false) };
        let delete = sqlx::query("DELETE FROM id_pages WHERE page >= $1 AND page <= $2");
        delete.bind(page_of(number, 0)).bind(page_of(number, u64::MAX)).execute(&mut **writer).await?;
        Ok(true)
    }
}

/// What `runs` hold of these ids, oldest first.
pub async fn find(writer: &mut Writer, runs: &[Run], digests: &[Digest]) -> Result<Vec<Taken>> {
    let (mut pages, mut wanted) = (Vec::new(), HashSet::new());
    for runs in runs.chunks(PROBES_PER_TURN.div_ceil(digests.len().max(1))) {
        // Run by run, so that one filter at a time is in the processor's cache.
        for run in runs {
            for digest in digests.iter().filter(|digest| run.filter.contains(&key_of(digest))) {
                pages.push(page_of(run.number, key_of(digest)));
                wanted.insert(digest);
            }
        }
        if runs.len() * digests.len() >= PROBES_PER_TURN {
            tokio::task::yield_now().await;
        }
    }
    pages.sort_unstable();
    pages.dedup();
    let mut found = Vec::new();
    let keep = |(body,): (Vec<u8>,)| found.extend(Taken::decode(&body).filter(|it| wanted.contains(&it.digest)));
    writer.select_among("SELECT body FROM id_pages WHERE page", &pages, keep).await?;
    found.sort_by_key(|it| it.at);
    Ok(found)
}

type Pages = Vec<(i64, Vec<u8>)>;

fn build(number: i64, mut taken: Vec<Taken>) -> Result<(Vec<u8>, Pages)> {
    taken.sort_unstable_by_key(|it| key_of(&it.digest));
    let mut keys: Vec<u64> = taken.iter().map(|it| key_of(&it.digest)).collect();
    keys.dedup();
    let filter = BinaryFuse16::try_from(&keys).map_err(|cause| Error::Internal(cause.into()))?;
    let page = |taken: &Taken| page_of(number, key_of(&taken.digest));
    let pages = taken.chunk_by(|a, b| page(a) == page(b)).map(|same| (page(&same[0]), Taken::encode(same)));
    let filter = postcard::to_allocvec(&(filter.descriptor, filter.fingerprints)).expect("a filter always encodes");
    Ok((filter, pages.collect()))
}

fn decode_filter(bytes: &[u8]) -> Result<BinaryFuse16> {
    let (descriptor, fingerprints): (Descriptor, Box<[u16]>) =
        postcard::from_bytes(bytes).map_err(|cause| Error::damaged("a filter of event ids", cause))?;
    Ok(BinaryFuse16 { descriptor, fingerprints })
}

fn key_of(digest: &Digest) -> u64 {
    (u128::from_be_bytes(*digest) >> 64) as u64
}

fn page_of(run: i64, key: u64) -> i64 {
    run << PAGE_BITS | (key >> (u64::BITS - PAGE_BITS)) as i64
}
