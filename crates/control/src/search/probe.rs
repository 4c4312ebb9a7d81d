//! Asks the real decision, on a copy of the counters, what a call made now would meet.

use std::collections::BTreeSet;

use weir_engine::policy::OnLimit;
use weir_engine::values::KeyId;
use weir_engine::{Caller, Check, Counters, Mode, Policy, Reason, Status, Time, decide};

use super::{Finding, Refused, Subject};
use crate::keys::KeyView;
use crate::live::Incident;

/// Each try copies the counters, so there are few, on the keys and tools that look stopped.
const MAX_KEYS_TRIED: usize = 4;
const MAX_TOOLS_TRIED: usize = 64;

/// Everything but the words.
pub(super) fn probe(
    policy: &Policy,
    subject: &Subject,
    counters: &Counters,
    last: Option<&Incident>,
    now: Time,
) -> Finding {
    // A refused call does not change where the counters last saw the caller.
    let refused_from = last.filter(|last| last.at >= counters.last_seen()).and_then(|last| last.ip);
    let whole = policy.caller(&subject.client, subject.ip.or(refused_from).or(counters.last_ip()));
    let with = |key| Caller { key, ..whole.clone() };
    let client = policy.client(&subject.client);
    let key_of = |id: Option<KeyId>| client?.key(id?);

    let (key, refusal) = if subject.is_former_secret || key_of(subject.key).is_some_and(|key| key.valid_until() <= now)
    {
        (subject.key, Some(Refused { reason: Reason::InvalidKey, limit: None, tool: None, block: None, until: None }))
    } else {
        let blocks = || policy.blocks().filter(|block| now < block.ends);
        let blocked_keys: BTreeSet<KeyId> = blocks().filter_map(|block| block.key_id).collect();
        let looks_stopped = |key: &KeyId| {
            let limits = Status::of(policy, &with(Some(*key)), counters, now).limits;
            blocked_keys.contains(key) || limits.iter().any(|it| it.on_limit == OnLimit::Refuse && it.fullness() >= 1.0)
        };
        let others = client
            .iter()
            .flat_map(|client| &client.keys)
            .filter(|key| subject.key.is_none() && now < key.valid_until());
        let others = others.map(|key| key.id).filter(looks_stopped).take(MAX_KEYS_TRIED).map(Some);
        let keys: Vec<Option<KeyId>> = [subject.key].into_iter().chain(others).collect();

        let limited = whole.tier.tier.limits.iter().filter_map(|limit| limit.tools.as_ref()?.first());
        let blocked = blocks().filter(|block| block.client.as_ref().is_none_or(|client| *client == subject.client));
        let tools = limited.chain(blocked.filter_map(|block| block.tool.as_ref())).map(String::as_str);
        // No tool comes first, so that a tool is named only when it is the cause.
        let tools = ["", last.map_or("", |last| &last.tool)].into_iter().chain(tools).take(MAX_TOOLS_TRIED);
        let mut tries = tools.flat_map(|tool| keys.iter().map(move |key| (*key, tool)));
        let refused =
            tries.find_map(|(key, tool)| Some((key, Some(try_call(policy, &with(key), tool, counters, now)?))));
        refused.unwrap_or((subject.key, None))
    };
    let status = match (key, &refusal) {
        (None, None) if client.is_some() => Status::of_client(policy, &subject.client, counters, now),
        _ => Status::of(policy, &with(key), counters, now),
    };
    Finding {
        client: subject.client.to_string(),
        name: client.map(|client| client.name.to_string()).unwrap_or_default(),
        key: key_of(key).map(KeyView::of),
        sentence: String::new(),
        reply: String::new(),
        refusal,
        last_refusal: last.cloned(),
        last_refused_hour: None,
        downgrade: subject.downgrade,
        status,
    }
}

fn try_call(policy: &Policy, caller: &Caller, tool: &str, counters: &Counters, now: Time) -> Option<Refused> {
    let check = Check { tool: Some(tool.into()), ..Check::default() };
    let decision = decide(policy, caller, &check, &mut counters.clone(), now, Mode::Enforce).decision;
    let reason = decision.reason?;
    let block = policy.block_for(caller, tool, now).filter(|_| reason == Reason::Blocked);
    let after_wait = decision.retry_after.map(|seconds| now + (seconds as i64).saturating_mul(1000));
    // Waits are rounded up to seconds, and periods end on the second.
    let until = match reason {
        Reason::RateLimited => after_wait.map(|time| (time + 999).floor(1000)),
        Reason::QuotaExceeded | Reason::BudgetExceeded => after_wait.map(|time| time.floor(1000)),
        _ => block.map(|block| block.ends),
    };
    let (limit, tool) = (decision.limit.map(Into::into), (!tool.is_empty()).then(|| tool.into()));
    Some(Refused { reason, limit, tool, block: block.and_then(|block| block.id), until })
}
