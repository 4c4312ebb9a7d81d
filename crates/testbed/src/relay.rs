//! A TCP relay on loopback that can delay bytes or stop passing them, as a distance or a lost network does.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

/// How many reads can be on their way through one direction of a connection.
const IN_FLIGHT: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Open,
    /// Connections are accepted and bytes are held, until it opens again.
    Held,
    /// Requests arrive, but their answers are lost and their connections closed.
    AnswersLost,
    /// New connections work, and those that were held are never heard of again.
    Moved,
}

#[derive(Clone, Copy)]
struct Link {
    target: u16,
    flow: Flow,
    round_trip: Duration,
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Request,
    Answer,
}

/// One connection's part in the count of round trips. Requests that are under way together share one.
struct Turns {
    /// The round trip that its latest request began.
    begun: AtomicU64,
    round_trips: Arc<AtomicU64>,
}

impl Turns {
    fn note(&self, direction: Direction) {
        match direction {
            Direction::Request => self.begun.store(self.round_trips.load(Relaxed) + 1, Relaxed),
            Direction::Answer => _ = self.round_trips.fetch_max(self.begun.load(Relaxed), Relaxed),
        }
    }
}

pub struct Relay {
    pub port: u16,
    link: watch::Sender<Link>,
    round_trips: Arc<AtomicU64>,
    /// Dropping it ends every connection.
    _task: JoinSet<()>,
}

impl Relay {
    pub async fn to(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let link = watch::Sender::new(Link { target, flow: Flow::Open, round_trip: Duration::ZERO });
        let round_trips = Arc::new(AtomicU64::new(0));
        let mut task = JoinSet::new();
        task.spawn(accept(listener, link.subscribe(), round_trips.clone()));
        Self { port, link, round_trips, _task: task }
    }

    /// A URL of its target, changed to go through it.
    pub fn url_for(&self, url: &str) -> String {
        url.replace(&format!("127.0.0.1:{}", self.link.borrow().target), &format!("127.0.0.1:{}", self.port))
    }

    pub fn set(&self, flow: Flow) {
        self.link.send_modify(|link| link.flow = flow);
    }

    /// Holds each answer back for so long. Timers count whole milliseconds, so it may be up to one more.
    pub fn set_round_trip(&self, round_trip: Duration) {
        self.link.send_modify(|link| link.round_trip = round_trip);
    }

    /// How many have been made through it, one after another.
    pub fn round_trips(&self) -> u64 {
        self.round_trips.load(Relaxed)
    }

    /// Closes every connection, and leads new ones to another port.
    pub fn lead_to(&self, target: u16) {
        self.link.send_modify(|link| link.target = target);
    }
}

async fn accept(listener: TcpListener, link: watch::Receiver<Link>, round_trips: Arc<AtomicU64>) {
    let mut connections = JoinSet::new();
    while let Ok((client, _)) = listener.accept().await {
        let target = link.borrow().target;
        let Ok(server) = TcpStream::connect(("127.0.0.1", target)).await else { continue };
        client.set_nodelay(true).unwrap();
        server.set_nodelay(true).unwrap();
        let (from_client, to_client) = client.into_split();
        let (from_server, to_server) = server.into_split();
        let turns = Arc::new(Turns { begun: AtomicU64::new(0), round_trips: round_trips.clone() });
        let requests = pass(from_client, to_server, link.clone(), Direction::Request, turns.clone());
        let answers = pass(from_server, to_client, link.clone(), Direction::Answer, turns);
        let mut link = link.clone();
        connections.spawn(async move {
            tokio::select! {
                _ = async { tokio::join!(requests, answers) } => {}
                _ = link.wait_for(|link| link.target != target) => {}
            }
        });
    }
}

async fn pass(
    mut from: OwnedReadHalf,
    mut to: OwnedWriteHalf,
    mut link: watch::Receiver<Link>,
    direction: Direction,
    turns: Arc<Turns>,
) {
    let is_old = link.borrow().flow != Flow::Moved;
    let (sender, mut on_the_way) = mpsc::channel(IN_FLIGHT);
    let read = async move {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer).await {
            if sender.send((Instant::now(), buffer[..length].to_vec())).await.is_err() {
                return;
            }
        }
    };
    let write = async move {
        while let Some((sent, bytes)) = on_the_way.recv().await {
            let passes = |link: &Link| link.flow != Flow::Held && !(is_old && link.flow == Flow::Moved);
            let now = *link.wait_for(passes).await.ok()?;
            if direction == Direction::Answer {
                if now.flow == Flow::AnswersLost {
                    return None;
                }
                if !now.round_trip.is_zero() {
                    sleep_until(sent + now.round_trip).await;
                }
            }
            turns.note(direction);
            to.write_all(&bytes).await.ok()?;
        }
        Some(())
    };
    tokio::join!(read, write);
}
