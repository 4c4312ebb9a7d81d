//! This node's copy of the stored policy.

use std::sync::Arc;

use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use tokio::sync::watch;
use weir_engine::policy::{Edition, Entry, Override, PAST_KEPT};
use weir_engine::{Policy, Record};
use weir_prices::Catalogue;
use weir_store::policy::past::{self, Replaced};
use weir_store::policy::{Revision, catalogue, changes_after};
use weir_store::{Coalesced, Store, Writer};

use crate::{Clock, Result};

const LOAD_ROWS: usize = 5000;
/// Checks wait while clients are added.
const MET_PER_LOCK: usize = 256;
/// Checks wait while so many changes are put in force.
const CHANGES_PER_TURN: usize = 64;

/// Readers get a snapshot and hold no lock, so however long they take, no check waits for them.
pub struct PolicyCache {
    store: Store,
    clock: Clock,
    /// A change copies only the parts that it touches, and only while a snapshot shares them.
    current: RwLock<Arc<Policy>>,
    /// What `current` prices with.
    catalogue: RwLock<Arc<Catalogue>>,
    /// The last stored change that `current` holds.
    revision: watch::Sender<i64>,
    syncing: Coalesced,
    max_clients: usize,
    overrides: Mutex<Vec<Override>>,
}

impl PolicyCache {
    pub(crate) fn new(store: Store, clock: Clock, max_clients: usize) -> Self {
        let mut policy = Policy::default();
        policy.max_clients = Some(max_clients);
        policy.pricing = Some(Catalogue::bundled());
        Self {
            store,
            clock,
            current: RwLock::new(Arc::new(policy)),
            catalogue: RwLock::new(Catalogue::bundled()),
            revision: watch::Sender::new(0),
            syncing: Coalesced::default(),
            max_clients,
            overrides: Mutex::default(),
        }
    }

    /// The policy in force now. Later changes do not show in it.
    pub fn snapshot(&self) -> Arc<Policy> {
        self.current.read().clone()
    }

    /// The catalogue in force now.
    pub fn catalogue(&self) -> Arc<Catalogue> {
        self.catalogue.read().clone()
    }

    /// Follows the number of the last change that is in force.
    pub fn revisions(&self) -> watch::Receiver<i64> {
        self.revision.subscribe()
    }

    /// Takes in every change that was committed before this call, by any node.
    pub async fn sync(&self) -> Result<()> {
        self.syncing.run(self.read_changes()).await
    }

    async fn read_changes(&self) -> Result<()> {
        let mut connection = self.store.policy_reader().await?;
        self.catch_up(&mut connection).await?;
        connection.finish();
        Ok(())
    }

    /// Forgets every change that the store no longer has.
    pub(crate) async fn reload(&self) -> Result<()> {
        let fresh = Self::new(self.store.clone(), self.clock.clone(), self.max_clients);
        fresh.set_overrides(self.overrides.lock().clone());
        // Held to the end, so that nothing which was read for the old policy is laid on the new.
        let mut connection = self.store.policy_reader().await?;
        fresh.catch_up(&mut connection).await?;
        {
            let mut current = self.current.write();
            // The old policy goes with `fresh`, once checks no longer wait for this lock.
            std::mem::swap(&mut *current, &mut *fresh.current.write());
            *self.catalogue.write() = fresh.catalogue();
            self.revision.send_replace(*fresh.revision.borrow());
        }
        connection.finish();
        Ok(())
    }

    /// A transaction behind which every other change waits, with this copy up to date.
    pub async fn lock(&self) -> Result<Writer> {
        let mut writer = self.store.write().await?;
        weir_store::policy::lock(&mut writer).await?;
        self.catch_up(&mut writer).await?;
        Ok(writer)
    }

    /// Puts committed entries in force. They are numbered from `first`, which must follow the last known change.
    pub async fn adopt(&self, first: i64, entries: Vec<Entry>, replaced: Vec<Replaced>) -> Result<()> {
        if entries.iter().any(is_loaded_catalogue) {
            return self.sync().await;
        }
        let changes = (first..).zip(entries).map(|(revision, entry)| Revision { revision, entry });
        self.put_in_force(changes, replaced, None).await;
        Ok(())
    }

    /// `catalogue` is the one to use from the change of the loaded catalogue on, if that is among them.
    async fn put_in_force(
        &self,
        changes: impl Iterator<Item = Revision>,
        replaced: Vec<Replaced>,
        catalogue: Option<Arc<Catalogue>>,
    ) {
        let mut changes = changes.peekable();
        let mut replaced = replaced.into_iter().peekable();
        loop {
            let turn: Vec<Revision> = changes.by_ref().take(CHANGES_PER_TURN).collect();
            let Some(last) = turn.last().map(|change| change.revision) else { return };
            let past = std::iter::from_fn(|| replaced.next_if(|it| it.revision <= last)).collect();
            self.put_some_in_force(turn, past, catalogue.clone());
            if changes.peek().is_some() {
                tokio::task::yield_now().await;
            }
        }
    }

