// Options to tick: one, or several. Those that cannot be combined with another move on.

import { $, $$ } from "../dom.js";
import { wasEnteredEarly } from "../ways_out.js";

export function mount(element, question) {
  const { separator } = element.dataset;
  const boxes = $$("[type=radio], [type=checkbox]", element).filter((box) => box.value);
  const combines = (box) => "combines" in box.dataset;
  const chosen = () => (separator ? question.value().split(separator) : [question.value()]);

  function answerWith(box) {
    const ticked = boxes.filter((each) => each.checked && (combines(box) ? combines(each) : each === box));
    return ticked.map((each) => each.value).join(separator);
  }

  for (const box of boxes) {
    box.onclick = () => {
      question.give(answerWith(box), { timed: true });
      if (box.checked && !combines(box)) question.advance();
    };
  }
  $(".clear", element)?.addEventListener("click", () => {
    element.closest(".question").focus();
    if (question.value()) question.give("");
  });
  if (wasEnteredEarly(element)) {
    const ticked = boxes.filter((box) => box.checked);
    const newest = ticked.find((box) => !chosen().includes(box.value)) ?? ticked[0];
    question.give(newest ? answerWith(newest) : "");
  }
  return () => {
    const values = chosen();
    for (const box of boxes) box.checked = values.includes(box.value);
  };
}
