// Errors in one response, and omissions in the sources. analysis/questions/span/marks.py says how each is stored.

import { $, $$, make } from "../dom.js";
import { askAboutMark } from "../mark_dialog.js";
import { offerBesideSelections, selectedPassage, selectTappedSentences } from "../selections.js";
import { highlighter, offsetsIn, rangeOf, sentencesOf, shortened } from "../text_ranges.js";
import { currentMatch, reveal } from "./sources.js";
import { notesByItem } from "./span_notes.js";

const kindOf = ({ source }) => (source ? "omission" : "error");

function markIn({ item, value }) {
  const [source, start, end] = item.split(":").slice(-3).map(Number);
  const [severity, ...rest] = value.split(":");
  const categories = rest.join(":").split(";").map((name) => name.trim()).filter(Boolean);
  return { item, value, source, start, end, severity, categories };
}

export function mount(element, question) {
  const { signal } = question;
  const whole = element.dataset.item;
  const settings = JSON.parse($("script", element).textContent);
  const response = $(`.response[data-letter="${whole.split(":")[1]}"] .prose`);
  const texts = [response, ...(settings.omissions ? $$(".source-text") : [])];
  const highlights = { error: highlighter("error", signal), omission: highlighter("omission", signal) };
  const isShown = () => element.getClientRects().length > 0;
  const itemOf = ({ source, start, end }) => `${whole}:${source}:${start}:${end}`;
  const rangeFor = ({ source, start, end }) => rangeOf(start, end, texts[source]);
  const noteOn = (item) => notesByItem.get(whole)?.answers().find((each) => each.item === item)?.value ?? "";
  // A range's own text runs the lines of a source together.
  const quoteOf = (passage) => [...rangeFor(passage).cloneContents().childNodes].map(withBreak).join("").trim();
  const withBreak = (node) => node.textContent + (node.matches?.("p, li, div") ? " " : "");
  let drawn = "";

  function marks() {
    const own = question.answers().filter(({ item }) => item.startsWith(`${whole}:`)).map(markIn);
    return own.map((mark) => ({ ...mark, note: noteOn(mark.item) })).sort((a, b) =>
      a.source - b.source || a.start - b.start
    );
  }

  function store(item, value, note) {
    question.give(value, { item });
    if (note.trim() !== noteOn(item)) notesByItem.get(whole).give(note.trim(), { item });
    draw();
  }

  // The choice starts at what the rater last searched for, if anything.
  function sentencesFor(kind) {
    const sentences = texts.flatMap((text, source) => {
      const title = source && texts.length > 2 ? `${text.dataset.title}: ` : "";
      const own = kindOf({ source }) === kind ? sentencesOf(text) : [];
      return own.map((sentence) => ({ ...sentence, source, label: title + shortened(sentence.words) }));
    });
    const match = currentMatch();
    const found = texts.map((text) => match && offsetsIn(match, text));
    return { sentences, first: sentences.findIndex(({ source, end }) => found[source] && end > found[source][0]) };
  }

  async function edit(kind, passage) {
    const before = passage && marks().find(({ item }) => item === itemOf(passage));
    const where = passage ? { passage, quote: quoteOf(passage) } : sentencesFor(kind);
    const categories = kind === "error" ? settings.categories : settings.omission_categories;
    getSelection().removeAllRanges();
    const said = await askAboutMark({ title: `Mark an ${kind}`, ...where, categories, settings, before, signal });
    if (!said) return;
    const item = itemOf(said.passage);
    const value = said.categories.length ? `${said.severity}: ${said.categories.join("; ")}` : said.severity;
    // Sentences chosen from the lists may have a mark already, whose note the dialog did not show.
    store(item, value, before ? said.note : said.note || noteOn(item));
    $(`[data-mark=${kind}]`, element).focus({ preventScroll: true });
  }

  function listed(mark) {
    const kind = kindOf(mark);
    const quote = shortened(quoteOf(mark));
    const action = (label, onclick) =>
      make(
        "button",
        { type: "button", className: "quiet", ariaLabel: `${label} the ${kind}: ${quote}`, onclick },
        label,
      );
    function remove() {
      $(`[data-mark=${kind}]`, element).focus({ preventScroll: true });
      store(mark.item, "", "");
    }
    return make(
      "li",
      { className: kind },
      make("q", { dir: "auto", onclick: () => reveal(rangeFor(mark)) }, quote),
      make("span", { className: "about", dir: "auto" }, `${kind}, ${mark.value}`, mark.note && ` · ${mark.note}`),
      action("Change", () => edit(kind, mark)),
      action("Remove", remove),
    );
  }

  function draw() {
    const own = marks();
    const state = JSON.stringify([own, isShown()]);
    if (state === drawn) return; // redrawing would take the focus away
    drawn = state;
    // The sources are shared, so they show only the omissions of the response on screen.
    for (const [kind, highlight] of Object.entries(highlights)) {
      highlight(isShown() ? own.filter((mark) => kindOf(mark) === kind).map(rangeFor) : []);
    }
    $("ul", element).replaceChildren(...own.map(listed));
  }

  for (const button of $$("[data-mark]", element)) {
    const kind = button.dataset.mark;
    button.hidden = !texts.some((text, source) => kindOf({ source }) === kind && $("[data-at]", text));
    button.onmousedown = () => false; // keeps the selection
    button.onclick = () => {
      const passage = selectedPassage(texts);
      edit(kind, passage && kindOf(passage) === kind ? passage : null);
    };
  }
  function labelOf(passage) {
    const several = new Set($$("[data-widget=spans]").map(({ dataset }) => dataset.item.split(":")[0])).size > 1;
    return isShown() && `Mark as an ${kindOf(passage)}${several ? ` (${whole.split(":")[0]})` : ""}`;
  }
  offerBesideSelections(texts, labelOf, (passage) => edit(kindOf(passage), passage), signal);
  selectTappedSentences(texts, isShown, signal);
  return draw;
}
