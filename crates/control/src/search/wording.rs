//! A finding in words: one sentence for the operator, and a reply for the customer.

use weir_engine::caller::Downgrade;
use weir_engine::policy::{ADDRESS_PREFIX, GITHUB_PREFIX};
use weir_engine::status::LimitStatus;
use weir_engine::values::Meter;
use weir_engine::words::{duration, money, period, quantity};
use weir_engine::{Policy, Reason, Time};

use super::{Finding, Refused, Subject};

pub(super) fn tell(policy: &Policy, subject: &Subject, finding: &Finding, now: Time) -> (String, String) {
    let who = who(finding);
    if let Some(downgrade) = finding.downgrade {
        let what = if downgrade == Downgrade::Expired { "has expired" } else { "was revoked" };
        return (
            format!(
                "This uplift token of {who} {what}, so its calls count as anonymous; search for their address too."
            ),
            format!(
                "Your token {what}, so your calls get the lower anonymous rate. Run `weir auth github` for a new one."
            ),
        );
    }
    let Some(refused) = &finding.refusal else { return all_clear(&who, finding, now) };
    let to_tool = refused.tool.as_ref().map(|tool| format!(" to {tool}")).unwrap_or_default();
    let (cause, explanation) = cause(policy, subject, finding, refused, now);
    let (until, resume) = match refused.until {
        Some(until) => (
            format!(" until {} (in {})", moment(until), duration(until - now)),
            format!(" They will go through again from {}.", moment(until)),
        ),
        None => Default::default(),
    };
    (
        format!("Calls{to_tool} from {who} are refused{until}: {cause}."),
        format!("Your calls{to_tool} are being refused because {explanation}.{resume}"),
    )
}

fn who(finding: &Finding) -> String {
    let caller = match (finding.client.strip_prefix(ADDRESS_PREFIX), finding.client.strip_prefix(GITHUB_PREFIX)) {
        (Some(address), _) => address.into(),
        (_, Some(user)) => format!("GitHub user {user}"),
        _ if finding.name.is_empty() => finding.client.clone(),
        _ => finding.name.clone(),
    };
    match &finding.key {
        Some(key) if key.prefix.is_empty() => format!("{caller} with {}", key.id),
        Some(key) => format!("{caller} with key {}…", key.prefix),
        None => caller,
    }
}

/// For the operator, and for the customer.
fn cause(policy: &Policy, subject: &Subject, finding: &Finding, refused: &Refused, now: Time) -> (String, String) {
    let limit = finding.status.limits.iter().find(|limit| Some(&limit.name) == refused.limit.as_ref());
    match (refused.reason, limit) {
        (Reason::InvalidKey, _) => {
            let fate = match finding.key.as_ref().map(|key| (key.revoked, key.expires)) {
                Some((Some(revoked), _)) => format!("was revoked at {}", moment(revoked)),
                Some((_, Some(expired))) if !subject.is_former_secret => format!("expired at {}", moment(expired)),
                _ => "was replaced by a new one".into(),
            };
            (format!("this key {fate}"), format!("this key {fate}; please use a current key"))
        }
        (Reason::Suspended, _) => ("the client is suspended".into(), "your account is suspended".into()),
        (Reason::Blocked, Some(limit)) => {
            (format!("the limit “{}” is set to 0", limit.name), "your plan does not include them".into())
        }
        (Reason::Blocked, None) => {
            let note = refused.block.and_then(|id| policy.block(id)).map_or("", |block| &block.note);
            let note = if note.is_empty() { String::new() } else { format!(" (“{note}”)") };
            (format!("a block shuts them out{note}"), "we have blocked them for the time being".into())
        }
        (Reason::Held, Some(limit)) => {
            let held = format!("{} used and {} held by calls in progress", quantity(limit.used), quantity(limit.held));
            (
                format!("the limit “{}” allows {}, with {held}", limit.name, allowance(limit)),
                format!("your limit is {}, with {held}; please try again when they finish", allowance(limit)),
            )
        }
        (_, Some(limit)) => {
            let used = format!("{} of {}", quantity(limit.used), allowance(limit));
            let shared =
                if finding.client.starts_with(ADDRESS_PREFIX) { ", shared by everyone at your address" } else { "" };
            (format!("the limit “{}” is at {used}", limit.name), format!("you have used {used}{shared}"))
        }
        (_, None) => {
            let (spent, budget) = (policy.spend.on_day(now), policy.settings().daily_budget_usd.unwrap_or_default());
            (
                format!("the service-wide budget is at {} of {} a day", money(spent), money(budget)),
                "the service as a whole has reached its limit for today, which is no fault of yours".into(),
            )
        }
    }
}

fn all_clear(who: &str, finding: &Finding, now: Time) -> (String, String) {
    let (past, told) = match (&finding.last_refusal, finding.last_refused_hour) {
        (Some(last), _) => {
            let (when, cause) = (moment(last.at), last.reason.map_or("", Reason::cause));
            let limit = last.limit.as_ref().map(|limit| format!(", on the limit “{limit}”")).unwrap_or_default();
            (
                format!("the last refusal was {} ago, at {when}: {cause}{limit}", duration(now - last.at)),
                format!(" The last one that we refused was at {when}: {cause}."),
            )
        }
        (None, Some(hour)) => (
            format!("the last refusal was in the hour from {}", moment(hour)),
            format!(" The last one that we refused was in the hour from {}.", moment(hour)),
        ),
        (None, None) => ("nothing has in the last 7 days".into(), String::new()),
    };
    (format!("Nothing is refusing {who} now; {past}."), format!("Your calls are within their limits now.{told}"))
}

/// `20 calls a minute`, `$5.00 a day`
fn allowance(limit: &LimitStatus) -> String {
    let unit = if limit.meter == Meter::Usd { String::new() } else { format!(" {}", limit.meter.as_str()) };
    format!("{}{unit} {}", quantity(limit.max), period(limit.window, limit.seconds))
}

fn moment(at: Time) -> String {
    at.to_utc().format("%H:%M:%S UTC on %-d %b %Y").to_string()
}
