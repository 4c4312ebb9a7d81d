import { button, card, dialog, expect, expectAccessible, open, row, takeSecret, test, toast } from "../support/test.ts";

test("a client is made, given a key, moved, suspended and cut off", async ({ page, weir }) => {
  await open(page, "/clients");
  await expect(page.getByText("No clients yet")).toBeVisible();
  const form = await dialog(page, "New client");
  await form.getByLabel("Id", { exact: true }).fill("acme/eu");
  await form.getByLabel("Name").fill("Acme");
  await button(form, "Create the client").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Acme");
  await expect(toast(page)).toContainText("The client is created");

  await button(await dialog(page, "Issue a key"), "Issue the key").click();
  const key = await takeSecret(page);
  expect(await weir.check({ key })).toMatchObject({ allowed: true, client: "acme/eu", tier: "consumer" });
  await expect(page.getByRole("meter", { name: "day" })).toHaveAttribute("aria-valuetext", "1 of 1,000");
  expect(await page.content()).not.toContain(key);

  // The tier pro has no budget, so the move is a cost review.
  const edit = await dialog(page, "Edit");
  await edit.getByLabel("Tier").selectOption("pro");
  await button(edit, "Save").click();
  await expect(edit.getByRole("alert")).toContainText("worst-case spend goes from $5 a day");
  await expect(edit.getByLabel("Tier")).toHaveValue("pro");
  await expectAccessible(page);
  await edit.getByLabel("Reason").fill("Signed the contract");
  await button(edit, "Save").click();
  await expect(card(page, "Changes")).toContainText("Signed the contract");
  expect(await weir.check({ key })).toMatchObject({ allowed: true, tier: "pro" });

  await button(await dialog(page, "Suspend"), "Suspend the client").click();
  await expect(button(page, "Reinstate")).toBeVisible();
  expect(await weir.check({ key })).toMatchObject({ reason: "suspended" });
  await button(page, "Reinstate").click();
  await expect(toast(page)).toContainText("reinstated");

  await button(await dialog(page, "Rotate"), "Rotate the key").click();
  const rotated = await takeSecret(page);
  expect(await weir.check({ key })).toMatchObject({ reason: "invalid_key" });
  expect(await weir.check({ key: rotated })).toMatchObject({ allowed: true });
  await button(await dialog(page, "Revoke"), "Revoke the key").click();
  await expect(card(page, "Keys")).toContainText("Revoked");
  expect(await weir.check({ key: rotated })).toMatchObject({ reason: "invalid_key" });
});

test("a new client never overwrites an old one, and a fault sits by its field", async ({ page, weir }) => {
  await weir.api("PUT /v1/clients/acme", { name: "Acme" });
  await open(page, "/clients");
  const form = await dialog(page, "New client");
  const id = form.getByLabel("Id", { exact: true });
  await form.getByLabel("Name").fill("Another");
  for (const [typed, fault] of [
    ["", "This is required."],
    ["ip:203.0.113.7", "Weir's own"],
    ["acme", "already exists"],
  ]) {
    await id.fill(typed);
    await button(form, "Create the client").click();
    await expect(form.getByRole("alert")).toContainText(fault);
    if (typed !== "acme") await expect(id).toHaveAccessibleDescription(new RegExp(fault));
  }
  await expect(form.getByLabel("Name")).toHaveValue("Another");
  expect(await weir.api("GET /v1/clients/acme")).toMatchObject({ name: "Acme" });
});

test("the list is sorted, filtered and paged by its address", async ({ page, weir }) => {
  await weir.check(Array.from({ length: 60 }, (_, index) => ({ client: `client-${index + 10}` })));
  await weir.burst({ client: "client-42" }, 5);
  await open(page, "/clients");
  await page.getByRole("link", { name: "Calls today" }).click();
  await expect(page.getByRole("row").nth(1)).toContainText("client-42");
  await page.getByRole("link", { name: "Next" }).click();
  await expect(page.getByText("51–60 of 60")).toBeVisible();

  const filter = page.getByLabel("Name or id");
  await filter.pressSequentially("client-6");
  await expect(page).toHaveURL(/q=client-6&sort=calls_today/);
  await weir.check({ client: "client-6-new" });
  await expect(row(page, "client-6-new")).toBeVisible();
  await expect(filter).toBeFocused();
  await page.reload();
  await expect(page.getByRole("row")).toHaveCount(12);
  await filter.fill("nobody");
  await expect(page.getByText("No client matches")).toBeVisible();
});

test("a padded id and a name of two lines pass through forms unchanged", async ({ page, weir }) => {
  await weir.api("PUT /v1/clients/%20acme", { name: "Acme\nEurope", tier: "pro" });
  await weir.api("POST /v1/clients/%20acme/keys", { expires: "2020-01-01" });
  await open(page, "/clients/%20acme");
  await expect(row(card(page, "Keys"), "Expired").getByRole("button")).toHaveText(["Revoke"]);
  const edit = await dialog(page, "Edit");
  await edit.getByLabel("Tier").selectOption("free");
  await button(edit, "Save").click();
  await expect(card(page, "Changes")).toContainText("pro → free");
  expect(await weir.api("GET /v1/clients/%20acme")).toMatchObject({ name: "Acme\nEurope" });

  await page.getByRole("link", { name: "Lift", exact: true }).click();
  await button(page, "Grant the lift").click();
  await expect(toast(page)).toContainText("The lift is granted");
  expect(await weir.check({ client: " acme" })).toHaveProperty("lift");
});
