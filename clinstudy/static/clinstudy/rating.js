// Improves the plain rating form. An answer waits in an outbox, kept in the browser, until the server has committed it.

if (!AbortSignal.timeout) throw new Error("This browser is too old for the script, and keeps the plain form.");

const $ = (selector, root = document) => root.querySelector(selector);
const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const site = $("header.rater").dataset;
const RETRY = 2000, TYPING = 1000, SETTLE = 350, IDLE = 120000, PATIENCE = 20000;

function stored(action) {
  try { return action(localStorage); } catch { return null; } // storage may be forbidden or full
}

// ---- The outbox

const prefix = `clinstudy:1:${site.rater}:`;
const known = new Map(); // the latest committed answers that this tab has seen
const outbox = (stored((store) => Object.keys(store).filter((id) => id.startsWith(prefix)).sort()
  .map((id) => ({ ...JSON.parse(store[id]), id, sent: true, kept: true }))) ?? []);
const keyOf = ({ position, kind, item }) => `${position}/${kind}/${item}`;
const waiting = (question) => outbox.filter((entry) => keyOf(entry) === keyOf(question));
const answerTo = (question) => waiting(question).at(-1) ?? known.get(keyOf(question));
let sending = null, typing = 0, stamp = 0;

function learn(answer) {
  if (answer.revision >= (known.get(keyOf(answer))?.revision ?? 0)) known.set(keyOf(answer), answer);
}

function keep(entry) {
  entry.kept = stored((store) => (store.setItem(entry.id, JSON.stringify(entry)), true));
}

function enqueue(question, value, milliseconds = "") {
  const { position, kind, item } = question, last = waiting(question).at(-1);
  // One that has been sent may have arrived, so it is never rewritten.
  if (last && !last.sent) Object.assign(last, { value, milliseconds: +last.milliseconds + +milliseconds || "" });
  else {
    stamp = Math.max(stamp + 1, Date.now());
    const base = last?.base ?? known.get(keyOf(question))?.revision ?? 0;
    outbox.push({ id: `${prefix}${stamp}:${Math.random()}`, position, kind, item, value, base, milliseconds });
  }
  keep(waiting(question).at(-1));
  say("Saving…", true);
}

function settle(entry) {
  outbox.splice(outbox.indexOf(entry), 1);
  stored((store) => store.removeItem(entry.id));
}

function flush() {
  clearTimeout(typing);
  typing = 0;
  return outbox.length ? (sending ??= drain().finally(() => { sending = null; })) : Promise.resolve();
}

async function drain() {
  let allSaved = true;
  while (outbox.length) {
    while (typing && outbox[0].kind === "comment") await pause(100); // or each letter would be a revision
    const entry = outbox[0], { position, kind, item } = entry;
    const { status, answer, current, progress, detail } = await send(entry);
    if (answer) {
      learn({ position, kind, item, ...answer });
      settle(entry);
      for (const later of waiting(entry)) keep(Object.assign(later, { base: answer.revision }));
      showProgress(progress);
    } else if (current) {
      learn({ position, kind, item, ...current });
      await resolveConflict(entry, current);
    } else if (status >= 400 && status < 500 && status !== 429 && detail) {
      say("Not saved", true);
      const advice = `${detail} What you entered is kept in this browser until it is saved or you discard it.`;
      const mine = waiting(entry).at(-1).value;
      if (await ask(`Case ${position} is not saved yet`, [note(advice), quoted(subjectOf(entry), mine)], ["Try again", "Discard it"]) === 1) {
        waiting(entry).forEach(settle);
        allSaved = false;
      }
    } else {
      say("Not saved yet: no connection. Trying again…", true);
      // A refusal with no reason means a stale form token, which any of our pages renews.
      if (status === 403) await fetchPage(`${site.home}about/`);
      await pause(RETRY);
    }
    paint();
  }
  say(allSaved ? "Saved" : "");
}

async function send(entry) {
  const { position, kind, item, value, base, milliseconds } = Object.assign(entry, { sent: true });
  try {
    const reply = await fetch(`${site.home}save/`, {
      method: "POST",
      headers: { Accept: "application/json", "X-CSRFToken": site.csrf },
      body: new URLSearchParams({ rater: site.rater, position, kind, item, value, base, milliseconds }),
      keepalive: value.length < 5000,
      signal: AbortSignal.timeout(PATIENCE),
    });
    return { ...await reply.json().catch(() => ({})), status: reply.status };
  } catch { return {}; }
}

async function resolveConflict(entry, current) {
  const mine = waiting(entry).at(-1).value;
  say("Not saved", true);
  const choice = mine.trim() === current.value ? 0 : await ask(
    `Case ${entry.position} was changed elsewhere`,
    [note(`${subjectOf(entry)} was changed in another tab, on another device or in Excel. Nothing was overwritten.`),
      quoted("Saved", current.value), quoted("Just now", mine)],
    ["Keep the saved one", "Use the new one", ...entry.kind === "comment" ? ["Keep both"] : []],
  );
  if (choice < 0) return; // sent again, and so asked again
  waiting(entry).forEach(settle);
  if (choice) enqueue(entry, choice === 2 ? `${current.value}\n\n${mine}` : mine, entry.milliseconds);
}

