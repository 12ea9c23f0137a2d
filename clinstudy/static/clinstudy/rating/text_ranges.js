// Between what is on screen and offsets in a stored text. Each run of text carries its offset, in code points.

import { $$ } from "./dom.js";

const length = (text) => [...text].length;
const startOf = (run) => Number(run.dataset.at);
const endOf = (run) => Number(run.dataset.to ?? startOf(run) + length(run.textContent));
const runsOf = (root) => $$("[data-at]", root);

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

// The start and end of what a range covers of a text, or null.
export function offsetsIn(range, root) {
  const runs = runsOf(root).filter((run) => range.intersectsNode(run));
  const parts = runs.map((run) => coveredPart(range, run)).filter(Boolean);
  return parts.length ? [parts[0][0], parts.at(-1)[1]] : null;
}

export function rangeOf(start, end, root) {
  const runs = runsOf(root).filter((run) => endOf(run) > start && startOf(run) < end);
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
export function sentencesOf(root) {
  const blocks = new Map();
  for (const run of runsOf(root)) {
    const block = run.closest("p, li, td, th, pre");
    if (!blocks.has(block)) blocks.set(block, []);
    blocks.get(block).push(run);
  }
  const sentences = [];
  const segmenter = new Intl.Segmenter("en", { granularity: "sentence" });
  for (const runs of blocks.values()) {
    let place = startOf(runs[0]);
    for (const { segment } of segmenter.segment(spacedText(runs))) {
      const words = segment.trim();
      const start = place + length(segment) - length(segment.trimStart());
      if (words) sentences.push({ start, end: start + length(words), words });
      place += length(segment);
    }
  }
  return sentences;
}

export const shortened = (words) => words.replace(/\s+/g, " ").replace(/^(.{70}).+/su, "$1…");

// Draws ranges in the style `::highlight(name)`. Returns a function that puts others in their place.
export function highlighter(name, signal) {
  let drawn = [];
  function draw(ranges) {
    if (!CSS.highlights) return;
    if (!CSS.highlights.has(name)) CSS.highlights.set(name, new Highlight());
    for (const range of drawn) CSS.highlights.get(name).delete(range);
    for (const range of ranges) CSS.highlights.get(name).add(range);
    drawn = ranges;
  }
  signal.addEventListener("abort", () => draw([]));
  return draw;
}
