// Choosing a passage with the mouse or a finger. `texts` are the response and then the case's sources, as elements.

import { $, make } from "./dom.js";
import { offsetsIn, rangeOf, sentencesOf } from "./text_ranges.js";

const LINGERS = 400; // a tap on the button may clear the selection before its click arrives
const CLEARANCE = 28; // a phone draws its handles just under a selection

// Null unless the selection lies in one of the texts alone.
export function selectedPassage(texts) {
  const selection = getSelection();
  if (selection.isCollapsed) return null;
  const range = selection.getRangeAt(0);
  const touched = texts.flatMap((text, source) => {
    const offsets = range.intersectsNode(text) && offsetsIn(range, text);
    return offsets ? [{ source, start: offsets[0], end: offsets[1] }] : [];
  });
  return touched.length === 1 ? touched[0] : null;
}

// Selecting exact words is fiddly with a finger, so a tap takes the whole sentence.
export function selectTappedSentences(texts, isActive, signal) {
  const holds = (box, { clientX: x, clientY: y }) => box.left <= x && x <= box.right && box.top <= y && y <= box.bottom;
  let finger = false;
  function select(event) {
    const block = finger && isActive() && event.target.closest("p, li, td, th, pre");
    if (!block) return;
    const ranges = sentencesOf(block).map(({ start, end }) => rangeOf(start, end, block));
    const range = ranges.find((each) => [...each.getClientRects()].some((box) => holds(box, event)));
    if (range) {
      getSelection().setBaseAndExtent(range.startContainer, range.startOffset, range.endContainer, range.endOffset);
    }
  }
  for (const text of texts) {
    text.addEventListener("pointerdown", ({ pointerType }) => (finger = pointerType === "touch"), { signal });
    text.addEventListener("click", select, { signal });
  }
}

// Puts a button under the selection. `labelOf(passage)` gives its words, or nothing if it is not to be offered.
export function offerBesideSelections(texts, labelOf, onChosen, signal) {
  const button = make("button", { type: "button", className: "primary", onmousedown: () => false });
  let closing = 0;
  function offer() {
    const passage = selectedPassage(texts);
    const label = passage && labelOf(passage);
    clearTimeout(closing);
    if (!label) {
      closing = setTimeout(() => button.remove(), LINGERS);
      return;
    }
    button.textContent = label;
    button.onclick = () => onChosen(passage);
    if (!$(".beside-selection")) $("main").append(make("div", { className: "beside-selection" }));
    const bar = $(".beside-selection");
    if (!button.isConnected) bar.append(button);
    const box = getSelection().getRangeAt(0).getBoundingClientRect();
    const within = (place, room) => `${Math.max(8, Math.min(place, room - 8))}px`;
    bar.style.left = within(box.left, innerWidth - bar.offsetWidth);
    bar.style.top = within(box.bottom + CLEARANCE, innerHeight - bar.offsetHeight);
  }
  // While the mouse is down, the button must not come between it and the text.
  const dragging = (on) => ({ target, pointerType }) => {
    if (pointerType === "mouse") {
      document.body.classList.toggle("selecting", on && !target.closest(".beside-selection"));
    }
  };
  document.addEventListener("pointerdown", dragging(true), { signal });
  document.addEventListener("pointerup", dragging(false), { signal });
  document.addEventListener("selectionchange", offer, { signal });
  document.addEventListener("scroll", offer, { signal, capture: true });
  signal.addEventListener("abort", () => button.remove());
}
