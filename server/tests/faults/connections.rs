//! Connections that are slow or silent.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use crate::support::{ADMIN_TOKEN, Api, Backend, Process, Stores, eventually};

pub const HALF_A_BODY: &str = "POST /v1/check HTTP/1.1\r\nauthorization: Bearer TOKEN\r\ncontent-length: 99\r\n\r\n{";

/// A connection that sends this much and then stalls.
pub fn open(weir: &Api, first: &str) -> TcpStream {
    let mut stream = TcpStream::connect(weir.url.trim_start_matches("http://")).unwrap();
    stream.write_all(first.replace("TOKEN", ADMIN_TOKEN).as_bytes()).unwrap();
    stream.set_nonblocking(true).unwrap();
    stream
}

#[tokio::test]
async fn slow_and_idle_connections_are_closed() {
    let stores = Stores::new(Backend::Sqlite).await;
    let weir = Process::spawn(Process::command(&stores).env("WEIR_IDLE_TIMEOUT_MS", "100"));
    let mut streams = Vec::new();
    for (what, first, drip) in [
        ("a silent connection", "", ""),
        ("an idle connection", "GET /healthz HTTP/1.1\r\n\r\n", ""),
        ("a stalled header", "GET /healthz HTTP/1.1\r\nx-slow: ", ""),
        ("a dripping header", "GET /healthz HTTP/1.1\r\nx-slow: ", "a"),
        ("a stalled body", HALF_A_BODY, ""),
        ("a stalled HTTP/2 greeting", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", ""),
    ] {
        streams.push((what, open(&weir, first), drip));
    }
    for (what, mut stream, drip) in streams {
        let is_closed = async || {
            let _ = stream.write(drip.as_bytes());
            stream
                .read(&mut [0; 4096])
                .map_or_else(|cause| cause.kind() != ErrorKind::WouldBlock, |size| size == 0)
                .then_some(())
        };
        eventually(&format!("{what} is closed"), is_closed).await;
    }
    assert_eq!(weir.get("/readyz").await.status, 200);
}
