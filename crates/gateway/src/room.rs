//! The memory for bodies that are read whole, shared so that no caller can keep the others out.

use std::sync::Arc;

use hashbrown::HashMap;
use parking_lot::Mutex;
use weir_engine::Text;
use weir_engine::caller::CallerKind;

pub struct Room {
    keyed: Arc<Mutex<Share>>,
    /// Apart, because anyone can call from many addresses.
    keyless: Arc<Mutex<Share>>,
}

impl Room {
    pub fn new(bytes: usize) -> Self {
        let share = |free| Arc::new(Mutex::new(Share { free, held: HashMap::new() }));
        let keyless = bytes / 4;
        Self { keyed: share(bytes - keyless), keyless: share(keyless) }
    }

    /// An empty buffer, which draws on this client's share.
    pub fn buffer(&self, client: &str) -> Buffer {
        let share = if CallerKind::of(client) == CallerKind::Address { &self.keyless } else { &self.keyed };
        Buffer { bytes: Vec::new(), share: share.clone(), client: client.into(), claimed: 0 }
    }
}

struct Share {
    free: usize,
    /// By each client that holds any.
    held: HashMap<Text, usize>,
}

impl Share {
    /// A client may hold no more than it leaves free: half if it is alone, and less as others come.
    fn take(&mut self, client: &Text, bytes: usize) -> bool {
        let Some(left) = self.free.checked_sub(bytes) else { return false };
        let held = self.held.get(client).copied().unwrap_or(0) + bytes;
        if held > left {
            return false;
        }
        self.free = left;
        self.set_held(client, held);
        true
    }

    fn give_back(&mut self, client: &Text, bytes: usize) {
        let held = self.held[client] - bytes;
        self.free += bytes;
        self.set_held(client, held);
    }

    fn set_held(&mut self, client: &Text, held: usize) {
        if held == 0 {
            self.held.remove(client);
        } else {
            self.held.insert(client.clone(), held);
        }
    }
}

/// A body in memory. It keeps what it has claimed of the room until it has been sent.
pub struct Buffer {
    pub bytes: Vec<u8>,
    share: Arc<Mutex<Share>>,
    client: Text,
    claimed: usize,
}

impl Buffer {
    /// Claims so many more bytes. False if there is no room for them.
    pub fn claim(&mut self, bytes: usize) -> bool {
        let has_room = self.share.lock().take(&self.client, bytes);
        if has_room {
            self.claimed += bytes;
        }
        has_room
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.claimed > 0 {
            self.share.lock().give_back(&self.client, self.claimed);
        }
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
