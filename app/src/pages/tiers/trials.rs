//! Calls that went through, but that a shadow limit or an `observe` token marked as refused.

use weir_control::preview::Trial;

use crate::pages::prelude::*;

pub fn card(title: &'static str, cause: &'static str, trials: &[Trial]) -> Html {
    let row = |it: &Trial| {
        let who = if it.client.is_empty() { muted("Unknown keys") } else { client_link(&it.client, &it.name) };
        row![format!("{}/{}", it.cause, it.client); who, code(&it.cause), count(it.would_refuse)]
    };
    let rows: Vec<Row> = trials.iter().map(row).collect();
    let columns = [Column::text("Caller"), Column::text(cause), Column::number("Would refuse")];
    html(view! {
        <Card title=title note="Calls let through in the last 24 hours that would have been refused. Counted, not estimated.">
            <Table label="Would have been refused" columns=columns rows=rows><Empty title="Nothing would have been refused"/></Table>
        </Card>
    })
}
