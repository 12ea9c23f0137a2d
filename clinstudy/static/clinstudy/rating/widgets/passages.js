// Tags on passages of one response. Each run of text carries its place in the stored response, in code points.
// A passage is LETTER:START:END, which is also its first tag's item. Further tags on it add :2, :3 and so on.

import { $, $$, make } from "../dom.js";
import { ask } from "../notices.js";

const BAR_LINGERS = 400; // a tap on the bar may clear the selection before its click arrives

const length = (text) => [...text].length;
const startOf = (run) => Number(run.dataset.at);
const endOf = (run) => Number(run.dataset.to ?? startOf(run) + length(run.textContent));
const runsOf = (root) => $$("[data-at]", root);
const offsetsOf = (item) => item.split(":").slice(1, 3).map(Number);

// The start and end of what a range covers of one run, without white space at its ends. A run with `to` counts whole.
function coveredPart(range, run) {
  if (run.dataset.to) return [startOf(run), endOf(run)];
  const text = run.textContent;
  const node = run.firstChild;
  let from = range.comparePoint(node, 0) < 0 ? text.length : 0;
  let to = range.comparePoint(node, text.length) > 0 ? 0 : text.length;
  if (range.startContainer === node) from = range.startOffset;
  if (range.endContainer === node) to = range.endOffset;
  const inside = text.slice(from, to);
  const start = startOf(run) + length(text.slice(0, to - inside.trimStart().length));
  return inside.trim() ? [start, start + length(inside.trim())] : null;
}

function passageOf(range, response) {
  const runs = runsOf(response).filter((run) => range.intersectsNode(run));
  const parts = runs.map((run) => coveredPart(range, run)).filter(Boolean);
  return parts.length ? `${response.dataset.letter}:${parts[0][0]}:${parts.at(-1)[1]}` : null;
}

function rangeOf(start, end, response) {
  const runs = runsOf(response).filter((run) => endOf(run) > start && startOf(run) < end);
  const range = new Range();
  function point(run, offset, whole) {
    if (run.dataset.to) return [run, whole];
    const before = [...run.textContent].slice(0, Math.max(0, offset - startOf(run)));
    return [run.firstChild, before.join("").length];
  }
  if (runs.length) {
    range.setStart(...point(runs[0], start, 0));
    range.setEnd(...point(runs.at(-1), end, runs.at(-1).childNodes.length));
  }
  return range;
}

// The gaps between runs are markup or line breaks. Filling them keeps each letter at its stored offset.
function spacedText(runs) {
  const first = startOf(runs[0]);
  const letters = Array(endOf(runs.at(-1)) - first).fill(" ");
  for (const run of runs) {
    const text = run.dataset.to ? "·".repeat(endOf(run) - startOf(run)) : run.textContent;
    for (const [index, letter] of [...text].entries()) letters[startOf(run) - first + index] = letter;
  }
  return letters.join("");
}

// Every sentence, list item and table cell, for choosing a passage without selecting it.
function sentencesOf(response) {
  const blocks = new Map();
  for (const run of runsOf(response)) {
    const block = run.closest("p, li, td, th, pre");
    blocks.set(block, [...(blocks.get(block) ?? []), run]);
  }
  const sentences = [];
  for (const runs of blocks.values()) {
    const text = spacedText(runs);
    for (const { segment, index } of new Intl.Segmenter("en", { granularity: "sentence" }).segment(text)) {
      const start = startOf(runs[0]) + length(text.slice(0, index));
      const range = rangeOf(start, start + length(segment), response);
      const passage = passageOf(range, response);
      const words = range.toString().trim();
      if (passage) sentences.push(new Option(words.replace(/^(.{70}).+/su, "$1…"), passage));
    }
  }
  return sentences;
}

// Null unless the selection lies in this response alone.
function selectedPassage(response) {
  const selection = getSelection();
  if (selection.isCollapsed) return null;
  const range = selection.getRangeAt(0);
  const touched = $$(".response:not([hidden])").filter((each) => passageOf(range, each));
  return touched.length === 1 && touched[0] === response ? passageOf(range, response) : null;
}

