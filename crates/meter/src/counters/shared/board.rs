//! The one key in Redis where each node says what it has reserved in the budgets that belong to no one client.
//!
//! It has a line for each node: its name, when the line lapses, and `budget=nano-dollars` with commas between.

use std::time::Duration;

use hashbrown::HashMap;
use weir_engine::{Budget, Usd};
use weir_store::random::random_id;

use super::redis::{Command, Redis};

/// Replaces one node's line, and gives the others'. Its arguments are named in [`Board::pin`].
const PIN: &str = "local a,t=ARGV,redis.call('TIME') local now=t[1]*1000+math.floor(t[2]/1000) \
     if now>=a[4]+0 then return redis.error_reply('ERR too late') end \
     local lines,others={},{} \
     for line,node,ends,held in (redis.call('GET',KEYS[1]) or ''):gmatch('((%S+) (%d+) (%S+)\\n)') do \
     if node~=a[1] and ends+0>now then table.insert(lines,line) table.insert(others,held) end end \
     if a[2]~='' then table.insert(lines,string.format('%s %.0f ',a[1],now+a[3])..a[2]..'\\n') end \
     redis.call('SET',KEYS[1],table.concat(lines),'EX',3600) \
     return table.concat(others,',')";

pub struct Board {
    node: i64,
}

/// What the other nodes have reserved, by the budget's name.
#[derive(Default)]
pub struct Elsewhere(HashMap<String, Usd>);

impl Default for Board {
    fn default() -> Self {
        Self { node: random_id() }
    }
}

impl Board {
    /// The line lapses by itself, since this node may be killed. `None` if the board's shard is out.
    pub async fn pin(&self, redis: &Redis, reserved: &[(Budget, Usd)], lasts: Duration) -> Option<Elsewhere> {
        let line: Vec<String> = reserved.iter().map(|(budget, usd)| format!("{}={}", name(*budget), usd.0)).collect();
        let key = redis.keys().of_board();
        let mut cmd = redis::cmd("EVAL");
        cmd.arg(PIN).arg(1).arg(&key);
        // 1 to 3: whose line it is, what it says, and for how long. 4: when it is too late.
        cmd.arg(self.node).arg(line.join(",")).arg(lasts.as_millis() as u64);
        let others: String = redis.run(vec![Command { key, cmd, takes_deadline: true }]).await.pop()??;

        let mut elsewhere = Elsewhere::default();
        for (budget, usd) in others.split(',').filter_map(|entry| entry.split_once('=')) {
            *elsewhere.0.entry_ref(budget).or_default() += Usd(usd.parse().ok()?);
        }
        Some(elsewhere)
    }
}

impl Elsewhere {
    pub fn held_in(&self, budget: Budget) -> Usd {
        self.0.get(&name(budget)).copied().unwrap_or_default()
    }
}

fn name(budget: Budget) -> String {
    match budget {
        Budget::Day(start) => start.to_string(),
        Budget::Lift(id) => id.to_string(),
    }
}
