//! A handle's settings, and its start.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio_util::sync::CancellationToken;
use weir_engine::{Decision, Invalid, Time};

use crate::link::Link;
use crate::local::{self, Limiter};
use crate::outbox::Outbox;
use crate::remote::Batcher;
use crate::{Decider, Error, Local, Shared, Weir};

/// What becomes of a call that Weir cannot decide.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WhenDown {
    /// A check fails with [`Error::Down`], and the layer answers 503.
    #[default]
    Refuse,
    /// Local mode goes on with the last policy that it had. Otherwise the call passes unchecked, whatever its key.
    Allow,
}

impl WhenDown {
    pub(crate) fn settle(self, result: Result<Decision, Error>) -> Result<Decision, Error> {
        match result {
            Err(Error::Down(_)) if self == Self::Allow => {
                Ok(Decision { allowed: true, degraded: true, ..Decision::default() })
            }
            result => result,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Settings {
    pub timeout: Duration,
    pub when_down: WhenDown,
    pub grace: Duration,
    pub report_every: Duration,
    pub buffer: usize,
    pub clock: Arc<dyn Fn() -> Time + Send + Sync>,
}

#[must_use]
pub struct Builder {
    url: String,
    token: String,
    http: Option<reqwest::Client>,
    settings: Settings,
}

impl Builder {
    pub(crate) fn new(url: String, token: String) -> Self {
        let settings = Settings {
            timeout: Duration::from_millis(500),
            when_down: WhenDown::default(),
            grace: Duration::from_secs(60),
            report_every: Duration::from_millis(250),
            buffer: 100_000,
            clock: Arc::new(|| Time(SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64))),
        };
        Self { url, token, http: None, settings }
    }

    /// How long a check waits for Weir: for its decision or, in local mode, for the first policy. 500 ms by default.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout = timeout;
        self
    }

    pub fn when_down(mut self, when_down: WhenDown) -> Self {
        self.settings.when_down = when_down;
        self
    }

    /// How long local mode rides out failures before Weir counts as down. A minute by default.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.settings.grace = grace;
        self
    }

    /// The rest between reports of usage, 250 ms by default. Local mode's overshoot grows with it.
    pub fn report_every(mut self, rest: Duration) -> Self {
        self.settings.report_every = rest;
        self
    }

    /// The most usage events that may wait to be sent, 100,000 by default.
    pub fn buffer(mut self, events: usize) -> Self {
        self.settings.buffer = events;
        self
    }

    /// For a proxy or a private certificate authority. The default client connects directly.
    pub fn http_client(mut self, http: reqwest::Client) -> Self {
        self.http = Some(http);
        self
    }

    /// Replaces the system's clock, for tests.
    pub fn clock(mut self, now: impl Fn() -> Time + Send + Sync + 'static) -> Self {
        self.settings.clock = Arc::new(now);
        self
    }

    /// Asks Weir about every call. Call it inside a Tokio runtime; Weir need not be up yet.
    pub fn remote(self) -> Result<Weir, Error> {
        let (link, outbox, stop) = self.start()?;
        Ok(self.finish(Decider::Remote(Batcher::start(link, &stop)), outbox, stop))
    }

    /// Decides in this process. Call it inside a Tokio runtime; Weir need not be up yet.
    pub fn local(self) -> Result<Local, Error> {
        let (link, outbox, stop) = self.start()?;
        let limiter = Arc::new(Limiter::new(self.settings.clone(), outbox.clone()));
        tokio::spawn(stop.clone().run_until_cancelled_owned(local::keep_up(limiter.clone(), link)));
        Ok(Local::new(self.finish(Decider::Local(limiter.clone()), outbox, stop), limiter))
    }

    fn start(&self) -> Result<(Link, Arc<Outbox>, CancellationToken), Error> {
        let Settings { timeout, report_every, buffer, .. } = self.settings;
        let zeros = [("timeout", timeout.is_zero()), ("report_every", report_every.is_zero()), ("buffer", buffer == 0)];
        if let Some((name, _)) = zeros.into_iter().find(|(_, is_zero)| *is_zero) {
            return Err(Invalid::new(name, "must be more than zero").into());
        }
        let link = Link::new(&self.url, &self.token, self.http.clone())?;
        let (outbox, stop) = (Arc::new(Outbox::new(link.clone(), &self.settings)), CancellationToken::new());
        tokio::spawn(outbox.clone().keep_sending(report_every, stop.clone()));
        Ok((link, outbox, stop))
    }

    fn finish(self, decider: Decider, outbox: Arc<Outbox>, stop: CancellationToken) -> Weir {
        Weir(Arc::new(Shared { settings: self.settings, decider, outbox, _tasks: stop.drop_guard() }))
    }
}
