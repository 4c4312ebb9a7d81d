import {
  ADMIN,
  button,
  card,
  dialog,
  expect,
  expectAccessible,
  open,
  ready,
  row,
  takeSecret,
  test,
  toast,
} from "../support/test.ts";

test("someone is invited, promoted and removed", async ({ page, visitor }) => {
  await open(page, "/settings/operators");
  const form = await dialog(page, "Invite someone");
  await form.getByLabel("Name").fill("on-call");
  await expectAccessible(page);
  await button(form, "Make the invitation").click();
  const link = await takeSecret(page);
  await expect(row(page, "on-call")).toContainText("Invited");

  const guest = await visitor();
  await open(guest, link);
  await guest.getByLabel("Password").first().fill(ADMIN.password);
  await guest.keyboard.press("Enter");
  await guest.getByRole("link", { name: "Settings" }).click();
  await expect(card(guest, "Your password")).toBeVisible();
  await expect(guest.getByRole("link", { name: "Operators" })).toHaveCount(0);
  await expect(button(guest, "Save")).toHaveCount(0);

  const role = await dialog(row(page, "on-call"), "Change role");
  await role.getByRole("radio", { name: "Operator" }).check();
  await button(role, "Save the role").click();
  await expect(toast(page)).toContainText("The role is changed");
  await open(guest, "/settings");
  await guest.getByLabel("Default tier").selectOption("free");
  await button(guest, "Save").click();
  await guest.getByRole("textbox", { name: "Reason" }).fill("Sign-ups are open");
  await button(guest, "Save").click();
  await expect(toast(guest)).toContainText("New clients now start in free");

  await button(await dialog(row(page, "on-call"), "Remove"), "Remove the operator").click();
  await expect(row(page, "on-call")).toHaveCount(0);
  await guest.goto("/settings");
  await expect(guest).toHaveURL(/sign-in/);
});

test("an operator changes their own password", async ({ page, weir }) => {
  await open(page, "/settings");
  const password = "another long password";
  await page.getByLabel("Current password").fill("not the password");
  await page.getByLabel("New password").fill(password);
  await button(page, "Change the password").click();
  await expect(page.getByLabel("Current password")).toHaveAttribute("aria-invalid", "true");
  await expectAccessible(page);
  await page.getByLabel("Current password").fill(ADMIN.password);
  await button(page, "Change the password").click();
  await expect(toast(page)).toContainText("Your password is changed");
  const signIn = await page.request.post("/v1/session", {
    data: { ...ADMIN, password },
    headers: { origin: weir.url },
  });
  await expect(signIn).toBeOK();
});

test("an observe token is made, used, heard from and revoked", async ({ page, request }) => {
  await open(page, "/settings/sources");
  await expect(page.getByText("Nothing has reported usage yet")).toBeVisible();
  await page.getByRole("link", { name: "API tokens" }).click();
  await ready(page);
  const form = await dialog(page, "New token");
  await form.getByLabel("Name").fill("Edge trial");
  await form.getByLabel("Observe only").check();
  await button(form, "Make the token").click();
  const token = await takeSecret(page);
  await expect(row(page, "Edge trial")).toContainText(/Observe.*Never/);
  expect(await page.content()).not.toContain(token);

  const send = (path: string, data: object) =>
    request.post(path, { data, headers: { authorization: `Bearer ${token}` } });
  await send("/v1/check", Array(25).fill({ client: "acme" }));
  await send("/v1/events", { id: "1", client: "acme", usd: "0.12" });
  await expect(row(page, "Edge trial")).not.toContainText("Never");
  await expect(row(card(page, "Observed"), "acme").getByRole("cell")).toHaveText(["acme", "rate_limited", "5"]);
  await expectAccessible(page);
  await open(page, "/settings/sources");
  await expect(row(page, "Edge trial")).toContainText("Reporting");
  await expectAccessible(page);

  await open(page, "/settings/tokens");
  await button(await dialog(page, "Revoke"), "Revoke the token").click();
  await expect(page.getByText("No tokens yet")).toBeVisible();
  expect((await send("/v1/check", { client: "acme" })).status()).toBe(401);
});
