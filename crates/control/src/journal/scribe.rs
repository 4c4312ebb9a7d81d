//! A thread for the spool's writes. On one core, handing them to tokio's pool spins on that pool's lock.

use std::sync::mpsc;

use tokio::sync::oneshot;

type Job = Box<dyn FnOnce() + Send>;

/// Its thread ends when it is dropped.
pub struct Scribe(mpsc::Sender<Job>);

impl Scribe {
    pub fn start() -> std::io::Result<Self> {
        let (jobs, queue) = mpsc::channel::<Job>();
        std::thread::Builder::new().name("spool".into()).spawn(move || queue.into_iter().for_each(|job| job()))?;
        Ok(Self(jobs))
    }

    pub async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> std::io::Result<T> + Send + 'static,
    ) -> std::io::Result<T> {
        let (reply, done) = oneshot::channel();
        let _ = self.0.send(Box::new(move || drop(reply.send(job()))));
        done.await.map_err(std::io::Error::other)?
    }
}
