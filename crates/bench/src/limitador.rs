//! Limitador, with the same three limits.

use anyhow::Result;
use serde_json::json;
use tempfile::TempDir;
use weir_testbed::free_port;

use crate::Setup;
use crate::checks::client_id;
use crate::process::{Process, pinned};
use crate::weir::PLENTY;
use crate::wrk::Script;

pub const NAMESPACE: &str = "bench";

pub struct Limitador {
    pub process: Process,
    port: u16,
    pub grpc_port: u16,
    _folder: TempDir,
}

impl Limitador {
    /// By default it keeps few counters, and drops the rest.
    pub const IN_MEMORY: &[&str] = &["memory", "-c", "1000000"];

    /// `None` when no binary was given.
    pub fn start(setup: &Setup, storage: &[&str]) -> Result<Option<Self>> {
        let Some(binary) = &setup.limitador else { return Ok(None) };
        let folder = TempDir::new()?;
        let port = free_port();
        let grpc_port = free_port();
        let limits = [60, 86_400, 30 * 86_400].map(|seconds| {
            json!({"namespace": NAMESPACE, "max_value": PLENTY, "seconds": seconds, "conditions": [],
                   "variables": ["descriptors[0].client"]})
        });
        // It watches the folder of its limits, so they are kept away from its data.
        let file = folder.path().join("limits/limits.yaml");
        std::fs::create_dir(folder.path().join("limits"))?;
        std::fs::write(&file, json!(limits).to_string())?;
        let mut command = pinned(binary.canonicalize()?);
        command.args(["-b", "127.0.0.1", "-B", "127.0.0.1", "-H", "DRAFT_VERSION_03"]);
        command.args(["-p", &grpc_port.to_string(), "-P", &port.to_string()]).arg(file).args(storage);
        let process = Process::start(command.current_dir(folder.path()), port)?;
        Ok(Some(Self { process, port, grpc_port, _folder: folder }))
    }

    pub fn checks(&self, clients: usize) -> Result<Script> {
        let body = |client| json!({"namespace": NAMESPACE, "values": {"client": client_id(client)}, "delta": 1, "response_headers": "DraftVersion03"});
        Script::posting(self.port, "/check_and_report", "", (0..clients).map(body))
    }
}
