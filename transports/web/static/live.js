// Live updates: fetch this page again, and bring each `data-live` region into line, child by child.
// A hidden tab asks for nothing, since a browser has only six connections to a host.

import { call, fetchPage } from "./server.js";

const REFRESH_MS = 3000;
const TROUBLE = {
  401: "You are signed out. Reload to sign in again.",
  403: "You can no longer see this.",
  404: "This is gone.",
};

const asRendered = new WeakMap();
const messages = document.getElementById("messages");
const title = document.title;
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const seqs = (list) => [...list.querySelectorAll(":scope > [data-seq]")].map((each) => +each.dataset.seq);

let lastTookMs = 0;
let readUpTo;
let updating = Promise.resolve();

function showLocalTimes(root) {
  const now = new Date();
  for (const time of root.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    const format = { hour: "numeric", minute: "2-digit" };
    if (moment.toDateString() !== now.toDateString()) Object.assign(format, { month: "short", day: "numeric" });
    if (moment.getFullYear() !== now.getFullYear()) format.year = "numeric";
    time.textContent = formatter(format).format(moment);
    time.title = formatter({ dateStyle: "full", timeStyle: "long" }).format(moment);
  }
}

const formatters = new Map();
function formatter(format) {
  const key = JSON.stringify(format);
  if (!formatters.has(key)) formatters.set(key, new Intl.DateTimeFormat(undefined, format));
  return formatters.get(key);
}

function adopt(element) {
  asRendered.set(element, element.outerHTML);
  element.classList.add("new");
  showLocalTimes(element);
  return element;
}

function isBeingEdited(element) {
  const fields = [...element.querySelectorAll("input:not([type=hidden]), textarea")];
  return fields.some((field) => field === document.activeElement || field.value !== field.defaultValue);
}

function merge(region, fresh) {
  const focused = document.activeElement;
  const focusedChild = [...region.children].find((child) => child.contains(focused));
  const old = new Map([...region.children].map((child) => [child.id, child]));
  const wanted = [...fresh.children].map((child) => {
    const shown = old.get(child.id);
    return shown && (asRendered.get(shown) === child.outerHTML || isBeingEdited(shown)) ? shown : adopt(child);
  });
  if (region.dataset.live === "grows") {
    // What was paged back to stays, unless so much has arrived that it would leave a gap.
    const first = +wanted[0].dataset.seq;
    const earlier = [...region.children].filter((child) => +child.dataset.seq < first);
    if (seqs(region).at(-1) >= first - 1) wanted.unshift(...earlier);
    else showWayBack(fresh.ownerDocument);
  }
  const kept = new Set(wanted);
  for (const child of [...region.children]) if (!kept.has(child)) child.remove();
  wanted.forEach((child, at) => {
    if (region.children[at] !== child) region.insertBefore(child, region.children[at] ?? null);
  });
  if (focusedChild && document.activeElement !== focused) {
    const stops = (child) => (child ? [child, ...child.querySelectorAll("a, button, input, summary")] : []);
    const successor = wanted.find((child) => child.id === focusedChild.id);
    stops(successor)[stops(focusedChild).indexOf(focused)]?.focus({ preventScroll: true });
  }
}

function showWayBack(page) {
  document.getElementById("earlier")?.remove();
  messages.before(...page.querySelectorAll("#earlier"));
}

async function update() {
  const began = performance.now();
  const trouble = document.getElementById("offline");
  try {
    const page = await fetchPage(location.href);
    for (const region of document.querySelectorAll("[data-live]")) {
      const fresh = page.getElementById(region.id);
      if (fresh) merge(region, fresh);
    }
    trouble.textContent = "";
    lastTookMs = performance.now() - began;
    await settle();
  } catch (error) {
    trouble.textContent = TROUBLE[error.status] ?? "The server cannot be reached. Trying again…";
  }
}

// One at a time, so that an old answer never overwrites a newer one.
export function refresh() {
  return (updating = updating.then(update));
}

async function settle() {
  const count = document.querySelector("#nav-review .count")?.textContent;
  document.title = count ? `(${count}) ${title}` : title;
  const unread = document.querySelector(".mark-read");
  const upTo = unread?.elements.up_to.value;
  if (unread && upTo !== readUpTo && !document.hidden) {
    await call(unread.getAttribute("action"), new URLSearchParams(new FormData(unread)));
    readUpTo = upTo;
    refresh();
  }
}

function visibilityChange() {
  return new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}

async function refreshNowAndThen() {
  for (;;) {
    await pause(Math.max(REFRESH_MS, 10 * lastTookMs));
    if (document.hidden) await visibilityChange();
    await refresh();
  }
}

async function followMessages() {
  let waiting;
  document.addEventListener("visibilitychange", () => waiting?.abort());
  for (;;) {
    if (document.hidden) await visibilityChange();
    waiting = new AbortController();
    const after = Math.max(0, ...seqs(messages));
    try {
      const { news } = await call(`${messages.dataset.channel}/wait?after=${after}`, null, { signal: waiting.signal });
      if (news) await refresh();
      await pause(news && seqs(messages).some((seq) => seq > after) ? 2 * lastTookMs : 1000);
    } catch {
      await pause(1000);
    }
  }
}

function goBack(event) {
  const link = event.target.closest("a");
  if (link?.matches(".quote") && document.getElementById(link.hash.slice(1))) {
    event.preventDefault();
    location.hash = link.hash;
  } else if (link?.matches(".own #earlier a")) {
    event.preventDefault();
    updating = updating.then(() => showEarlier(link)).catch(() => location.assign(link.href));
  }
}

async function showEarlier(link) {
  if (!link.isConnected) return;
  const page = await fetchPage(link.href);
  messages.prepend(...[...page.querySelectorAll("#messages > [data-seq]")].map(adopt));
  showWayBack(page);
  (document.querySelector("#earlier a") ?? messages.closest(".stream")).focus({ preventScroll: true });
}

export function keepLive() {
  for (const child of document.querySelectorAll("[data-live] > *")) asRendered.set(child, child.outerHTML);
  showLocalTimes(document);
  addEventListener("click", goBack);
  settle().catch(() => {}); // The next refresh tries again.
  refreshNowAndThen();
  if (messages?.dataset.channel) followMessages();
}
