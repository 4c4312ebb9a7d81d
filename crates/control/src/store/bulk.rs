//! Many rows in few statements.

use std::fmt::Write;

use sqlx::any::{AnyArguments, AnyRow};
use sqlx::{Any, Arguments, Encode, FromRow, Type};

use super::{Writer, built};
use crate::Result;

/// Only these numbers of rows are sent at once, so that few statements are ever prepared.
const BATCH_SIZES: [usize; 4] = [512, 64, 8, 1];

/// The values of rows on their way into a statement.
#[derive(Default)]
pub struct Rows(AnyArguments);

impl Rows {
    pub fn value<'q>(&mut self, value: impl Encode<'q, Any> + Type<Any>) -> &mut Self {
        self.0.add(value).expect("numbers, text and bytes always encode");
        self
    }
}

impl Writer {
    /// Runs `{head} VALUES (…), (…) {tail}` for all of `items`, and counts the rows written.
    pub async fn insert<T: Sync>(
        &mut self,
        head: &str,
        tail: &str,
        items: &[T],
        row: impl Fn(&mut Rows, &T),
    ) -> Result<u64> {
        let mut written = 0;
        for batch in in_batches(items) {
            let (size, mut rows) = (batch.len(), Rows::default());
            batch.iter().for_each(|item| row(&mut rows, item));
            let sql = format!("{head} VALUES {} {tail}", self.placeholders(size, rows.0.len() / size));
            written += sqlx::query_with(built(sql), rows.0).execute(&mut **self).await?.rows_affected();
        }
        Ok(written)
    }

    /// Runs `{head} IN (…)` for all of `keys`, and hands over each row.
    pub async fn select_among<'q, K, R>(&mut self, head: &str, keys: &[K], mut take: impl FnMut(R)) -> Result<()>
    where
        K: Encode<'q, Any> + Type<Any> + Copy + Sync,
        R: for<'r> FromRow<'r, AnyRow> + Send + Unpin,
    {
        for batch in in_batches(keys) {
            let mut values = Rows::default();
            batch.iter().for_each(|key| _ = values.value(*key));
            let sql = format!("{head} IN {}", self.placeholders(1, batch.len()));
            sqlx::query_as_with(built(sql), values.0).fetch_all(&mut **self).await?.into_iter().for_each(&mut take);
        }
        Ok(())
    }

    fn placeholders(&self, rows: usize, width: usize) -> String {
        // SQLite looks each numbered placeholder up by a linear search.
        if self.is_sqlite {
            return vec![format!("({})", vec!["?"; width].join(",")); rows].join(",");
        }
        let mut text = String::with_capacity(rows * width * 6);
        for index in 0..rows * width {
            let before = if index == 0 {
                "("
            } else if index % width == 0 {
                "),("
            } else {
                ","
            };
            let _ = write!(text, "{before}${}", index + 1);
        }
        text + ")"
    }
}

fn in_batches<T>(mut items: &[T]) -> Vec<&[T]> {
    let next = || items.split_off(..BATCH_SIZES.into_iter().find(|size| *size <= items.len())?);
    std::iter::from_fn(next).collect()
}
