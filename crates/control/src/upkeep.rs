//! Work that the service does by itself, and the helpers that it is run with.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::time::sleep;
use weir_engine::ledger::SLOTS;

use crate::{Control, Error, Result};

/// Late events can undo packing as fast as it is done, so it rests this many times as long as it worked.
const PACKING_REST: u32 = 30;

/// Lets many callers share one run of a job, provided that it began after they asked.
#[derive(Default)]
pub struct Coalesced {
    asked: AtomicU64,
    /// The last request that a finished run covers.
    served: tokio::sync::Mutex<u64>,
}

impl Coalesced {
    pub async fn run(&self, job: impl Future<Output = Result<()>>) -> Result<()> {
        let mine = self.asked.fetch_add(1, Ordering::SeqCst) + 1;
        let mut served = self.served.lock().await;
        if *served < mine {
            let covers = self.asked.load(Ordering::SeqCst);
            job.await?;
            *served = covers;
        }
        Ok(())
    }

    pub fn is_idle(&self) -> bool {
        self.served.try_lock().is_ok()
    }
}

impl Control {
    pub(crate) fn start_upkeep(&self) {
        let ms = Duration::from_millis;
        // A node alone hears of its own changes at once; it polls only for commits that were in doubt.
        let poll = if self.fleet.is_some() { ms(100) } else { ms(1000) };
        self.every("reading policy", poll, |control| async move { control.sync_policy().await });
        self.every("following the journal", poll, |control| async move { control.follow().await });
        self.every("syncing", ms(750), |control| async move { control.sync_checks().await });
        self.every("checkpointing", ms(1500), |control| async move { control.store.checkpoint().await });
        self.every("folding", ms(1000), |control| async move { control.fold_if_due().await });
        self.every("saving token use", ms(30_000), |control| async move { control.save_token_uses().await });
        self.every("freeing memory", ms(60_000), |control| async move {
            control.sweep().await;
            Ok(())
        });
        self.every("announcing spent quotas", ms(100), |control| async move { control.keep_notices().await });
        self.every("pruning the feed", ms(3_600_000), |control| async move { control.prune_feed().await });
        self.every("pruning uplift tokens", ms(3_600_000), |control| async move { control.prune_uplift().await });
        self.start_alerting();
        self.every("pruning history", ms(60_000), |control| async move { control.prune().await });
        self.every("packing history", ms(15_000), move |control| async move {
            let started = std::time::Instant::now();
            control.pack_history().await?;
            sleep((PACKING_REST * started.elapsed()).min(ms(600_000))).await;
            Ok(())
        });
        self.every("sealing event ids", ms(250), |control| async move { control.keep_event_ids().await });
        self.every("forgetting event ids", ms(3_600_000), |control| async move { control.forget_event_ids().await });
    }

    /// Runs a job again and again, resting between runs, until the service closes.
    pub(crate) fn every<F>(
        &self,
        name: &'static str,
        rest: Duration,
        job: impl Fn(Control) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Result<()>> + Send,
    {
        let control = self.clone();
        self.tasks.spawn(self.closed.clone().run_until_cancelled_owned(async move {
            let mut was_failing = false;
            loop {
                sleep(rest).await;
                let failure = control.unless_stranded(job(control.clone())).await.err();
                // One line for an outage, not one for every try.
                if let Some(cause) = failure.as_ref().filter(|_| !was_failing) {
                    tracing::warn!(%cause, "{name} failed; it will be tried again");
                }
                was_failing = failure.is_some();
            }
        }));
    }

    /// Runs a job to its end even if the caller stops waiting, unless the service closes.
    pub(crate) async fn detach<T: Send + 'static>(
        &self,
        job: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let control = self.clone();
        let job = async move { control.unless_stranded(job).await };
        match self.tasks.spawn(self.closed.clone().run_until_cancelled_owned(job)).await {
            Ok(done) => done.unwrap_or(Err(Error::Unavailable("Weir is shutting down"))),
            Err(cause) => Err(Error::Internal(cause.to_string())),
        }
    }

    /// Gives a job up if the database had to be reconnected to meanwhile: its own connection may never answer.
    async fn unless_stranded<T>(&self, job: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            () = self.reconnected.notified() => Err(Error::STORE_DOWN),
            done = job => done,
        }
    }

    /// Frees the counters of callers that have nothing left to remember.
    pub async fn sweep(&self) {
        for slot in 0..SLOTS {
            self.ledger.sweep(slot, self.now());
            if slot % 8 == 0 {
                tokio::task::yield_now().await;
            }
        }
    }
}
