// Improves the plain rating form. If any module fails to load, the form is left as it is, and still works.

import { loadWidgets, paint, unfinished } from "./rating/case.js";
import { $, attempt, isTextField } from "./rating/dom.js";
import { startMoves } from "./rating/moves.js";
import { askAboutConflict, askAboutRefusal, showProgress, showStatus } from "./rating/notices.js";
import { Outbox } from "./rating/outbox.js";
import { send, site } from "./rating/server.js";

if (!AbortSignal.timeout) throw new Error("This browser is too old for the script, and keeps the plain form.");
await loadWidgets(document);

const prefix = `clinstudy:1:${site.rater}:`;
const outbox = new Outbox({
  prefix,
  storage: attempt(() => localStorage),
  channel: new BroadcastChannel(prefix),
  send,
  askAboutConflict,
  askAboutRefusal,
  onProgress: showProgress,
  onChange(saving) {
    showStatus({ saving });
    paint();
  },
});
addEventListener("storage", () => outbox.resume());
addEventListener("online", () => outbox.flush());
document.addEventListener("visibilitychange", () => outbox.flush());
addEventListener("beforeunload", (event) => {
  if (outbox.wouldBeLost() || unfinished()) event.preventDefault();
});
addEventListener("pageshow", (event) => {
  if (event.persisted) location.reload();
});

const features = document.documentElement.classList;
features.add("script");
features.toggle("keys", !attempt(() => localStorage["clinstudy:no-keys"]));
if ($("#keys")) {
  $("#keys").checked = features.contains("keys");
  $("#keys").onchange = ({ target }) => {
    attempt(() => localStorage.setItem("clinstudy:no-keys", target.checked ? "" : "1"));
  };
}

// A control lists its keys in `data-keys`. On a sheet, they work only in the current question.
document.addEventListener("keydown", (event) => {
  if (!$("#case") || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (isTextField(event.target)) {
    if (event.key === "Escape") (event.target.closest(".question") ?? $(".step:not([hidden]) legend")).focus();
    return;
  }
  if (!features.contains("keys") || event.repeat || $("dialog[open]")) return;
  const control = $(`[data-keys~="${CSS.escape(event.key)}" i]:not([hidden] *, .sheet .question:not(.current) *)`);
  if (!control) return;
  event.preventDefault();
  if (isTextField(control)) control.focus();
  else control.click();
});

startMoves(outbox);
outbox.flush();
