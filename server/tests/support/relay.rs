//! A TCP relay on loopback that can stop passing bytes, as a hung server or a lost network does.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Open,
    /// As across a distance.
    Slow,
    /// Connections are accepted and bytes are held, until it opens again.
    Held,
    /// Requests arrive, but their answers are lost and their connections closed.
    AnswersLost,
    /// New connections work, and those that were held are never heard of again.
    Moved,
}

pub struct Relay {
    pub port: u16,
    flow: watch::Sender<Flow>,
    _task: AbortOnDropHandle<()>,
}

impl Relay {
    pub async fn to(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (port, (flow, watched)) = (listener.local_addr().unwrap().port(), watch::channel(Flow::Open));
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                let Ok(server) = TcpStream::connect(("127.0.0.1", target)).await else { continue };
                [&client, &server].iter().for_each(|stream| stream.set_nodelay(true).unwrap());
                let ((from_client, to_client), (from_server, to_server)) = (client.into_split(), server.into_split());
                connections.spawn(pass(from_client, to_server, watched.clone(), false));
                connections.spawn(pass(from_server, to_client, watched.clone(), true));
            }
        });
        Self { port, flow, _task: AbortOnDropHandle::new(task) }
    }

    pub fn set(&self, flow: Flow) {
        self.flow.send_replace(flow);
    }
}

async fn pass(
    mut from: OwnedReadHalf,
    mut to: OwnedWriteHalf,
    mut flow: watch::Receiver<Flow>,
    is_answer: bool,
) -> Option<()> {
    let mut buffer = vec![0; 1 << 16];
    let is_old = *flow.borrow() != Flow::Moved;
    loop {
        let length = from.read(&mut buffer).await.ok().filter(|length| *length > 0)?;
        let now = *flow.wait_for(|flow| *flow != Flow::Held && !(is_old && *flow == Flow::Moved)).await.ok()?;
        if is_answer && now == Flow::AnswersLost {
            return None;
        }
        if now == Flow::Slow {
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
        to.write_all(&buffer[..length]).await.ok()?;
    }
}
