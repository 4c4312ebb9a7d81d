//! A thread for the spool's writes.
//!
//! A pool or a blocking channel wakes its thread while holding a lock, which on one core doubles the switches.

use std::sync::mpsc::{self, TryRecvError};
use std::thread::{self, Thread};
use std::time::Duration;

use tokio::sync::oneshot;

/// How soon the thread notices that its scribe was dropped.
const LINGER: Duration = Duration::from_secs(1);

type Job = Box<dyn FnOnce() + Send>;

pub struct Scribe {
    jobs: mpsc::Sender<Job>,
    thread: Thread,
}

impl Scribe {
    pub fn start() -> std::io::Result<Self> {
        let (jobs, queue) = mpsc::channel::<Job>();
        let work = move || {
            loop {
                match queue.try_recv() {
                    Ok(job) => job(),
                    Err(TryRecvError::Empty) => thread::park_timeout(LINGER),
                    Err(TryRecvError::Disconnected) => return,
                }
            }
        };
        Ok(Self { jobs, thread: thread::Builder::new().name("spool".into()).spawn(work)?.thread().clone() })
    }

    pub async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> std::io::Result<T> + Send + 'static,
    ) -> std::io::Result<T> {
        let (reply, done) = oneshot::channel();
        let _ = self.jobs.send(Box::new(move || drop(reply.send(job()))));
        self.thread.unpark();
        done.await.map_err(std::io::Error::other)?
    }
}
