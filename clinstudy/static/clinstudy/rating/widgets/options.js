// One of a few options, each a button. Choosing one moves on.

import { $$ } from "../dom.js";

export function mount(element, question) {
  const buttons = $$("button", element);
  for (const button of buttons) {
    button.onclick = (event) => {
      event.preventDefault();
      question.give(button.value, { timed: true });
      question.advance();
    };
  }
  return () => {
    for (const button of buttons) button.setAttribute("aria-pressed", button.value === question.value());
  };
}
