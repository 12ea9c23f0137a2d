// What the page tells the rater, and what it asks them.

import { $, isTextField, make } from "./dom.js";

const UNSAVED = {
  saving: "Saving…",
  offline: "Not saved yet: no connection. Trying again…",
  undecided: "Not saved",
};
const state = { saving: $("#status")?.textContent ? "saved" : "", waitingForCase: false };

export function showStatus(change) {
  Object.assign(state, change);
  const waiting = state.waitingForCase && "No connection. Trying again…";
  const warning = state.unfinished ?? UNSAVED[state.saving] ?? waiting;
  const text = warning || (state.saving === "saved" ? "Saved" : "");
  if (!$("#status")) $("main").prepend(make("p", { id: "status", role: "status" }));
  if ($("#status").textContent !== text) $("#status").textContent = text;
  $("#status").className = warning ? "waiting" : "";
}

export function showProgress({ done, total }) {
  if (!$("#tally")) return;
  $("#tally").textContent = `${done} of ${total} done`;
  Object.assign($(".tally progress"), { max: total, value: done });
}

let lastQuestion = Promise.resolve();

// `choices` are pairs of a result and a button's label. Resolves to "" if the dialog is dismissed or withdrawn.
export function ask(title, contents, choices, signal) {
  lastQuestion = lastQuestion.then(() => (signal?.aborted ? "" : showDialog(title, contents, choices, signal)));
  return lastQuestion;
}

function showDialog(title, contents, choices, signal) {
  const dialog = $("#ask");
  const close = (result) => dialog.close(result);
  const withdraw = () => close("");
  // The buttons leave the focus where it is, so that a rater who types on is still in their text.
  const button = ([result, label]) => make("button", { onclick: () => close(result), onmousedown: () => false }, label);
  $("h2", dialog).textContent = title;
  $("div", dialog).replaceChildren(...contents);
  $(":scope > .row", dialog).replaceChildren(...choices.map(button));
  dialog.returnValue = "";
  // Setting `open` takes no focus. Otherwise the focus starts on the heading, so a stray Enter decides nothing.
  if (isTextField(document.activeElement)) dialog.open = true;
  else dialog.showModal();
  signal?.addEventListener("abort", withdraw);
  return new Promise((resolve) => {
    dialog.onclose = () => {
      signal?.removeEventListener("abort", withdraw);
      resolve(dialog.returnValue);
    };
  });
}

function quoted(label, value) {
  const text = make("bdi", {}, value || "(nothing)");
  return make("p", { className: "verbatim" }, make("strong", {}, `${label}: `), text);
}

export function askAboutConflict(entry, { current, subject, joinable }, signal) {
  const cause = `${subject} was changed in another tab, on another device or in Excel. Nothing was overwritten.`;
  const contents = [make("p", {}, cause), quoted("Saved", current.value), quoted("Just now", entry.value)];
  const choices = [
    ["saved", "Keep the saved one"],
    ["new", "Use the new one"],
  ];
  if (joinable) choices.push(["both", "Keep both"]);
  return ask(`Case ${entry.position} was changed elsewhere`, contents, choices, signal);
}

export function askAboutRefusal(entry, { refusal }, signal) {
  const advice = `${refusal} What you entered is kept in this browser until it is saved or you discard it.`;
  const contents = [make("p", {}, advice), quoted("You entered", entry.value)];
  const choices = [
    ["again", "Try again"],
    ["discard", "Discard it"],
  ];
  return ask(`Case ${entry.position} is not saved yet`, contents, choices, signal);
}
