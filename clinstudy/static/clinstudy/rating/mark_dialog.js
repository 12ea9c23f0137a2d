// The dialog in which a rater says what is wrong with a passage.

import { $, $$, make } from "./dom.js";

function ticks(type, name, legend, options, chosen) {
  const box = (value) => make("input", { type, name, value, checked: chosen.includes(value) });
  const labels = options.map((value) => make("label", { dir: "auto" }, box(value), value));
  return make("fieldset", { hidden: !options.length }, make("legend", {}, legend), ...labels);
}

function labelled(label, control) {
  return make("div", { className: "field" }, make("label", { htmlFor: control.id }, label), control);
}

// A passage ends in the text in which it starts, so the second list offers only what follows in that text.
function sentencePicker(sentences, first) {
  const from = make("select", { id: "mark-from" });
  const to = make("select", { id: "mark-to" });
  sentences.forEach(({ label }, index) => from.add(new Option(label, index, false, index === first)));
  from.onchange = () => {
    const following = sentences.slice(from.selectedIndex, from.selectedIndex + 50);
    const sameText = following.filter(({ source }) => source === following[0].source);
    to.replaceChildren(...sameText.map(({ label, end }) => new Option(label, end)));
  };
  from.onchange();
  const hint = make("p", { className: "muted small" }, "Choose sentences here, or first select words in the text.");
  return {
    contents: [hint, labelled("From", from), labelled("To", to)],
    passage: () => ({ ...sentences[from.selectedIndex], end: Number(to.value) }),
  };
}

// Give a `passage` with its `quote`, or else `sentences` to choose from, starting at `first`.
// Resolves to {passage, severity, categories, note}, or to null if the rater cancels.
export function askAboutMark({ title, passage, quote, sentences, first, categories, settings, before, signal }) {
  const { severities, notes, note_limit: maxLength } = settings;
  const picker = passage ? null : sentencePicker(sentences, first);
  const note = make("textarea", { id: "mark-note", rows: 2, dir: "auto", maxLength, value: before?.note ?? "" });
  const problem = make("p", { className: "problem", role: "alert" });
  const ticked = (name) => $$(`[name=${name}]:checked`, dialog).map(({ value }) => value);
  let answer;

  function save() {
    const [severity] = ticked("severity");
    const lacking = categories.length && !ticked("category").length ? "category" : !severity && "severity";
    if (lacking) {
      problem.textContent = `Choose a ${lacking}.`;
      return $(`[name=${lacking}]`, dialog).focus();
    }
    // The close event comes later, and could take the focus from wherever the rater's next key has put it.
    answer({ passage: passage ?? picker.passage(), severity, categories: ticked("category"), note: note.value });
    dialog.close();
  }

  const dialog = make(
    "dialog",
    { className: "marking", ariaLabel: title },
    make("h2", {}, title),
    ...(picker?.contents ?? [make("blockquote", { dir: "auto" }, quote.replace(/^(.{300}).+/su, "$1…"))]),
    ticks("checkbox", "category", "What kind?", categories, before?.categories ?? []),
    ticks("radio", "severity", "How serious?", severities, severities[1] ? [before?.severity] : severities),
    notes ? labelled("Note (optional)", note) : "",
    problem,
    make(
      "p",
      { className: "row" },
      make("button", { className: "primary", onclick: save }, "Save the mark"),
      make("button", { onclick: () => dialog.close() }, "Cancel"),
    ),
  );
  dialog.onkeydown = (event) => {
    event.stopPropagation(); // the page's own keys mean nothing here
    if (event.key !== "Enter" || !(event.target.matches("input") || event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    save();
  };
  document.body.append(dialog);
  dialog.showModal();
  signal.addEventListener("abort", () => dialog.close());
  return new Promise((resolve) => {
    answer = resolve;
    dialog.onclose = () => {
      dialog.remove();
      resolve(null);
    };
  });
}
