// Tags on passages of one response.
// A passage is LETTER:START:END, which is also its first tag's item. Further tags on it add :2, :3 and so on.

import { $, $$, make } from "../dom.js";
import { ask } from "../notices.js";
import { highlighter, offsetsIn, rangeOf, sentencesOf, shortened } from "../text_ranges.js";

const BAR_LINGERS = 400; // a tap on the bar may clear the selection before its click arrives

const offsetsOf = (item) => item.split(":").slice(1, 3).map(Number);

function passageOf(range, response) {
  const offsets = offsetsIn(range, response);
  return offsets && [response.dataset.letter, ...offsets].join(":");
}

function sentenceOptions(response) {
  return sentencesOf(response).map(({ start, end }) => {
    const range = rangeOf(start, end, response);
    return new Option(shortened(range.toString().trim()), passageOf(range, response));
  });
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
  const from = make("select", { id: "tag-from" }, ...sentenceOptions(response));
  const to = make("select", { id: "tag-to" }, ...sentenceOptions(response));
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
  const highlight = highlighter("tagged", question.signal);
  let drawn = "[]";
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

  $("[data-tag]", element).onclick = async () => {
    const chosen = await chooseFromSentences(response, names);
    if (chosen) add(...chosen);
  };
  document.addEventListener("selectionchange", offerBar, { signal: question.signal });

  return () => {
    const own = tags();
    const state = JSON.stringify(own.map(({ item, value }) => [item, value]));
    if (state === drawn) return; // redrawing would take the focus away
    drawn = state;
    const ranges = own.map(({ item }) => rangeOf(...offsetsOf(item), response));
    highlight(ranges);
    $("ul", element).replaceChildren(...own.map((tag, index) => listed(tag, ranges[index])));
  };
}
