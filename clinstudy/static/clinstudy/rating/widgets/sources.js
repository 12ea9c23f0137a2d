// The pane of a case's sources: finding words in them, and going from one to another. It takes no answer.

import { $, $$, make } from "../dom.js";
import { highlighter } from "../text_ranges.js";

const MOST_MATCHES = 1000;
let current = null;

// A case with sources may follow one without, whose page came without their styles.
if (!$("link[href$='rating-sources.css']")) {
  document.head.append(make("link", { rel: "stylesheet", href: new URL("../../rating-sources.css", import.meta.url) }));
}

export const currentMatch = () => current;

// Scrolls a source's pane alone, so that the response stays where it is.
export function reveal(range) {
  const line = range.startContainer.parentElement;
  const pane = line.closest(".source-texts");
  if (!pane) return line.scrollIntoView({ block: "nearest" });
  pane.scrollTop += range.getBoundingClientRect().top - pane.getBoundingClientRect().top - pane.clientHeight / 3;
}

function matchesOf(words, pane) {
  const ranges = [];
  const pattern = new RegExp(words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+"), "giu");
  for (const { firstChild: line } of words ? $$("[data-at]", pane) : []) {
    for (const { 0: found, index } of line.data.matchAll(pattern)) {
      const range = new Range();
      range.setStart(line, index);
      range.setEnd(line, index + found.length);
      if (ranges.push(range) === MOST_MATCHES) return ranges;
    }
  }
  return ranges;
}

export function mount(element, { signal }) {
  const field = $("[type=search]", element);
  const pane = $(".source-texts", element);
  const highlightAll = highlighter("match", signal);
  const highlightOne = highlighter("current-match", signal);
  let matches = [];
  let place = 0;
  current = null;

  function show(step) {
    place = (place + step + matches.length) % matches.length || 0;
    current = matches[place] ?? null;
    highlightAll(matches.filter((range) => range !== current));
    highlightOne(current ? [current] : []);
    const count = `${place + 1} of ${matches.length}${matches.length === MOST_MATCHES ? "+" : ""}`;
    $("output", element).textContent = current ? count : field.value.trim() && "None";
    if (current) reveal(current);
  }

  field.oninput = () => {
    matches = matchesOf(field.value.trim(), pane);
    place = 0;
    show(0);
  };
  field.onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== "Escape") return;
    event.preventDefault(); // one would send the case's form, and the other clear the words
    event.stopPropagation();
    if (event.key === "Enter") show(event.shiftKey ? -1 : 1);
    else pane.focus({ preventScroll: true });
  };
  for (const button of $$("[data-by]", element)) {
    // A quick second click, which the page ignores on an answer, is meant here.
    button.onpointerup = () => show(Number(button.dataset.by));
    button.onclick = ({ detail }) => detail || show(Number(button.dataset.by));
  }
  $$(".source-titles button", element).forEach((button, index) => {
    button.onclick = () => {
      pane.scrollTop += pane.children[index].getBoundingClientRect().top - pane.getBoundingClientRect().top;
    };
  });
  const larger = $(".larger", element);
  larger.onclick = () => larger.setAttribute("aria-pressed", larger.ariaPressed !== "true");

  // The responses scroll in a pane too, so each step starts at the top of its own.
  let letters;
  return () => {
    const now = $(".step:not([hidden])").dataset.letters;
    if (now !== letters) $(".reading").scrollTop = 0;
    letters = now;
  };
}
