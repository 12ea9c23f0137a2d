// The case on screen: its steps, and the widgets by which it is answered.
//
// An element with `data-widget="NAME"`, `data-kind` and `data-item` is run by widgets/NAME.js. That module exports
// `mount(element, question)`, which returns a function that draws the current answer. `question` has:
//   value()                             the current answer, or ""
//   answers()                           every answer of this kind in the case, for a widget that makes its own items
//   give(value, {item, delay, timed})   saves an answer; `timed` records the active time with it
//   advance()                           moves on, if the step has all its answers
//   signal                              aborted when the case leaves the screen

import { $, $$ } from "./dom.js";
import { takeTime } from "./timer.js";

const modules = new Map();
let outbox;
let painters = [];
let onScreen = new AbortController();

export const form = () => $("#case");
export const currentStep = () => $(".step:not([hidden])");

const widgetsIn = (root) => $$("[data-widget]", root);
const questionOf = ({ dataset: { kind, item = "" } }) => ({ position: Number(form().dataset.position), kind, item });
const openWidgets = (step) => widgetsIn(step).filter((element) => !outbox.valueOf(questionOf(element)));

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
    const question = questionOf(element);
    return modules.get(element.dataset.widget).mount(element, {
      value: () => outbox.valueOf(question),
      answers: () => outbox.answersLike(question),
      give(value, { item = question.item, delay, timed } = {}) {
        onAnswer();
        outbox.put({ ...question, item }, value, { delay, milliseconds: timed ? takeTime() : 0 });
      },
      advance() {
        if (!openWidgets(currentStep()).length) onStepDone();
      },
      signal: onScreen.signal,
    });
  });
  // This comes last, because text that was typed before the script arrived was not written over what is waiting.
  outbox.showWaiting(position);
  paint();
}

export function paint() {
  if (!painters.length) return;
  for (const painter of painters) painter();
  for (const step of $$(".step")) {
    $("[name=go][value=skip]", step).textContent = openWidgets(step).length ? "Skip" : "Next";
  }
}

// Without a number, the first step that has no answer.
export function showStep(number) {
  const steps = $$(".step");
  const wanted = steps[number - 1] ?? steps.find((step) => openWidgets(step).length) ?? steps[0];
  for (const step of steps) step.hidden = step !== wanted;
  for (const response of $$(".response")) response.hidden = !wanted.dataset.letters.includes(response.dataset.letter);
}

export function abstainFromTheRest() {
  for (const element of $$(".step").flatMap(openWidgets)) {
    outbox.put(questionOf(element), element.dataset.abstain, { milliseconds: takeTime() });
  }
}
