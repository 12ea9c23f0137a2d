// The case on screen: its steps, their questions, and the widgets by which those are answered.
//
// An element with `data-widget="NAME"`, `data-kind` and `data-item` is run by widgets/NAME.js. That module exports
// `mount(element, question)`, which returns a function that draws the current answer. `question` has:
//   value()                             the current answer, or ""
//   answers()                           every answer of this kind in the case, for a widget that makes its own items
//   give(value, {item, delay, timed})   saves an answer; `timed` records the active time with it
//   advance()                           moves on: down the sheet, or from a docked question to the next step
//   setUnfinished(reason)               says why what is entered cannot be saved yet, which keeps the rater here
//   signal                              aborted when the case leaves the screen

import { $, $$ } from "./dom.js";
import { showStatus } from "./notices.js";

const modules = new Map();
let outbox;
let painters = [];
let onScreen = new AbortController();

export const form = () => $("#case");
export const currentStep = () => $(".step:not([hidden])");
export const unfinished = () => $(".question[data-unfinished]:not([hidden])");
export const sheetOf = (step) => $(`.sheet[data-step="${step.dataset.step}"]`);
// Without those that a branch hides.
export const shownSteps = () => $$(".step").filter((step) => questionsOf(step).length);

const widgetsIn = (root) => $$("[data-widget]", root);
const inOrder = (selector) => $$(selector).sort((a, b) => a.dataset.step - b.dataset.step);
const keyOf = ({ kind, item = "" }) => ({ position: Number(form().dataset.position), kind, item });
const valueOf = (element) => outbox.valueOf(keyOf(element.dataset));
const questionsOf = (step) => $$(".question:not([hidden])", sheetOf(step) ?? step);
const isWanting = (question) => "required" in question.dataset && !valueOf(question);
export const isOpen = (step) => questionsOf(step).some(isWanting) || !questionsOf(step).some(valueOf);

// All are loaded before they are needed, since by then the connection may have dropped.
export async function loadWidgets(page) {
  const names = new Set(widgetsIn(page).map((element) => element.dataset.widget));
  await Promise.all([...names].map(async (name) => modules.set(name, await import(`./widgets/${name}.js`))));
}

export function mountCase(ratersOutbox, { onAnswer, onStepDone }) {
  outbox = ratersOutbox;
  onScreen.abort();
  onScreen = new AbortController();
  painters = [];
  const position = Number(form().dataset.position);
  outbox.learn(position, JSON.parse($("#answers").textContent));
  takeTime();
  painters = widgetsIn(form()).map((element) => {
    const key = keyOf(element.dataset);
    return modules.get(element.dataset.widget).mount(element, {
      value: () => outbox.valueOf(key),
      answers: () => outbox.answersLike(key),
      give(value, { item = key.item, delay, timed } = {}) {
        onAnswer();
        outbox.put({ ...key, item }, value, { delay, milliseconds: timed ? takeTime() : 0 });
      },
      advance() {
        if (element.closest(".sheet")) element.dispatchEvent(new Event("answered", { bubbles: true }));
        else if (!isOpen(currentStep())) onStepDone();
      },
      setUnfinished(reason) {
        const { dataset } = element.closest(".question");
        if (reason) dataset.unfinished = reason;
        else delete dataset.unfinished;
        paint();
      },
      signal: onScreen.signal,
    });
  });
  // This comes last, because text that was typed before the script arrived was not written over what is waiting.
  outbox.showWaiting(position);
  paint();
}

// A question comes after the one that opens it, so one pass settles branches of any depth.
function followBranches() {
  const hidden = new Set();
  for (const question of inOrder(".question[data-show-if]")) {
    const { answers, separator, ...opener } = JSON.parse(question.dataset.showIf);
    const value = hidden.has(`${opener.kind}/${opener.item}`) ? "" : outbox.valueOf(keyOf(opener));
    question.hidden = !(separator ? value.split(separator) : [value]).some((each) => answers.includes(each));
    if (question.hidden) hidden.add(`${question.dataset.kind}/${question.dataset.item}`);
  }
}

export function paint() {
  if (!painters.length) return;
  followBranches();
  for (const question of $$(".question")) question.classList.toggle("answered", Boolean(valueOf(question)));
  for (const painter of painters) painter();
  $("[name=go][value=skip]", currentStep()).textContent = isOpen(currentStep()) ? "Skip" : "Next";
  showStatus({ unfinished: unfinished()?.dataset.unfinished });
}

// That step or, if its branch hides it, the one before. Without a number, the first that is open.
export function showStep(number) {
  const shown = shownSteps();
  const numbered = shown.findLast((step) => Number(step.dataset.step) <= Number(number));
  const wanted = numbered ?? shown.find(isOpen) ?? shown[0] ?? currentStep();
  for (const step of $$(".step")) step.hidden = step !== wanted;
  for (const sheet of $$(".sheet")) sheet.hidden = sheet.disabled = sheet !== sheetOf(wanted);
  for (const response of $$(".response")) response.hidden = !wanted.dataset.letters.includes(response.dataset.letter);
  paint();
}

// Each answer repaints the branches, so a question that abstaining brings up is met in its turn.
export function abstainFromTheRest() {
  for (const question of inOrder(".question")) {
    if (question.hidden || !isWanting(question)) continue;
    outbox.put(keyOf(question.dataset), form().dataset.abstain, { milliseconds: takeTime() });
  }
}

// ---- Active time: the page is in view, and the rater has done something in the last two minutes.

const IDLE = 120_000;
let active = 0;
let lastSign = performance.now();
let inView = !document.hidden;

function tick() {
  if (inView) active += Math.min(performance.now() - lastSign, IDLE);
  lastSign = performance.now();
  inView = !document.hidden;
}

for (const sign of ["pointermove", "pointerdown", "keydown", "scroll", "visibilitychange"]) {
  document.addEventListener(sign, tick, { passive: true });
}

// The milliseconds since the last call.
function takeTime() {
  tick();
  const spent = Math.round(active);
  active = 0;
  return spent;
}
