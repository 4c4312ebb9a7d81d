//! The users inside a client: the busiest on its page, and all of them on their own.

use std::sync::Arc;

use weir_engine::values::Quantity;

use super::terms::{OwnLimit, OwnLimitFields};
use crate::pages::prelude::*;

#[derive(Serialize, Deserialize)]
struct UsersData {
    client: Caller,
    users: Vec<UserLine>,
    total: usize,
}

#[derive(Serialize, Deserialize)]
pub struct TopUsers {
    users: Vec<UserLine>,
    total: usize,
}

#[derive(Serialize, Deserialize)]
struct UserLine {
    user: String,
    is_blocked: bool,
    limits: Vec<Gauge>,
    /// In the client's present month.
    calls: u64,
    refused: u64,
    spent: Money,
    estimated: Money,
}

#[cfg(feature = "ssr")]
impl From<weir_control::users::UserRow> for UserLine {
    fn from(row: weir_control::users::UserRow) -> Self {
        Self {
            user: row.user,
            is_blocked: row.blocked,
            limits: row.limits.iter().map(gauge).collect(),
            calls: row.month.calls,
            refused: row.month.refused,
            spent: row.month.usd.into(),
            estimated: row.month.estimated_usd.into(),
        }
    }
}

#[server(endpoint = "view/users_page", protocol = Wire)]
async fn users_page(here: Href) -> Result<Snapshot<UsersData>> {
    use weir_control::users::UserQuery;

    let visit = Visit::current()?;
    let client = visit.control.clients.get(&visit.actor, &here.id())?;
    let asked: UserQuery = read_query(&here)?;
    let read = |offset| {
        let query = UserQuery { offset: offset as usize, limit: Some(PAGE_SIZE), ..asked.clone() };
        visit.control.users.list(&visit.actor, &client.id, query)
    };
    let found = read_page(&here, read).await?;
    let users = found.items.into_iter().map(UserLine::from).collect();
    Ok(visit
        .snapshot(Pace::Steady, UsersData { client: Caller::new(&client.id, &client.name), users, total: found.total }))
}

/// The client's limits per user, with this user's own maxima.
#[server(endpoint = "view/user_limits", protocol = Wire)]
async fn stored_user_limits(client: String, user: String) -> Result<Vec<OwnLimit>> {
    use weir_engine::policy::Per;

    let control = Visit::current()?.control;
    let policy = control.policy();
    let terms = policy.client(&client).ok_or(Error::NotFound("client"))?.terms();
    let tier = terms.laid_on(&policy.tier_of(&client, control.now()).tier);
    let own = |name: &str| terms.user_limits.get(&user)?.get(name).copied();
    Ok(tier.limits.iter().filter(|it| it.per == Per::User).map(|it| OwnLimit::of(it, own(&it.name))).collect())
}

#[server(endpoint = "operate/set_user_limits", protocol = Wire)]
async fn set_user_limits(client: String, user: String, limits: Vec<(String, Quantity)>, reason: String) -> Result<()> {
    let Visit { control, actor } = Visit::current()?;
    let mut stored = control.clients.get(&actor, &client)?;
    let tier = control.tiers.get(&actor, &stored.tier)?.tier;
    let is_shown = |name: &str| tier.limit(name).is_some_and(|limit| limit.per == weir_engine::policy::Per::User);
    let before = stored.user_limits.remove(&user).unwrap_or_default();
    let own = super::terms::limits_after_form(before, limits, is_shown);
    let user_limits = Some([(user, own)].into());
    let edit = weir_engine::policy::ClientEdit { user_limits, ..Default::default() };
    control.clients.patch(&actor, &because(reason), &client, edit).await?;
    Ok(())
}

#[component]
pub fn Users() -> AnyView {
    page::<UsersPage, _>(|data| {
        let heading = data.show(|UsersData { client, .. }| {
            let under = (Href::of(Place::Client, &client.id), client.title().to_owned());
            let about = "Figures are for the client's present month.".into_any();
            view! { <Heading title="Users" under=under about=about /> }.into_any()
        });
        let list = data.show(|data| table(&data.client.id, &data.users, Some(data.total)));
        views![heading, div("card", views![filters(vec![Filter::text(Param::Q, "Find a user", "")], &[]), list])]
    })
}

impl TopUsers {
    #[cfg(feature = "ssr")]
    pub async fn read(visit: &Visit, client: &str) -> Result<Self> {
        use weir_control::users::{UserQuery, UserSort};

        let query = UserQuery { sort: UserSort::Usd, descending: true, limit: Some(5), ..UserQuery::default() };
        let found = visit.control.users.list(&visit.actor, client, query).await?;
        Ok(Self { users: found.items.into_iter().map(UserLine::from).collect(), total: found.total })
    }

    pub fn show(&self, client: &str) -> AnyView {
        if self.total == 0 {
            return nothing();
        }
        let tools = button_link(
            &Href::of(Place::Users, client),
            "small",
            &format!("See all {}", format::count(self.total as u64)),
        );
        let note = "Those who have spent the most in this client's month.";
        view! {
            <Card title="Users" note=note tools=tools>
                {table(client, &self.users, None)}
            </Card>
        }
        .into_any()
    }
}

/// With a `total`, it sorts and has pages.
fn table(client: &str, users: &[UserLine], total: Option<usize>) -> AnyView {
    let row = |it: &UserLine| {
        let usage = Href::to(Place::Usage).with(Param::Client, client).with(Param::User, &it.user);
        let subject = (client.to_owned(), it.user.clone());
        let set_limits =
            || dialog_for("Set limits", "small quiet minor", &format!("The limits of {}", it.user), subject, dialog);
        row![it.user;
            views![anchor(&usage, "", code(&it.user)), only_if(it.is_blocked, || views![" ", badge(Tone::Bad, "Blocked")])],
            gauges(&it.limits),
            count(it.calls),
            count(it.refused),
            spent(it.spent, it.estimated),
            only_if(!it.limits.is_empty(), || for_operators(set_limits)),
        ]
    };
    let sorted = |column: Column, by| if total.is_some() { column.sorted(by) } else { column };
    let columns = [
        sorted(Column::text("User"), "user"),
        Column::text("Limits"),
        sorted(Column::number("Calls"), "calls").minor(),
        sorted(Column::number("Refused"), "refused").minor(),
        sorted(Column::number("Spend"), "usd"),
        Column::actions(),
    ];
    let empty = if here().given(Param::Q).is_some() { "No user matches" } else { "No users this month" };
    view! {
        <Table
            label="Users of this client"
            columns=columns
            rows=users.iter().map(row).collect()
            total=total.unwrap_or(0)
        >
            <Empty title=empty hint="A user is named by a key, a check or an event." />
        </Table>
    }
    .into_any()
}

fn dialog((client, user): (String, String)) -> AnyView {
    let asked = (client.clone(), user.clone());
    let form = move |limits: Arc<Vec<OwnLimit>>| {
        let limits = OwnLimitFields::new(&limits);
        let shown = limits.clone();
        let client = client.clone();
        let user = user.clone();
        let send = sender(async move |reason| {
            set_user_limits(client.clone(), user.clone(), limits.read()?, reason).await?;
            Ok(Done::say("The user's limits are saved."))
        });
        view! {
            <Form submit="Save the limits" send=send>
                {shown.show()}
            </Form>
        }
        .into_any()
    };
    fresh(move || stored_user_limits(asked.0.clone(), asked.1.clone()), form)
}
