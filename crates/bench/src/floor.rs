//! A server that parses nothing and decides nothing: what the kernel and the load leave room for.

use anyhow::Result;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use weir_testbed::free_port;

use crate::checks::by_client;
use crate::process::{Process, pinned};
use crate::wrk::Script;

/// Runs this program again as that server, and makes requests for it that are as long as checks.
pub fn start(clients: usize) -> Result<(Process, Script)> {
    let port = free_port();
    let process = Process::start(pinned(std::env::current_exe()?).args(["--serve-floor", &port.to_string()]), port)?;
    let headers = format!("authorization: Bearer {}\r\n", "t".repeat(46));
    Ok((process, Script::posting(port, "/v1/check", &headers, by_client(clients))?))
}

pub async fn serve(port: u16) -> Result<()> {
    let headers =
        json!({"x-ratelimit-limit": "1000000000", "x-ratelimit-remaining": "999999999", "x-ratelimit-reset": "60"});
    let body = json!({"allowed": true, "client": "client-1234", "tier": "consumer", "headers": headers}).to_string();
    let answer =
        format!("HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    let answer: &str = answer.leak();
    let listener = TcpListener::bind(("127.0.0.1", port)).await?;
    loop {
        tokio::spawn(answer_each_read(listener.accept().await?.0, answer));
    }
}

/// On loopback, each of the load's requests arrives in one piece.
async fn answer_each_read(mut stream: TcpStream, answer: &str) -> std::io::Result<()> {
    stream.set_nodelay(true)?;
    let mut request = [0; 1024];
    while stream.read(&mut request).await? > 0 {
        stream.write_all(answer.as_bytes()).await?;
    }
    Ok(())
}
