// A question that is answered in words, which are saved at each pause in typing.

import { $ } from "../dom.js";
import { mountWaysOut, wasEnteredEarly } from "../ways_out.js";

const PAUSE = 1000;

export function mount(element, question) {
  const box = $("textarea", element);
  const ways = mountWaysOut(element, question, () => (box.value = ""));
  box.oninput = () => question.give(box.value, { delay: PAUSE, timed: true });
  if (wasEnteredEarly(element)) question.give(ways.early() ?? box.value);
  return () => {
    const isWayOut = ways.paint();
    // The box may hold a way out's own value for a moment, as "n/a" does on the way to a longer answer.
    if (box.value.trim() !== question.value().trim()) box.value = isWayOut ? "" : question.value();
  };
}
