import { button, card, dialog, expect, expectAccessible, gauge, open, row, test, toast } from "../support/test.ts";
import type { Weir } from "../support/weir.ts";

async function sellSeatsAndCredits(weir: Weir): Promise<void> {
  const limits = [
    { name: "seat", meter: "calls", window: "day", per: "user", max: 5 },
    { name: "plan", meter: "usd", window: "month", max: 10, on_limit: "credits" },
  ];
  await weir.api("PUT /v1/tiers/teams", { limits, reason: "a plan" });
  await weir.api("PUT /v1/clients/acme", { name: "Acme", tier: "teams", reason: "a plan" });
}

async function saveWithReason(form: ReturnType<typeof card>, label: string): Promise<void> {
  await button(form, label).click();
  await form.getByRole("textbox", { name: "Reason" }).fill("Agreed with sales");
  await button(form, label).click();
}

test("a client's page shows its users, and one of them gets a limit of its own", async ({ page, weir }) => {
  await sellSeatsAndCredits(weir);
  expect(await weir.burst({ client: "acme", user: "ada" }, 7)).toBe(5);
  expect(await weir.burst({ client: "acme", user: "<b>bo</b>" }, 2)).toBe(2);
  await open(page, "/clients/acme");
  await expect(gauge(row(card(page, "Users"), "ada"), "seat")).toHaveAttribute("aria-valuetext", "5 of 5");
  await expectAccessible(page);

  await page.getByRole("link", { name: "See all 2" }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Users");
  await expect(row(page, "<b>bo</b>")).toBeVisible();
  await page.getByLabel("Find a user").fill("ad");
  await expect(page.getByRole("row")).toHaveCount(2);
  const form = await dialog(row(page, "ada"), "Set limits");
  await form.getByLabel("Own “seat”").fill("8");
  await button(form, "Save the limits").click();
  await expect(gauge(row(page, "ada"), "seat")).toHaveAttribute("aria-valuetext", "5 of 8");
  expect(await weir.burst({ client: "acme", user: "ada" }, 7)).toBe(3);
  expect(await weir.burst({ client: "acme", user: "<b>bo</b>" }, 7)).toBe(3);

  await open(page, "/refusals?user=ada");
  await expect(row(page, "ada").first()).toContainText("seat");
  await expect(row(page, "bo</b>")).toHaveCount(0);
});

test("a client gets its own limit, renewal day, next tier and metadata", async ({ page, weir }) => {
  await sellSeatsAndCredits(weir);
  await open(page, "/clients/acme");
  const form = await dialog(page, "Edit terms");
  await form.getByLabel("Own “plan”").fill("$40");
  await form.getByLabel("Day that its month begins").fill("32");
  await button(form, "Save the terms").click();
  await expect(form.getByRole("alert")).toContainText("must be a day of the month");
  await form.getByLabel("Day that its month begins").fill("17");
  await form.getByLabel("move it to").selectOption("consumer");
  await form.getByLabel("Metadata").fill("stripe_id = cus_123\n");
  await expectAccessible(page);
  await saveWithReason(form, "Save the terms");
  await expect(card(page, "Terms")).toContainText(/On day 17 of each month.*consumer, from 17 .*cus_123/);
  expect(await weir.api("GET /v1/clients/acme")).toMatchObject({
    tier: "teams",
    limits: { plan: "40" },
    renews: 17,
    next_tier: "consumer",
    metadata: { stripe_id: "cus_123" },
  });
});

test("credits are granted once for each reference, and drawn past the allowance", async ({ page, weir }) => {
  await sellSeatsAndCredits(weir);
  await weir.report({ client: "acme", usd: "10" });
  expect(await weir.check({ client: "acme" })).toMatchObject({ allowed: false, limit: "plan" });
  await open(page, "/clients/acme");
  await expect(card(page, "Credits")).toContainText("No credits");
  for (const said of ["The credits are granted", "This grant had already been made"]) {
    const form = await dialog(page, "Grant credits");
    await form.getByLabel("Amount").fill("20");
    await form.getByLabel("Reference").fill("invoice-7");
    await form.getByRole("textbox", { name: "Reason" }).fill("Paid");
    await button(form, "Grant the credits").click();
    await expect(toast(page)).toContainText(said);
  }
  expect(await weir.check({ client: "acme" })).toMatchObject({ allowed: true });
  await weir.report({ client: "acme", usd: "4.50" });
  await expect(card(page, "Credits")).toContainText("$15.50 left");
});

test("only an admin erases a client, after typing its id, and no page names it again", async ({
  page,
  visitor,
  weir,
}) => {
  await weir.api("PUT /v1/clients/inkwell", { name: "Inkwell Reader" });
  const { key } = await weir.api("POST /v1/clients/inkwell/keys", {});
  await weir.burst({ key, user: "ada" }, 22);
  await weir.report({ key, usd: "1.25" });
  const operator = await visitor("operator");
  await open(operator, "/clients/inkwell");
  await expect(button(operator, "Suspend")).toBeVisible();
  await expect(button(operator, "Erase this client")).toHaveCount(0);

  await open(page, "/clients/inkwell");
  const form = await dialog(page, "Erase this client");
  await form.getByLabel("Type its id").fill("inkwel");
  await button(form, "Erase the client").click();
  await expect(form.getByRole("alert")).toContainText("is not this client's id");
  await form.getByLabel("Type its id").fill("inkwell");
  await button(form, "Erase the client").click();
  await expect(page).toHaveURL("/clients");
  expect(await weir.check({ key })).toMatchObject({ reason: "invalid_key" });
  for (const path of ["/", "/clients", "/usage", "/spend", "/spend/billing", "/refusals", "/audit", "/alerts"]) {
    await expect(async () => expect(await (await page.request.get(path)).text()).not.toMatch(/inkwell/i)).toPass();
  }
  await open(page, "/spend");
  await expect(page.getByRole("main")).toContainText("$1.25");
  await open(page, "/audit");
  await page.getByLabel("Kind").selectOption({ label: "Erasures" });
  await expect(page).toHaveURL(/kind=/);
  await expect(page.getByRole("main")).toContainText(/erased a client/i);
});
