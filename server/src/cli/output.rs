//! What commands print: results on standard output, and progress on standard error when that is a terminal.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::{Deserialize, Serialize};
use weir_control::changes::{Diff, fields_of};

/// Unlike `println!`, it does not panic when the reader has gone.
pub fn say(text: impl std::fmt::Display) -> anyhow::Result<()> {
    Ok(writeln!(io::stdout(), "{text}")?)
}

pub fn bytes(bytes: &[u8]) -> anyhow::Result<()> {
    Ok(io::stdout().write_all(bytes)?)
}

pub fn json(value: &impl Serialize) -> anyhow::Result<()> {
    say(serde_json::to_string_pretty(value)?)
}

pub fn table<const N: usize>(heads: [&str; N], rows: impl Iterator<Item = [String; N]>) -> anyhow::Result<()> {
    let mut table = tabwriter::TabWriter::new(io::stdout());
    writeln!(table, "{}", heads.join("\t"))?;
    for row in rows {
        writeln!(table, "{}", row.map(|cell| plain(&cell)).join("\t"))?;
    }
    Ok(table.flush()?)
}

/// Users' text with its control characters spelled out, so that a terminal does not obey them.
pub fn plain(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// A bar, or a spinner when the length is not known. It clears itself when dropped.
pub fn progress(doing: &'static str, length: Option<u64>) -> ProgressBar {
    let (bar, template) = match length {
        Some(length) => (ProgressBar::new(length), "{msg} {wide_bar} {percent}%, {eta} left"),
        None => (ProgressBar::new_spinner(), "{spinner} {msg} ({elapsed})"),
    };
    let style = ProgressStyle::with_template(template).expect("a valid template");
    let bar = bar.with_style(style).with_message(doing).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}

pub fn count(number: usize, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}

/// The part of a write's answer that says what it changed.
#[derive(Deserialize)]
pub struct Changes {
    pub dry_run: bool,
    pub changed: usize,
    changes: Vec<Diff>,
}

impl Changes {
    pub fn show(&self) -> anyhow::Result<()> {
        for diff in &self.changes {
            show_diff(diff, self.dry_run)?;
        }
        if self.changed > self.changes.len() {
            say(format_args!("and {} more", self.changed - self.changes.len()))?;
        }
        Ok(())
    }

    pub fn conclude(&self) -> anyhow::Result<()> {
        say(match (self.changed, self.dry_run) {
            (0, _) => "Nothing to change.".into(),
            (changed, true) => format!("Dry run: {} not made.", count(changed, "change")),
            (changed, false) => format!("{} made.", count(changed, "change")),
        })
    }
}

fn show_diff(diff: &Diff, is_dry_run: bool) -> anyhow::Result<()> {
    let mut lines = vec![format!("{} {} {}", if diff.before.is_null() { '+' } else { '~' }, diff.kind, diff.id)];
    let before = fields_of(&diff.before);
    let after = fields_of(&diff.after);
    for path in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
        lines.extend(match (before.get(path), after.get(path)) {
            (Some(old), Some(new)) => (old != new).then(|| format!("    ~ {path}: {old} -> {new}")),
            (Some(old), None) => Some(format!("    - {path}: {old}")),
            (None, new) => new.map(|new| format!("    + {path}: {new}")),
        });
    }
    if let Some(review) = &diff.cost_review {
        let need = if is_dry_run { "needs --reason: " } else { "" };
        lines.push(format!("    ! {need}worst-case spend goes from {} to {}", review.before, review.after));
    }
    if !diff.starts_afresh.is_empty() {
        lines.push(format!("    ! these counters start at zero: {}", diff.starts_afresh.join(", ")));
    }
    for line in &lines {
        say(plain(line))?;
    }
    Ok(())
}