// ---- Telling and asking

let said = [$("#status")?.textContent ?? "", false];
const note = (text) => make("p", {}, text);
const quoted = (label, value) => make("p", { className: "verbatim" }, make("strong", {}, `${label}: `), make("bdi", {}, value || "(nothing)"));

function subjectOf({ kind, item }) {
  if (kind === "comment") return "Your comment";
  if (kind === "choice") return `Your choice between ${item.at(-2)} and ${item.at(-1)} (${item.slice(0, -3)})`;
  return `Your ${kind === "safety" ? "verdict" : kind} on response ${item[0]}`;
}

function say(text, unsaved = false) {
  said = [text, unsaved];
  const status = $("#status") ?? $("main").insertAdjacentElement("afterbegin", make("p", { id: "status", role: "status" }));
  if (status.textContent !== text) status.textContent = text;
  status.className = unsaved ? "waiting" : "";
}

function showProgress({ done, total }) {
  if (!$("#tally")) return;
  $("#tally").textContent = `${done} of ${total} done`;
  Object.assign($(".tally progress"), { max: total, value: done });
}

// Resolves to the index of the button pressed, or to -1. The focus starts on the heading, so a stray Enter decides nothing.
let asking = Promise.resolve();
const ask = (title, contents, labels) => asking = asking.then(() => new Promise((resolve) => {
  const dialog = $("#ask");
  Object.assign($("h2", dialog), { textContent: title, tabIndex: -1 });
  $("div", dialog).replaceChildren(...contents);
  $(":scope > .row", dialog).replaceChildren(...labels.map((label, index) => make("button", { onclick: () => dialog.close(index) }, label)));
  dialog.returnValue = "-1";
  dialog.onclose = () => resolve(+dialog.returnValue);
  dialog.showModal();
}));

// ---- Active time: the page is in view, and the rater has done something in the last two minutes

let active = 0, lastSign = performance.now(), inView = !document.hidden;
function tick() {
  if (inView) active += Math.min(performance.now() - lastSign, IDLE);
  lastSign = performance.now();
  inView = !document.hidden;
}
for (const sign of ["pointermove", "pointerdown", "keydown", "scroll", "visibilitychange"]) document.addEventListener(sign, tick, { passive: true });

function takeTime() {
  tick();
  const spent = Math.round(active);
  active = 0;
  return spent;
}

// ---- The case on screen

const form = () => $("#case");
const step = () => $(".step:not([hidden])");
const about = (kind, item = "") => ({ position: +form().dataset.position, kind, item });
const questionOf = ({ dataset }) => about(dataset.kind, dataset.item);
const pathOf = (address) => new URL(address, location).pathname;
let ahead = {}, settling = 0, moves = 0, tagger = null;

function paint() {
  if (!form()) return;
  for (const each of $$(".step")) {
    const value = answerTo(questionOf(each))?.value;
    for (const button of $$("[name=value]", each)) button.setAttribute("aria-pressed", button.value === value);
    $("[name=go][value=skip]", each).textContent = value ? "Next" : "Skip";
  }
  const comment = $("#comment"), text = answerTo(about("comment"))?.value ?? "";
  if (comment && comment.value.trim() !== text.trim()) comment.value = text;
  if (tagger || tagged().length) withTagger((module) => module.paint());
}

function tagged() {
  const here = [...known.values(), ...outbox].filter((each) => each.kind === "tag" && each.position === about().position);
  return [...new Set(here.map(({ item }) => item))].map((item) => answerTo(about("tag", item))).filter(({ value }) => value);
}

// Most cases are rated without tags, so that code is fetched when first needed.
function withTagger(action) {
  const tag = (item, value) => { enqueue(about("tag", item), value); paint(); flush(); };
  tagger ??= import("./rating-tags.js").then((module) => module.start({ $, $$, make, ask, tagged, tag }));
  tagger.then(action, () => say("Tagging could not be loaded. Reload the page.", true));
}

function enterCase() {
  for (const answer of JSON.parse($("#answers").textContent)) learn({ ...answer, position: about().position });
  const comment = $("#comment"); // it may have been typed in before this script arrived
  if (comment && (comment.value !== comment.defaultValue || "unsaved" in comment.dataset)) enqueue(about("comment"), comment.value);
  takeTime();
  paint();
  const { onward } = form().dataset;
  ahead = onward.includes("/case/") ? { path: onward, page: fetchPage(onward) } : {};
}

// Resolves to the page, to false if the server answered with another, or to null if it could not be reached.
async function fetchPage(address) {
  try {
    const reply = await fetch(address, { headers: { Accept: "text/html" }, signal: AbortSignal.timeout(PATIENCE) });
    if (reply.status >= 500) return null;
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    const theirs = $("header.rater", page)?.dataset;
    if (theirs?.rater !== site.rater) return false;
    site.csrf = theirs.csrf;
    return !reply.redirected && page;
  } catch { return null; }
}

