// A screen's questions, beside the text. Keys answer the current one, and the mark then moves down.
// After the last it rests on the button that leaves the screen, so that a key too many answers nothing.

import { $, $$, isTextField } from "../dom.js";

export function mount(sheet, { signal }) {
  const step = $(`.step[data-step="${sheet.dataset.step}"]`);
  const leave = $("[name=go][value=skip]", step);
  const questions = () => $$(".question:not([hidden])", sheet);
  const current = () => $(".question.current", sheet);
  const boxOf = (question) => question && $(".typed :is(textarea, [type=text])", question);
  let lastKey = ""; // empty if the pointer was used since
  let wasShown = false;

  function mark(question) {
    current()?.classList.remove("current");
    question?.classList.add("current");
  }

  function goTo(question) {
    mark(question);
    (boxOf(question) ?? question ?? leave).focus({ preventScroll: true });
    // The question after it comes into view first, so that the rater can read ahead.
    const following = question && questions()[questions().indexOf(question) + 1];
    for (const each of [following, question]) each?.scrollIntoView({ block: "nearest" });
  }

  const after = (question) => questions()[questions().indexOf(question) + 1];

  function onKey(event) {
    const { key, target } = event;
    lastKey = key;
    if (sheet.hidden || $("dialog:modal") || event.altKey || event.isComposing) return;
    const isInside = sheet.contains(target);
    if (key === "Enter" && current() && (isInside || target.matches("body, h1, legend"))) {
      const isWriting = target.matches("textarea") && target.value && !event.ctrlKey && !event.metaKey;
      if (isWriting || target.matches("button, a, summary, select")) return;
      event.preventDefault();
      if (event.repeat) return;
      const question = current();
      if (isTextField(target)) target.blur(); // which saves a number
      goTo("unfinished" in question.dataset ? question : after(question));
    } else if (key === "ArrowDown" && isInside && target.matches(".question, [type=text]")) {
      event.preventDefault();
      goTo(after(current()));
    } else if (key === "ArrowUp" && (target === leave || (isInside && target.matches(".question, [type=text]")))) {
      event.preventDefault();
      goTo(questions().at(current() ? Math.max(questions().indexOf(current()) - 1, 0) : -1));
    } else if (/^[\d.,-]$/.test(key) && !isTextField(target) && !event.ctrlKey && !event.metaKey) {
      // A number that is typed at its question goes into its box. Otherwise its 0 would be taken for abstaining.
      if (!boxOf(current())?.matches("input")) return;
      event.stopPropagation();
      boxOf(current()).focus();
      boxOf(current()).select();
    }
  }

  document.addEventListener("keydown", onKey, { capture: true, signal });
  document.addEventListener("pointerdown", () => (lastKey = ""), { capture: true, signal });
  sheet.addEventListener("focusin", ({ target }) => mark(target.closest(".question")));
  sheet.addEventListener("answered", ({ target }) => {
    const next = after(target.closest(".question"));
    // Nothing scrolls under a pointer, and arrows only go through one question's options.
    if (!lastKey) mark(next);
    else if (!lastKey.startsWith("Arrow")) goTo(next);
  });

  return () => {
    const arrived = !sheet.hidden && !wasShown;
    wasShown = !sheet.hidden;
    if (sheet.hidden) return;
    const open = questions().filter((question) => !question.matches(".answered"));
    if (arrived || current()?.hidden) mark(open[0] ?? questions()[0]);
    if (arrived && current()) sheet.scrollTop = current().offsetTop;
    const left = open.filter((question) => "required" in question.dataset).length;
    $(".left", step).textContent = left ? `${left} to answer` : "";
    leave.classList.toggle("quiet", left > 0);
    leave.classList.toggle("primary", !left);
  };
}
