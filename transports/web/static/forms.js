// Forms are sent in the background, so that a refusal appears beside what was typed and nothing is lost.

import { refresh } from "./live.js";
import { call } from "./server.js";

let toastTimer;

export function announce(sentence) {
  const toast = document.getElementById("outcome");
  toast.textContent = sentence;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast.replaceChildren(), 4000);
}

export function clearProblem(form) {
  form.querySelector("[role=alert]")?.remove();
  form.querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
}

// A refusal names its field first, in backticks.
export function showProblem(form, detail) {
  clearProblem(form);
  const problem = Object.assign(document.createElement("p"), { className: "problem", role: "alert" });
  const pieces = detail.split("`");
  problem.append(
    ...pieces.map((text, at) => (at % 2 ? Object.assign(document.createElement("code"), { textContent: text }) : text)),
  );
  const field = form.elements.namedItem(pieces[1]?.split(".")[0]);
  const setting = field?.closest?.(".setting");
  if (setting) setting.after(problem);
  else form.append(problem);
  if (field?.focus && field.type !== "hidden") {
    field.ariaInvalid = "true";
    field.focus();
  }
  problem.scrollIntoView({ block: "nearest" });
}

async function submit(form, button) {
  const fields = new URLSearchParams(new FormData(form));
  for (const { name, value } of form.querySelectorAll("[type=datetime-local]")) {
    if (value) fields.set(name, new Date(value).toISOString());
  }
  clearProblem(form);
  const answer = await call(button?.getAttribute("formaction") ?? form.getAttribute("action"), fields);
  if (!("stay" in form.dataset)) return location.assign(answer.location);
  if (answer.outcome) announce(answer.outcome);
  if (form.dispatchEvent(new CustomEvent("accepted", { cancelable: true, detail: fields }))) form.reset();
  const region = form.closest("[data-live]");
  if (region) {
    // Its card may go. The keyboard carries on from the list, never from the next card's button.
    region.tabIndex = -1;
    region.focus({ preventScroll: true });
  }
  refresh();
}

export function setUpForms() {
  // After the first half of a double click, the next card's button is under the pointer.
  addEventListener("click", (event) => {
    if (event.detail > 1 && event.target.closest("[data-live] button")) event.preventDefault();
  });
  addEventListener("submit", async (event) => {
    const form = event.target;
    if (form.method !== "post" || "native" in form.dataset) return;
    event.preventDefault();
    if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
    form.ariaBusy = "true";
    try {
      await submit(form, event.submitter);
    } catch (refusal) {
      showProblem(form, refusal.message);
      form.dispatchEvent(new CustomEvent("refused", { detail: refusal.code }));
    } finally {
      form.ariaBusy = null;
    }
  });
}
