//! A caller's own standing and history, by its key. It needs no account, and the key stays in the page's memory.

use leptos_use_interval_fn::use_interval_fn;
use weir_engine::values::Secret;

use super::clients::Limits;
use super::prelude::*;

const REFRESH_MS: u64 = 5000;

#[derive(Serialize, Deserialize)]
struct Own {
    now: Time,
    /// Whose figures these are.
    title: String,
    marks: Vec<Badge>,
    /// The most that it can still spend, if any limit is in dollars.
    left: Option<Money>,
    calls: u64,
    spent: Money,
    estimated: Money,
    limits: Limits,
    chart: Chart,
}

#[server(endpoint = "open/own_standing", protocol = Wire)]
async fn own_standing(key: Secret) -> Result<Own> {
    use weir_control::history::{Figures, Step};
    use weir_control::me::OwnUsageQuery;
    use weir_engine::values::Meter;

    let control = site().control;
    let now = control.now();
    let range = Range::of(&Href::default(), "7d", now)?;
    let query = OwnUsageQuery { from: Some(range.from), to: Some(range.to), step: Some(Step::Hour), group_by: None };
    let own = match control.me.usage(Some(key), caller_address()?, query).await {
        Err(Error::Unauthenticated) => return Err(Failure::invalid("key", "is not a key that works just now")),
        own => own?,
    };
    let step = range.step.length();
    let mut bars = vec![Figures::default(); ((range.to - range.from) / step) as usize];
    for point in &own.usage.points {
        if let Some(bar) = bars.get_mut(((point.time - range.from) / step) as usize) {
            *bar += point.figures;
        }
    }
    let total = own.usage.total;
    let meter = if total.usd.0 > 0 { Meter::Usd } else { Meter::Calls };
    let budgets = own.status.limits.iter().map(gauge).filter(|it| it.meter == Meter::Usd && it.refuses);
    // Its name is the operators' own, and may say what its callers should not read.
    let client = own.status.client.as_deref().unwrap_or_default();
    Ok(Own {
        now,
        title: own.status.user.as_ref().map_or(client.into(), |user| format!("{user}, of {client}")),
        marks: marks(&own.status),
        left: budgets.map(|it| it.max.saturating_sub(it.used).saturating_sub(it.held)).min().map(Money),
        calls: total.calls,
        spent: total.usd.into(),
        estimated: total.estimated_usd.into(),
        limits: Limits::for_their_caller(&own.status),
        chart: Plot::of(meter, range.from, step, &bars, now).draw(&range.label(), None),
    })
}

#[component]
pub fn Me() -> AnyView {
    let typed = Field::blank("key");
    let key = StoredValue::new(None::<Secret>);
    let own = RwSignal::new(None::<Own>);
    let problem = RwSignal::new(None::<String>);
    let send = sender(async move |_| {
        let given = Secret::from(typed.required()?);
        let standing = own_standing(given.clone()).await?;
        key.set_value(Some(given));
        own.set(Some(standing));
        Ok(Done::default())
    });
    let refresh = move || {
        let Some(key) = key.get_value() else { return };
        if document().hidden() {
            return;
        }
        leptos::task::spawn_local(async move {
            let standing = own_standing(key).await;
            problem.set(standing.as_ref().err().map(|failure| failure.sentence("Your key")));
            if let Ok(standing) = standing {
                own.set(Some(standing));
            }
        });
    };
    use_interval_fn(refresh, REFRESH_MS);

    let form = move || {
        let form = view! {
            <Form submit="Show my usage" send=send.clone()>
                <Input
                    field=typed
                    label="Your API key"
                    kind=Kind::Password
                    required=true
                    autofocus=true
                    hint="It is not stored."
                />
            </Form>
        };
        views![view! { <Heading title="Your usage"/> }, div("card", form.into_any())]
    };
    let stale = |problem| {
        view! { <Notice tone=Tone::Warn>{format!("These figures are not updating. {problem}")}</Notice> }.into_any()
    };
    views![
        when(move || own.read().is_none(), form),
        reactive(move || maybe(problem.get(), stale)),
        reactive(move || maybe(own.read().as_ref(), standing)),
    ]
}

fn standing(own: &Own) -> AnyView {
    Screen::current().write_value().now = own.now;
    let left = maybe(own.left, |left| {
        view! { <Stat label="Left to spend" value=money(left) tone=Tone::Bad.when(left.0 == 0) /> }.into_any()
    });
    let week = view! {
        <Stat label="Spent in 7 days" value=spent(own.spent, own.estimated) />
        <Stat label="Calls in 7 days" value=count(own.calls) />
    };
    views![
        view! { <Heading title="Your usage" about=views![theirs(&own.title), badges(&own.marks)]/> },
        div("stats", views![left, week]),
        own.limits.show(),
        view! { <Card title="The last 7 days">{chart(&own.chart, None)}</Card> },
    ]
}
