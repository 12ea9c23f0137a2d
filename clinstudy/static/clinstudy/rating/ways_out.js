// "Not applicable" and "Outside my expertise", beside an answer that is typed or built up.

import { $$ } from "./dom.js";

// `onPick` clears what the way out replaces. `paint` returns whether the answer is one of them.
export function mountWaysOut(element, question, onPick) {
  const boxes = $$(".ways input", element);
  for (const box of boxes) {
    box.onclick = () => {
      const { checked } = box;
      onPick();
      question.give(checked ? box.value : "", { timed: true });
      if (checked) question.advance();
    };
  }
  return {
    // One that was ticked before this script arrived, or handed back by the server unsaved.
    early: () => boxes.find((box) => box.checked && box.value !== question.value())?.value,
    paint() {
      for (const box of boxes) box.checked = box.value === question.value();
      return boxes.some((box) => box.checked);
    },
  };
}

export function wasEnteredEarly(element) {
  const isChanged = (control) => control.value !== control.defaultValue || control.checked !== control.defaultChecked;
  return Boolean(element.closest("[data-unsaved]")) || $$("input, textarea", element).some(isChanged);
}
