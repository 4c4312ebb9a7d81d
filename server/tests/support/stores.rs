//! Empty stores for one test.

use std::sync::Arc;

use tempfile::TempDir;

use super::{Postgres, Redis};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Backend {
    Sqlite,
    Postgres,
    /// PostgreSQL and Redis.
    Fleet,
}

#[derive(Clone)]
pub struct Stores {
    pub database_url: String,
    pub redis_url: Option<String>,
    /// Holds the SQLite file, and anything else that the test writes.
    pub folder: Arc<TempDir>,
}

impl Stores {
    pub async fn new(backend: Backend) -> Self {
        let folder = Arc::new(TempDir::new().unwrap());
        let database_url = match backend {
            Backend::Sqlite => format!("sqlite://{}", folder.path().join("weir.db").display()),
            Backend::Postgres | Backend::Fleet => Postgres::shared().new_database().await,
        };
        Self { database_url, redis_url: (backend == Backend::Fleet).then(|| Redis::shared().url()), folder }
    }
}
