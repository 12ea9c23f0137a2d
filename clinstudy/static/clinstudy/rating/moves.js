// Moving between steps, cases and pages. A move that has to wait is called off if the rater starts something else.

import { abstainFromTheRest, currentStep, form, isOpen, loadWidgets, mountCase } from "./case.js";
import { sheetOf, shownSteps, showStep, unfinished } from "./case.js";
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
const addressOf = (step) => step && `${form().dataset.path}?step=${step.dataset.step}`;
const here = () => addressOf(currentStep());
const fromHere = (step) => step.dataset.step - currentStep().dataset.step;
const nextStep = () => addressOf(shownSteps().find((step) => fromHere(step) > 0));
const stepBefore = () => addressOf(shownSteps().findLast((step) => fromHere(step) < 0)) ?? form().dataset.before;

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
    if (location.hash) return;
    if (mayLeave()) go(location.href, null);
    else history.pushState({ trail: trail() }, "", here());
  });
  if (!$("[role=alert]")) keepPage(location.pathname, document.cloneNode(true));
  enterCase();
  history.replaceState({ trail: trail() }, "", here());
  offerBack();
}

function ignoreRepeatedClick(event) {
  const control = event.target.closest("button, a, #case [type=checkbox]");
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
    if (!mayLeave()) return;
    const { following, onward } = form().dataset;
    const isCompletedSheet = sheetOf(currentStep()) && !isOpen(currentStep());
    if (button.value === "back") go(trail().at(-1) ?? stepBefore(), trail().slice(0, -1));
    if (button.value === "skip") goForward(nextStep() ?? (isCompletedSheet ? onward : following));
    if (button.value === "outside") {
      abstainFromTheRest();
      goForward(onward);
    }
  } else if (link && !outbox.isEmpty() && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    whenSaved(() => location.assign(link.href));
  }
}

// Half a number or half a ranking cannot be saved, so the rater is brought back to finish it or clear it.
function mayLeave() {
  if (isTextField(document.activeElement)) document.activeElement.blur();
  const question = unfinished();
  if (question) ($(".typed [type=text]", question) ?? question).focus();
  return !question;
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
  mark(".step [data-widget] :is(button, [type=checkbox]), [name=go][value=outside]", answers);
  form().classList.toggle("settling", paging);
  mark(".step [name=go]", paging);
}

function goForward(address) {
  go(address, [...trail(), here()].slice(-TRAIL_LENGTH));
}

// `newTrail` is null when the browser's history has already moved.
async function go(address, newTrail) {
  const isWanted = beginMove();
  const { letters } = currentStep().dataset;
  const sameCase = pathOf(address) === form().dataset.path;
  outbox.flush();
  if (!sameCase) {
    hold({ answers: true, paging: false });
    const page = isCase(address) && (await waitForCase(address, isWanted));
    if (!isWanted()) return;
    if (!page) return whenSaved(() => location.assign(address), isWanted);
    replaceCase(page);
  }
  showStep(new URL(address, location).searchParams.get("step"));
  if (newTrail) history.pushState({ trail: newTrail }, "", here());
  offerBack();
  (sameCase ? $("legend", currentStep()) : $("h1")).focus({ preventScroll: true });
  if (!sameCase) scrollTo(0, 0);
  else if (letters !== currentStep().dataset.letters || sheetOf(currentStep())) {
    if ($(".responses").getBoundingClientRect().top < 0) $(".responses").scrollIntoView();
  }
  hold({ answers: true, paging: true });
  settling = setTimeout(() => hold({ answers: false, paging: false }), SETTLE);
}

function offerBack() {
  $("[name=go][value=back]", currentStep()).disabled = !trail().length && !stepBefore();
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

// As fetchPage. A case that needs other styles, or whose widgets cannot be loaded, is left for the browser to open.
async function fetchCase(address) {
  const page = await fetchPage(address);
  if (!page) return page;
  const styles = (root) => $$("link[rel=stylesheet]", root).map((link) => link.getAttribute("href"));
  if (!$("#case", page) || styles(page).some((sheet) => !styles(document).includes(sheet))) return false;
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
  arriving.reset(); // a copy keeps what was typed or ticked
  form().replaceWith(arriving);
  $("#status").replaceWith(status);
  showStatus({ waitingForCase: false });
  document.title = page.title;
  enterCase();
}

function enterCase() {
  mountCase(outbox, { onAnswer: stay, onStepDone: () => goForward(nextStep() ?? form().dataset.onward) });
  const { onward } = form().dataset;
  ahead = isCase(onward) ? { path: pathOf(onward), page: fetchCase(onward) } : {};
}
