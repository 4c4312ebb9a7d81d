//! The spool's file: batches of checks, each marked with the journal row that it will be part of.
//!
//! It is only appended to or replaced whole, so another process can read it at any time.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{ErrorKind, Result, Write};
use std::path::PathBuf;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::store::create_private;

/// What follows the database's name in the file's.
pub const SUFFIX: &str = "-checks";

#[derive(Clone)]
pub struct Place {
    pub path: PathBuf,
    /// Seeds each checksum, so that a file which was written for another database reads as empty.
    pub key: i64,
}

pub struct SpoolFile {
    file: File,
    key: i64,
    pub bytes: usize,
}

impl Place {
    /// Puts a file that holds `rows` in the place of the last one.
    pub fn replace<'a>(&self, rows: impl Iterator<Item = (i64, &'a [u8])>) -> Result<SpoolFile> {
        let draft = self.path.with_added_extension("new");
        let mut new = SpoolFile { file: create_private(&draft)?, key: self.key, bytes: 0 };
        new.file.set_len(0)?;
        rows.filter(|(_, body)| !body.is_empty()).try_for_each(|(seq, body)| new.append(seq, body))?;
        std::fs::rename(draft, &self.path)?;
        Ok(new)
    }

    /// Each row's body, up to the first batch that was cut short.
    pub fn read(&self) -> Result<BTreeMap<i64, Vec<u8>>> {
        let bytes = if_there(std::fs::read(&self.path))?;
        let (mut rest, mut rows) = (&bytes[..], BTreeMap::<i64, Vec<u8>>::new());
        while let Some((seq, body)) = self.take_batch(&mut rest) {
            rows.entry(seq).or_default().extend_from_slice(body);
        }
        Ok(rows)
    }

    /// Makes what the file holds survive a power cut.
    pub fn sync(&self) -> Result<()> {
        if_there(File::open(&self.path).and_then(|file| file.sync_data()))?;
        self.path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
    }

    pub fn remove(&self) -> Result<()> {
        if_there(std::fs::remove_file(&self.path))
    }

    fn take_batch<'a>(&self, rest: &mut &'a [u8]) -> Option<(i64, &'a [u8])> {
        let mut number = || Some(u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?));
        let (seq, length, sum) = (number()? as i64, number()?, number()?);
        let body = rest.split_off(..usize::try_from(length).ok()?)?;
        (sum == checksum(self.key, seq, body)).then_some((seq, body))
    }
}

impl SpoolFile {
    /// After a failure, nothing more may be added: it would be hidden behind the part that was written.
    pub fn append(&mut self, seq: i64, body: &[u8]) -> Result<()> {
        let head = [seq as u64, body.len() as u64, checksum(self.key, seq, body)].map(u64::to_le_bytes);
        let batch = [head.as_flattened(), body].concat();
        self.bytes += batch.len();
        self.file.write_all(&batch)
    }
}

fn checksum(key: i64, seq: i64, body: &[u8]) -> u64 {
    xxh3_64_with_seed(body, (key ^ seq) as u64)
}

fn if_there<T: Default>(done: Result<T>) -> Result<T> {
    done.or_else(|cause| if cause.kind() == ErrorKind::NotFound { Ok(T::default()) } else { Err(cause) })
}
