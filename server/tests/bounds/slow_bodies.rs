//! The time that a large body has to arrive.

use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::support::{ADMIN_TOKEN, Weir};

const CHECK: &str = r#"{"client": "acme"}"#;
const BYTES: usize = 5000;

/// The status line that a check gets when its body comes so long after the server has asked for it.
async fn status_after(weir: &Weir, wait: Duration) -> String {
    let mut stream = BufReader::new(TcpStream::connect(weir.url.trim_start_matches("http://")).await.unwrap());
    let headers = format!("authorization: Bearer {ADMIN_TOKEN}\r\ncontent-length: {BYTES}\r\nexpect: 100-continue");
    stream.write_all(format!("POST /v1/check HTTP/1.1\r\n{headers}\r\n\r\n").as_bytes()).await.unwrap();
    let mut lines = stream.lines();
    assert_eq!(lines.next_line().await.unwrap().unwrap(), "HTTP/1.1 100 Continue");
    assert_eq!(lines.next_line().await.unwrap().unwrap(), "");

    tokio::time::pause();
    tokio::time::advance(wait).await;
    tokio::time::resume();
    // The server's timers fire before the body is there to be read.
    tokio::task::yield_now().await;

    lines.get_mut().write_all(format!("{CHECK:BYTES$}").as_bytes()).await.unwrap();
    lines.next_line().await.unwrap().unwrap()
}

#[tokio::test]
async fn a_large_body_has_30_seconds_to_arrive() {
    let weir = Weir::start().await;
    assert_eq!(status_after(&weir, Duration::from_secs(20)).await, "HTTP/1.1 200 OK");
    assert_eq!(status_after(&weir, Duration::from_secs(31)).await, "HTTP/1.1 408 Request Timeout");
    assert_eq!(weir.get("/v1/usage").await.ok()["total"]["calls"], 1);
}
