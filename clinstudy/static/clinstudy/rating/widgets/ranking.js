// The responses in order, tapped from the best. The last needs no tap, and nothing is saved before all have a place.

import { $, $$ } from "../dom.js";
import { mountWaysOut, wasEnteredEarly } from "../ways_out.js";

const ENDINGS = { one: "st", two: "nd", few: "rd", other: "th" };
const ordinal = (number) => number + ENDINGS[new Intl.PluralRules("en", { type: "ordinal" }).select(number)];

export function mount(element, question) {
  const buttons = $$(".picks button", element);
  const [level, rest, again] = $$(".ties button", element);
  let places = []; // the letters that are placed so far, in groups of equals
  let nextIsTied = false;
  const unplaced = () => buttons.map((button) => button.value).filter((letter) => !places.flat().includes(letter));

  function startAgain() {
    places = [];
    nextIsTied = false;
    question.setUnfinished("");
  }

  function finish() {
    const groups = [...places, unplaced()].filter((group) => group.length);
    question.give(groups.map((group) => group.sort().join("=")).join(">"), { timed: true });
    startAgain();
    question.advance();
  }

  for (const button of buttons) {
    button.onclick = () => {
      if (!unplaced().includes(button.value)) return;
      if (nextIsTied) places.at(-1).push(button.value);
      else places.push([button.value]);
      nextIsTied = false;
      if (unplaced().length > 1) question.setUnfinished("Not saved yet: finish the ranking, or start again");
      else finish();
    };
  }
  level.onclick = () => {
    nextIsTied = places.length > 0 && !nextIsTied;
    paint();
  };
  rest.onclick = () => {
    if (nextIsTied) places.at(-1).push(...unplaced());
    finish();
  };
  again.onclick = () => {
    if (places.length) startAgain();
    else if (question.value()) question.give("");
  };
  const ways = mountWaysOut(element, question, startAgain);
  if (wasEnteredEarly(element)) question.give(ways.early() ?? $("[type=text]", element).value);

  function paint() {
    const stored = ways.paint() ? [] : question.value().split(">").map((group) => group.split("="));
    const shown = places.length ? places : stored;
    for (const button of buttons) {
      const index = shown.findIndex((group) => group.includes(button.value));
      const place = index < 0 ? "" : ordinal(shown.slice(0, index).flat().length + 1);
      button.setAttribute("aria-pressed", index >= 0);
      $(".place", button).textContent = shown[index]?.length > 1 ? `tied ${place}` : place;
    }
    const next = nextIsTied ? `Choose the one tied with ${places.at(-1).join(" and ")}.` : "Choose the next best.";
    const prompt = places.length ? next : "Choose the best first.";
    if ($(".ties span", element).textContent !== prompt) $(".ties span", element).textContent = prompt;
    level.disabled = !places.length;
    level.setAttribute("aria-pressed", nextIsTied);
    rest.textContent = places.length ? "The rest are tied" : "All are tied";
    again.disabled = !places.length && !question.value();
  }
  return paint;
}
