//! The demo's made-up callers and their habits, which its history and its live traffic share.

use fastrand::Rng;
use serde_json::json;
use serde_json::value::to_raw_value;
use weir_engine::check::HoldRequest;
use weir_engine::event::RawUsage;
use weir_engine::values::Ip;
use weir_engine::{Event, Span, Text, Time};

/// One address with a crowd behind it, which needs a lift.
pub const VENUE: &str = "203.0.113.7";
/// More than the 10 a second that an anonymous address may make.
pub const VENUE_PER_MINUTE: f64 = 840.0;
/// How long before the demo starts the runaway set off and the venue filled.
pub const TROUBLE_LENGTH: Span = Span::minutes(20);

pub struct Tool {
    pub name: &'static str,
    pub model: Option<Model>,
}

/// The model behind a tool, with a call's usual tokens.
#[derive(Clone, Copy)]
pub struct Model {
    pub name: &'static str,
    api: Api,
    input: u64,
    output: u64,
}

/// Whose usage object a model answers with.
#[derive(Clone, Copy)]
enum Api {
    Anthropic,
    OpenAiChat,
    OpenAiEmbeddings,
}

const fn tool(name: &'static str, model: &'static str, api: Api, input: u64, output: u64) -> Tool {
    Tool { name, model: Some(Model { name: model, api, input, output }) }
}

pub const SEARCH: Tool = Tool { name: "search", model: None };
const FETCH: Tool = Tool { name: "fetch", model: None };
// History sums many calls in one event, so none of these may have rates for long inputs.
const RECALL: Tool = tool("recall", "text-embedding-3-small", Api::OpenAiEmbeddings, 400, 0);
const SUMMARISE: Tool = tool("summarise", "gpt-5-mini", Api::OpenAiChat, 2400, 300);
pub const ANSWER: Tool = tool("answer", "claude-sonnet-4-6", Api::Anthropic, 700, 120);
const RESEARCH: Tool = tool("research", "claude-sonnet-4-6", Api::Anthropic, 14_000, 1700);
/// No catalogue has its model, so its charges are estimates.
const TRANSLATE: Tool = tool("translate", "in-house-translator", Api::OpenAiChat, 100, 50);

/// The client that is given some of yesterday's spend back.
pub const REFUNDED: &str = "quillstone";

/// The client that has terms of its own, and names a user on each call.
pub const WITH_USERS: &str = "harborline";
const USERS: [&str; 5] = ["dispatch", "customs-agent", "route-planner", "support-bot", "invoicing"];

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Steady,
    /// An agent in a loop, on its way to its budget.
    Runaway,
    /// Has used its month, and keeps trying.
    AtItsCap,
    Suspended,
}

pub struct Client {
    pub id: &'static str,
    pub name: &'static str,
    pub tier: &'static str,
    pub ip: &'static str,
    pub part: Part,
    per_minute: f64,
    tools: &'static [Tool],
}

const fn steady([id, name, tier, ip]: [&'static str; 4], per_minute: f64, tools: &'static [Tool]) -> Client {
    Client { id, name, tier, ip, part: Part::Steady, per_minute, tools }
}

pub const CLIENTS: [Client; 10] = [
    steady(["harborline", "Harborline Freight", "enterprise", "192.0.2.10"], 150.0, &[SEARCH, RECALL, SUMMARISE]),
    steady(["quillstone", "Quillstone Legal", "enterprise", "2001:db8:40::12"], 70.0, &[SEARCH, ANSWER]),
    steady(["fernhollow", "Fernhollow Labs", "team", "192.0.2.77"], 24.0, &[FETCH, SUMMARISE]),
    steady(["brightkiln", "Brightkiln Studio", "pro", "198.51.100.23"], 6.0, &[SEARCH, SUMMARISE]),
    steady(["tidewrack", "Tidewrack Maps", "pro", "198.51.100.61"], 1.6, &[FETCH, TRANSLATE]),
    steady(["mossgate", "Mossgate Notes", "consumer", "192.0.2.140"], 0.5, &[ANSWER]),
    steady(["pebblewick", "Pebblewick Games", "free", "2001:db8:91::5"], 0.012, &[SEARCH]),
    Client {
        part: Part::Runaway,
        ..steady(["loopwright", "Loopwright Agents", "team", "198.51.100.99"], 3.0, &[ANSWER])
    },
    Client { part: Part::AtItsCap, ..steady(["inkwren", "Inkwren Reader", "free", "192.0.2.201"], 0.015, &[SEARCH]) },
    Client { part: Part::Suspended, ..steady(["oldquay", "Oldquay Trading", "pro", "198.51.100.180"], 1.0, &[FETCH]) },
];

impl Client {
    pub fn user(&self, random: &mut Rng) -> Option<Text> {
        (self.id == WITH_USERS).then(|| USERS[random.usize(..USERS.len())].into())
    }

    /// Its calls a minute and its tools, before and after the trouble starts.
    pub fn habit(&self, at: Time, in_trouble: bool) -> (f64, &'static [Tool]) {
        match self.part {
            Part::Runaway if in_trouble => (30.0, &[RESEARCH]),
            Part::AtItsCap if in_trouble => (8.0, self.tools),
            _ => (self.per_minute * busyness(at), self.tools),
        }
    }
}

impl Tool {
    /// The tokens of so many calls, as an event that still needs its id and its caller.
    pub fn usage(&self, calls: u64, random: &mut Rng) -> Event {
        let mut event = Event { tool: Some(self.name.into()), ..Event::default() };
        if let Some(model) = self.model
            && calls > 0
        {
            let input = about((model.input * calls) as f64, random);
            let output = about((model.output * calls) as f64, random);
            event.model = Some(model.name.into());
            event.usage = Some(model.api.usage(input, output));
        }
        event
    }
}

impl Model {
    /// For the largest call that [`about`] makes.
    pub fn hold(self) -> HoldRequest {
        HoldRequest {
            model: Some(self.name.into()),
            input_tokens: Some(self.input * 5 / 4),
            output_tokens: Some(self.output * 5 / 4),
            seconds: Some(30),
            ..HoldRequest::default()
        }
    }
}

impl Api {
    /// A quarter of a prompt is read from the cache.
    fn usage(self, input: u64, output: u64) -> RawUsage {
        let cached = input / 4;
        let usage = match self {
            Self::Anthropic => {
                json!({"input_tokens": input - cached, "cache_read_input_tokens": cached, "output_tokens": output})
            }
            Self::OpenAiChat => json!({
                "prompt_tokens": input,
                "prompt_tokens_details": {"cached_tokens": cached},
                "completion_tokens": output,
                "total_tokens": input + output,
            }),
            Self::OpenAiEmbeddings => json!({"prompt_tokens": input, "total_tokens": input}),
        };
        RawUsage(to_raw_value(&usage).expect("a JSON value serialises"))
    }
}

/// A whole number that is `mean` on average.
pub fn about(mean: f64, random: &mut Rng) -> u64 {
    (mean * (0.8 + 0.4 * random.f64()) + random.f64()) as u64
}

pub fn address(text: &str) -> Option<Ip> {
    text.parse().ok()
}

/// About 1: more in the afternoon, and less at night and at the weekend.
fn busyness(at: Time) -> f64 {
    let of_day = (at - at.floor(Span::DAY)).as_ms() as f64 / Span::DAY.as_ms() as f64;
    // Day 0 was a Thursday.
    let is_weekend = matches!((at - Time(0)) / Span::DAY % 7, 2 | 3);
    (1.0 + 0.4 * (std::f64::consts::TAU * (of_day - 0.58)).cos()) * if is_weekend { 0.65 } else { 1.1 }
}