// Resolves to the passage and the tag, or to null.
async function chooseFromSentences(response, names) {
  const from = make("select", { id: "tag-from" }, ...sentencesOf(response));
  const to = make("select", { id: "tag-to" }, ...sentencesOf(response));
  from.onchange = () => {
    to.selectedIndex = from.selectedIndex;
  };
  const field = (label, select) =>
    make("div", { className: "field" }, make("label", { htmlFor: select.id }, label), select);
  const hint = "Choose its sentences here, or select any words in the response itself.";
  const contents = [make("p", { className: "muted" }, hint), field("From", from), field("To", to)];
  const choices = [...names.map((name) => [name, name]), ["", "Cancel"]];
  const { letter } = response.dataset;
  const name = await ask(`Tag a passage of response ${letter}`, contents, choices);
  const offsets = [from, to].flatMap(({ value }) => offsetsOf(value));
  return name && offsets.length ? [`${letter}:${Math.min(...offsets)}:${Math.max(...offsets)}`, name] : null;
}

export function mount(element, question) {
  const response = element.closest(".response");
  const names = $$("datalist option", element).map((option) => option.value);
  const tags = () => question.answers().filter(({ item }) => item.startsWith(`${response.dataset.letter}:`));
  let drawn = "[]";
  let ranges = [];
  let bar;
  let closing = 0;

  function add(passage, name) {
    const items = names.map((_, index) => (index ? `${passage}:${index + 1}` : passage));
    const present = tags().filter(({ item }) => items.includes(item));
    const free = items.find((item) => present.every((tag) => tag.item !== item));
    if (free && present.every(({ value }) => value !== name)) question.give(name, { item: free });
  }

  // The bar sits above the answers, clear of the menu that a phone draws beside a selection.
  function offerBar() {
    const passage = selectedPassage(response);
    clearTimeout(closing);
    if (!passage) {
      closing = setTimeout(() => bar?.remove(), BAR_LINGERS);
      return;
    }
    function apply(name) {
      add(passage, name);
      getSelection().removeAllRanges();
      bar.remove();
    }
    const buttons = names.map((name) => make("button", { type: "button", onclick: () => apply(name) }, name));
    const properties = { className: "row tagbar", role: "group", ariaLabel: "Tag the selected passage" };
    $(".tagbar")?.remove();
    bar = make("div", { ...properties, onmousedown: () => false }, "Tag as", ...buttons);
    $(".dock").prepend(bar);
  }

  function listed({ item, value }, range) {
    function onclick() {
      $("[data-tag]", element).focus();
      question.give("", { item });
    }
    const remove = { type: "button", className: "quiet", ariaLabel: `Remove the tag ${value}`, onclick };
    const badge = make("span", { className: "badge warning" }, value);
    return make("li", {}, badge, make("q", { dir: "auto" }, range.toString()), make("button", remove, "Remove"));
  }

  function highlight(newRanges) {
    const others = [...(CSS.highlights?.get("tagged") ?? [])].filter((range) => !ranges.includes(range));
    ranges = newRanges;
    CSS.highlights?.set("tagged", new Highlight(...others, ...ranges));
  }

  $("[data-tag]", element).onclick = async () => {
    const chosen = await chooseFromSentences(response, names);
    if (chosen) add(...chosen);
  };
  document.addEventListener("selectionchange", offerBar, { signal: question.signal });
  question.signal.addEventListener("abort", () => highlight([]));

  return () => {
    const own = tags();
    const state = JSON.stringify(own.map(({ item, value }) => [item, value]));
    if (state === drawn) return; // redrawing would take the focus away
    drawn = state;
    highlight(own.map(({ item }) => rangeOf(...offsetsOf(item), response)));
    $("ul", element).replaceChildren(...own.map((tag, index) => listed(tag, ranges[index])));
  };
}
