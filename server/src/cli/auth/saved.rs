//! The file that holds a caller's uplift token.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};
use weir_engine::Time;
use weir_engine::values::{Secret, from_json};

use crate::cli::exit::Exit;

#[derive(Serialize, Deserialize)]
pub struct Saved {
    /// The Weir that issued the token, and the only one that `weir auth` sends it to.
    pub url: String,
    pub login: String,
    pub expires: Time,
    pub token: Secret,
}

pub fn path() -> anyhow::Result<PathBuf> {
    let folders = etcetera::choose_base_strategy().context("cannot find your config folder")?;
    Ok(folders.config_dir().join("weir").join("uplift.json"))
}

impl Saved {
    pub fn read() -> anyhow::Result<Self> {
        let path = path()?;
        let json = match std::fs::read(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                return Err(Exit::Denied.because("you are not signed in; run `weir auth github`"));
            }
            json => json.with_context(|| format!("cannot read {}", path.display()))?,
        };
        from_json(&json).with_context(|| format!("{} is damaged; run `weir auth github`", path.display()))
    }

    /// A temporary file is its owner's alone from the start, and takes the old one's place in one step.
    pub fn write(&self, path: &Path) -> anyhow::Result<()> {
        let write = || {
            let folder = path.parent().expect("the file is in a folder");
            std::fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&serde_json::to_vec_pretty(self)?)?;
            file.persist(path)?.sync_all()
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }
}
