//! The audit log: who changed what, before and after.

mod changes;
#[cfg(feature = "ssr")]
pub mod read;
mod revert;

pub use changes::Changes;

use super::prelude::*;

const KINDS: &[(&str, &str)] = &[
    ("tier", "Tiers"),
    ("client", "Clients and keys"),
    ("erased", "Erasures"),
    ("lift", "Lifts"),
    ("block", "Blocks"),
    ("invitation", "Requests"),
    ("price", "Prices"),
    ("catalogue", "Price catalogue"),
    ("settings", "Settings"),
    ("override", "Overrides"),
    ("operator", "Operators"),
    ("token", "API tokens"),
    ("revocation", "Uplift tokens"),
    ("webhook", "Webhooks"),
];

#[derive(Serialize, Deserialize)]
struct AuditData {
    lines: Vec<AuditLine>,
    /// Where the next page starts.
    older: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct AuditLine {
    pub id: i64,
    at: Time,
    actor: String,
    what: Phrase,
    summary: Phrase,
    changes: Changes,
    /// The summary says enough, so the fields fold away.
    folds_changes: bool,
    /// Worst-case spend, before and after.
    cost_review: Option<String>,
    reason: String,
    /// The tier that can be put back as it was before this.
    reverts: Option<String>,
}

#[server(endpoint = "view/audit_page", protocol = Wire)]
async fn audit_page(here: Href) -> Result<Snapshot<AuditData>> {
    let visit = Visit::current()?;
    Ok(visit.snapshot(Pace::Slow, read::log(&visit, &here).await?))
}

#[component]
pub fn Audit() -> AnyView {
    page::<AuditPage, _>(|data| {
        let fields = vec![
            Filter::select(Param::Kind, "Kind", "Everything", options(KINDS)),
            Filter::text(Param::Q, "Name or id", "Any part, in any letter case"),
            Filter::text(Param::Actor, "Changed by", "An operator or token"),
        ];
        let about = "Every change, who made it and why. Nothing here can be edited.".into_any();
        views![view! { <Heading title="Audit" about=about/> }, filters(fields, &[]), data.show(log)]
    })
}

fn log(data: &AuditData) -> AnyView {
    let here = here();
    let wider = here.without(&[Param::Target, Param::Before]);
    let only = maybe(here.given(Param::Target), |target| div("tools", filter_chip(&wider, "Only", target)));
    let empty =
        if here.query().is_empty() { "Nothing has been changed yet" } else { "No change matches these filters" };
    let table = table("Changes", &data.lines, view! { <Empty title=empty /> }.into_any());
    views![only, div("card audit", views![table, log_pager(data.older)])]
}

/// The latest changes to one thing.
pub fn recent(kind: &str, target: &str, lines: &[AuditLine]) -> AnyView {
    let log = Href::to(Place::Audit).with(Param::Kind, kind).with(Param::Target, target);
    only_if(!lines.is_empty(), || {
        let tools = button_link(&log, "small", "Open the audit log");
        div(
            "audit",
            view! {
                <Card title="Changes" tools=tools>
                    {table("Latest changes", lines, nothing())}
                </Card>
            }
            .into_any(),
        )
    })
}

fn table(label: &'static str, lines: &[AuditLine], empty: AnyView) -> AnyView {
    let columns = [Column::text("When"), Column::text("What"), Column::text("Change"), Column::actions()];
    view! {
        <Table label=label columns=columns rows=lines.iter().map(row).collect()>
            {empty}
        </Table>
    }
    .into_any()
}

fn row(line: &AuditLine) -> Row {
    let by = link(&Href::to(Place::Audit).with(Param::Actor, &line.actor), &line.actor);
    let changes = if line.folds_changes { folded("", "Details", line.changes.show()) } else { line.changes.show() };
    let review = maybe(line.cost_review.as_deref(), |review| {
        styled_paragraph("review", views![badge(Tone::Warn, "Cost review"), " ", review])
    });
    let reason =
        only_if(!line.reason.is_empty(), || styled_paragraph("reason", views!["“", theirs(&line.reason), "”"]));
    row![line.id;
        views![relative(line.at), small(views!["by ", by])],
        line.what.show(),
        views![paragraph(line.summary.show()), changes, review, reason],
        maybe(line.reverts.as_deref(), |tier| for_operators(|| revert::button(line.id, tier))),
    ]
}
