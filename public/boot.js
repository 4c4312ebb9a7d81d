// Runs before the first paint, for the little that cannot wait for the WASM.
const root = document.documentElement;
root.dataset.skew = Number(root.dataset.now) - Date.now();
root.dataset.theme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";

let held;
addEventListener("input", ({ target }) => {
  target.form?.toggleAttribute("data-touched", true);
  target.removeAttribute("data-suggested");
});
addEventListener("submit", (event) => {
  if (event.target.dataset.send && !("ready" in root.dataset)) {
    event.preventDefault();
    held = event;
  }
});
addEventListener("ready", () => held?.target.requestSubmit(held.submitter));
// A page that Back brings from memory would show old figures, and forms that are still being sent.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

// Last, because it throws where storage is turned off.
root.dataset.theme = localStorage.getItem("weir-theme") ?? root.dataset.theme;