// The second half of a double click must not answer the question that has just appeared.
function hold(milliseconds) {
  const mark = (held) => $$("[name=value], [value=outside]", form()).forEach((button) => button.setAttribute("aria-disabled", held));
  clearTimeout(settling);
  mark(true);
  if (milliseconds) settling = setTimeout(() => mark(false), milliseconds);
}

async function go(address, remember = true) {
  const move = ++moves, path = pathOf(address), before = step().dataset.letters;
  const sameCase = path === pathOf(step().dataset.here);
  flush();
  if (!sameCase) {
    hold();
    let page = path.includes("/case/") && (path === ahead.path && await ahead.page || await fetchPage(address));
    while (page === null && move === moves) {
      say(`No connection${outbox.length ? ": not saved yet" : ""}. Trying again…`, true);
      await pause(RETRY);
      page = await fetchPage(address);
    }
    if (!page) await flush();
    if (move !== moves) return;
    if (!page) return location.assign(address);
    // The status line stays, because a screen reader announces only changes to one that it already knows.
    const status = $("#status");
    form().replaceWith($("#case", page));
    $("#status").replaceWith(status);
    if (said[1] && !outbox.length) say("");
    document.title = page.title;
    enterCase();
  }
  const steps = $$(".step"), number = new URL(address, location).searchParams.get("step");
  const wanted = steps[number - 1] ?? steps.find((each) => !answerTo(questionOf(each))?.value) ?? steps[0];
  for (const each of steps) each.hidden = each !== wanted;
  for (const response of $$(".response")) response.hidden = !wanted.dataset.letters.includes(response.dataset.letter);
  if (remember) history.pushState(null, "", wanted.dataset.here);
  $(sameCase ? ".step:not([hidden]) legend" : "h1").focus({ preventScroll: true });
  if (!sameCase) scrollTo(0, 0);
  else if (before !== wanted.dataset.letters && $(".responses").getBoundingClientRect().top < 0) $(".responses").scrollIntoView();
  hold(SETTLE);
}

function press(button) {
  if (button.matches("[aria-disabled=true], :disabled")) return;
  let place = step().dataset[button.value];
  if (button.name === "value") {
    enqueue(questionOf(step()), button.value, takeTime());
    place = step().dataset.onward;
  } else if (button.value === "outside") {
    const open = $$(".step").map(questionOf).filter((question) => !answerTo(question)?.value);
    open.forEach((question, index) => enqueue(question, "abstain", index ? "" : takeTime()));
    place = form().dataset.onward;
  }
  paint();
  if (place) go(place);
}

function buttonFor(key) {
  const answers = $$("[name=value]", step());
  if (/^[0-9]$/.test(key)) return key === "0" ? answers.at(-1) : answers.slice(0, -1)[key - 1];
  if (key === "P" || key === "N") return $(`[name=go][value=${key === "P" ? "back" : "skip"}]`, step());
  return step().dataset.kind === "choice" && answers.find(({ value }) => value === (key === "T" ? "tie" : key));
}

// ---- Events

const root = document.documentElement.classList;
root.add("script");
root.toggle("keys", !stored((store) => store["clinstudy:no-keys"]));
if ($("#keys")) {
  $("#keys").checked = root.contains("keys");
  $("#keys").onchange = ({ target }) => stored((store) => { store["clinstudy:no-keys"] = target.checked ? "" : "1"; });
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("#case button"), link = event.target.closest("a[href^='/']");
  if (button?.name) {
    event.preventDefault();
    if (event.detail < 2 || button.name === "go") press(button);
  } else if (button && "tag" in button.dataset) withTagger((module) => module.choose(button.closest(".response")));
  else if (link && outbox.length && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    flush().then(() => location.assign(link.href));
  }
});

// Finishing, signing out and returning a workbook all come after what is still unsaved.
document.addEventListener("submit", (event) => {
  if (!outbox.length) return;
  event.preventDefault();
  flush().then(() => event.target.requestSubmit(event.submitter));
});

document.addEventListener("keydown", (event) => {
  if (!form() || $("dialog[open]") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.id === "comment") {
    if (event.key === "Escape") $("legend", step()).focus();
  } else if (root.contains("keys") && !event.repeat) {
    const key = event.key.toUpperCase(), target = key === "M" ? $("#comment") : buttonFor(key);
    if (!target) return;
    event.preventDefault();
    if (key === "M") target.focus(); else press(target);
  }
});

document.addEventListener("input", ({ target }) => {
  if (target.id !== "comment") return;
  enqueue(about("comment"), target.value);
  clearTimeout(typing);
  typing = setTimeout(flush, TYPING);
});

document.addEventListener("selectionchange", () => {
  if (tagger || !getSelection().isCollapsed && $(".tagging")) withTagger((module) => module.offer());
});
document.addEventListener("visibilitychange", flush);
addEventListener("beforeunload", (event) => outbox.some((entry) => !entry.kept) && event.preventDefault());
addEventListener("popstate", () => form() && !location.hash && go(location.href, false));
addEventListener("pageshow", (event) => event.persisted && location.reload());

if (form()) {
  enterCase();
  history.replaceState(null, "", step().dataset.here);
}
if (outbox.length) say("Saving…", true);
flush();
