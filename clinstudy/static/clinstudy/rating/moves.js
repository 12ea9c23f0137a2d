// Moving between steps, cases and pages. A move that has to wait is called off if the rater starts something else.

import { abstainFromTheRest, currentStep, form, loadWidgets, mountCase, showStep } from "./case.js";
import { $, $$, isTextField } from "./dom.js";
import { showStatus } from "./notices.js";
import { fetchPage, site } from "./server.js";

const RETRY = 2000;
const SETTLE = 350; // the second half of a double tap must not land on what has just appeared
const TRAIL_LENGTH = 100;
const PAGES_KEPT = 10;

const recentPages = new Map(); // by path, so that Back works without a connection
let outbox;
let ahead = {};
let latestMove = 0;
let settling = 0;

const pathOf = (address) => new URL(address, location).pathname;
const isCase = (address) => pathOf(address).startsWith(`${site.home}case/`);
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
// The steps by which the rater came here. The browser's history keeps it across a reload.
const trail = () => history.state?.trail ?? [];

export function startMoves(ratersOutbox) {
  outbox = ratersOutbox;
  document.addEventListener("click", ignoreRepeatedClick, { capture: true });
  document.addEventListener("click", onClick);
  document.addEventListener("submit", (event) => {
    // Finishing, signing out and returning a workbook all come after what is still unsaved.
    if (outbox.isEmpty()) return;
    event.preventDefault();
    whenSaved(() => event.target.requestSubmit(event.submitter));
  });
  document.addEventListener("focusin", ({ target }) => {
    if (isTextField(target)) stay();
  });
  if (!form()) return;
  addEventListener("popstate", () => {
    if (!location.hash) go(location.href, null);
  });
  if (!$("[role=alert]")) keepPage(location.pathname, document.cloneNode(true));
  enterCase();
  history.replaceState({ trail: trail() }, "", currentStep().dataset.here);
  offerBack();
}

function ignoreRepeatedClick(event) {
  const control = event.target.closest("button, a");
  const isPagingByKey = event.detail === 0 && control?.matches(".step [name=go]");
  if (control && !isPagingByKey && (event.detail > 1 || control.matches("[aria-disabled=true]"))) {
    event.preventDefault();
    event.stopPropagation();
  }
}

function onClick(event) {
  const button = event.target.closest("#case [name=go]");
  const link = event.target.closest("a[href^='/']");
  if (button) {
    event.preventDefault();
    const { back, skip } = currentStep().dataset;
    if (button.value === "back") go(trail().at(-1) ?? back, trail().slice(0, -1));
    if (button.value === "skip") goForward(skip);
    if (button.value === "outside") {
      abstainFromTheRest();
      goForward(form().dataset.onward);
    }
  } else if (link && !outbox.isEmpty() && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    whenSaved(() => location.assign(link.href));
  }
}

// Calls off the move that is waiting, if there is one.
function stay() {
  latestMove += 1;
  if (!form()) return;
  showStatus({ waitingForCase: false });
  hold({ answers: false, paging: false });
}

// Returns a function that says whether the move is still wanted.
function beginMove() {
  stay();
  // A tap on a button does not always take the focus, and the return to a text field is what calls a move off.
  if (isTextField(document.activeElement)) document.activeElement.blur();
  const move = latestMove;
  return () => move === latestMove;
}

async function whenSaved(action, isWanted = beginMove()) {
  await outbox.flush();
  if (isWanted()) action();
}

function hold({ answers, paging }) {
  const mark = (selector, held) => $$(selector).forEach((button) => button.setAttribute("aria-disabled", held));
  clearTimeout(settling);
  mark(".step [data-widget] button, [name=go][value=outside]", answers);
  mark(".step [name=go]", paging);
}

function goForward(address) {
  go(address, [...trail(), currentStep().dataset.here].slice(-TRAIL_LENGTH));
}

// `newTrail` is null when the browser's history has already moved.
async function go(address, newTrail) {
  const isWanted = beginMove();
  const { here, letters } = currentStep().dataset;
  const sameCase = pathOf(address) === pathOf(here);
  outbox.flush();
  if (!sameCase) {
    hold({ answers: true, paging: false });
    const page = isCase(address) && (await waitForCase(address, isWanted));
    if (!isWanted()) return;
    if (!page) return whenSaved(() => location.assign(address), isWanted);
    replaceCase(page);
  }
  showStep(new URL(address, location).searchParams.get("step"));
  if (newTrail) history.pushState({ trail: newTrail }, "", currentStep().dataset.here);
  offerBack();
  (sameCase ? $("legend", currentStep()) : $("h1")).focus({ preventScroll: true });
  if (!sameCase) scrollTo(0, 0);
  else if (letters !== currentStep().dataset.letters && $(".responses").getBoundingClientRect().top < 0) {
    $(".responses").scrollIntoView();
  }
  hold({ answers: true, paging: true });
  settling = setTimeout(() => hold({ answers: false, paging: false }), SETTLE);
}

function offerBack() {
  $("[name=go][value=back]", currentStep()).disabled = !trail().length && !currentStep().dataset.back;
}

async function waitForCase(address, isWanted) {
  const path = pathOf(address);
  let page = (path === ahead.path && (await ahead.page)) || (await fetchCase(address));
  page ??= recentPages.get(path) ?? null;
  while (page === null && isWanted()) {
    showStatus({ waitingForCase: true });
    await pause(RETRY);
    page = await fetchCase(address);
  }
  return page;
}

// As fetchPage. A case whose widgets cannot be loaded is left for the browser to open.
async function fetchCase(address) {
  const page = await fetchPage(address);
  if (!page) return page;
  if (!$("#case", page)) return false;
  try {
    await loadWidgets(page);
  } catch {
    return false;
  }
  keepPage(pathOf(address), page);
  return page;
}

function keepPage(path, page) {
  recentPages.delete(path);
  recentPages.set(path, page);
  if (recentPages.size > PAGES_KEPT) recentPages.delete(recentPages.keys().next().value);
}

function replaceCase(page) {
  // The status line stays, because a screen reader announces only changes to one that it already knows.
  const status = $("#status");
  const arriving = document.importNode($("#case", page), true);
  for (const field of $$("textarea", arriving)) field.value = field.defaultValue; // a copy keeps what was typed
  form().replaceWith(arriving);
  $("#status").replaceWith(status);
  showStatus({ waitingForCase: false });
  document.title = page.title;
  enterCase();
}

function enterCase() {
  mountCase(outbox, { onAnswer: stay, onStepDone: () => goForward(currentStep().dataset.onward) });
  const { onward } = form().dataset;
  ahead = isCase(onward) ? { path: pathOf(onward), page: fetchCase(onward) } : {};
}
