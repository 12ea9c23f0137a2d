// A number within bounds. It is saved only when the rater leaves the box, since "2" may be the start of "25".

import { $ } from "../dom.js";
import { mountWaysOut, wasEnteredEarly } from "../ways_out.js";

const NUMBER = /^[+-]?(\d+|\d*[.,]\d+)$/;
const PERHAPS_THOUSANDS = /^[+-]?[1-9]\d{0,2},\d{3}$/;

export function mount(element, question) {
  const box = $("[type=text]", element);
  const { minimum, maximum, whole, bounds } = element.dataset;
  let isEdited = false;

  function settle() {
    isEdited = false;
    box.removeAttribute("aria-invalid");
    question.setUnfinished("");
  }

  function faultIn(text, number) {
    if (PERHAPS_THOUSANDS.test(text)) return "Write a decimal point, and no thousands separator.";
    const fits = number >= Number(minimum) && number <= Number(maximum);
    const isValid = NUMBER.test(text) && fits && (whole === undefined || Number.isInteger(number));
    return isValid ? "" : `Enter ${bounds}, or empty the box.`;
  }

  function save() {
    const text = box.value.trim().replace("−", "-");
    const number = Number(text.replace(",", "."));
    const fault = text && faultIn(text, number);
    if (fault) {
      box.setAttribute("aria-invalid", "true");
      question.setUnfinished(`Not saved. ${fault}`);
      return;
    }
    question.give(text && String(number), { timed: true });
    settle();
  }

  const ways = mountWaysOut(element, question, settle);
  box.oninput = () => {
    isEdited = true;
    question.setUnfinished("Not saved yet: press Enter after the number");
  };
  // Turning to another window is not finishing the number.
  box.onblur = () => isEdited && document.activeElement !== box && save();
  if (wasEnteredEarly(element)) {
    isEdited = !ways.early();
    if (ways.early()) question.give(ways.early());
    else if (document.activeElement === box) box.oninput();
    else save();
  }
  return () => {
    const isWayOut = ways.paint();
    if (!isEdited) box.value = isWayOut ? "" : question.value();
  };
}
