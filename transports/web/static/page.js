// Every page works without script, apart from attaching images. This adds the comforts.

import { setUpComposer } from "./composer.js";
import { announce, setUpForms } from "./forms.js";
import { keepLive } from "./live.js";

const one = (selector) => document.querySelector(selector);

document.documentElement.classList.add("has-script");

// A sign-in link stays out of the history, and reloading repeats neither an outcome nor a form.
const address = new URL(one("[data-shown-once]")?.dataset.shownOnce ?? location.href, location.href);
for (const name of ["token", "done", "reply_to"]) address.searchParams.delete(name);
history.replaceState(null, "", address);

if (one("#outcome")?.textContent) announce(one("#outcome").textContent);
if (matchMedia("(max-width: 64rem)").matches) one("[data-folds]")?.removeAttribute("open");

addEventListener("keydown", (event) => {
  const search = one("[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.select();
  }
});

const copy = one("[data-copy]");
copy?.addEventListener("click", async () => {
  const source = document.getElementById(copy.dataset.copy);
  getSelection().selectAllChildren(source);
  await navigator.clipboard?.writeText(source.textContent);
  announce(navigator.clipboard ? "Copied." : "Selected. Copy it with your keyboard.");
});

setUpForms();
if (one(".composer")) setUpComposer(one(".composer"));
if (one("#nav")) keepLive();