    fn put_some_in_force(&self, changes: Vec<Revision>, replaced: Vec<Replaced>, catalogue: Option<Arc<Catalogue>>) {
        let Some(last) = changes.last().map(|change| change.revision) else { return };
        let mut current = self.current.write();
        let policy = Arc::make_mut(&mut current);
        let known = *self.revision.borrow();
        for replaced in replaced.into_iter().filter(|replaced| replaced.revision > known) {
            policy.remember(replaced.terms, replaced.until);
        }
        for change in changes.into_iter().filter(|change| change.revision > known) {
            if is_loaded_catalogue(&change.entry)
                && let Some(catalogue) = &catalogue
            {
                policy.pricing = Some(catalogue.clone());
                *self.catalogue.write() = catalogue.clone();
            }
            if change.entry.changes_prices() && !is_another_binarys(&change.entry) {
                policy.prices_revision = change.revision;
            }
            policy.put(change.entry);
        }
        self.revision.send_replace(known.max(last));
    }

    pub fn set_overrides(&self, overrides: Vec<Override>) {
        self.overrides.lock().clone_from(&overrides);
        self.edit(|policy| policy.set_overrides(overrides));
    }

    /// For one decision. Unlike a snapshot, it never makes a change copy anything.
    pub(crate) fn read(&self) -> RwLockReadGuard<'_, Arc<Policy>> {
        self.current.read()
    }

    /// Remembers the clients that these records are the first sight of. The fold stores them.
    pub(crate) fn meet_clients_in<'a>(&self, records: impl Iterator<Item = &'a Record>) {
        let mut first_sights = records.filter(|record| record.first_seen_in().is_some()).peekable();
        while first_sights.peek().is_some() {
            self.edit(|policy| {
                for record in first_sights.by_ref().take(MET_PER_LOCK) {
                    policy.meet_in(record);
                }
            });
        }
    }

    pub(crate) fn edit(&self, edit: impl FnOnce(&mut Policy)) {
        edit(Arc::make_mut(&mut self.current.write()));
    }

    async fn catch_up(&self, connection: &mut weir_store::Connection) -> Result<()> {
        loop {
            let known = *self.revision.borrow();
            let changes = changes_after(connection, known, LOAD_ROWS).await?;
            let Some(last) = changes.last() else { return Ok(()) };
            let replaced =
                past::replaced(connection, known + 1..=last.revision, self.clock.settled() - PAST_KEPT).await?;
            let is_last = changes.len() < LOAD_ROWS;
            let catalogue = match changes.iter().find(|change| is_loaded_catalogue(&change.entry)) {
                Some(change) => Some(catalogue_after(connection, &change.entry).await?),
                None => None,
            };
            self.put_in_force(changes.into_iter(), replaced, catalogue).await;
            if is_last {
                return Ok(());
            }
        }
    }
}

fn is_loaded_catalogue(entry: &Entry) -> bool {
    matches!(entry, Entry::Catalogue(id, _) if id == Edition::LOADED)
}

/// While a fleet is being upgraded, an old node must not mark estimates as held against a catalogue that it lacks.
fn is_another_binarys(entry: &Entry) -> bool {
    match entry {
        Entry::Catalogue(id, Some(edition)) if id == Edition::BUNDLED => *edition != Catalogue::bundled().edition(),
        _ => false,
    }
}

/// The catalogue to use, given the entry for the loaded one.
async fn catalogue_after(connection: &mut weir_store::Connection, loaded: &Entry) -> Result<Arc<Catalogue>> {
    let bundled = Catalogue::bundled();
    if !matches!(loaded, Entry::Catalogue(_, Some(edition)) if edition.replaces(&bundled.edition())) {
        return Ok(bundled);
    }
    // If another node has just replaced or removed the file, the entry that says so comes next.
    let Some(file) = catalogue::read(connection).await? else { return Ok(bundled) };
    let parsed = tokio::task::spawn_blocking(move || Catalogue::parse(&file)).await.map_err(weir_store::Error::from)?;
    match parsed {
        Ok(catalogue) => Ok(Arc::new(catalogue)),
        Err(cause) => {
            // To fail would keep every later change, such as a revoked key, from this node.
            tracing::error!(%cause, "cannot read the loaded catalogue of prices; the bundled one is used");
            Ok(bundled)
        }
    }
}
