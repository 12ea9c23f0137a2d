// Follows an answer as the worker writes it, and reshades a turn in place.
"use strict";

const POLL_MS = 300;
const shades = new Map(); // by the turn's id

// Returns whether the turn is worth asking for again.
async function refresh(id) {
  const shade = shades.get(id) ?? "";
  try {
    const address = `${document.getElementById(id).dataset.turn}?${new URLSearchParams({ shade })}`;
    const response = await fetch(address, { redirect: "manual" });
    if (response.status >= 500 || response.status === 429) return true;
    if (!response.ok) return location.reload(); // signed out, or the chat was deleted
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById(id);
    if (shade !== (shades.get(id) ?? "")) return true; // overtaken by a later choice
    show(document.getElementById(id), fresh);
    return fresh.hasAttribute("aria-busy");
  } catch {
    return true; // The server is out of reach for the moment.
  }
}

// Only the parts that changed are replaced, so that Stop and the names take a click while the text and scores move.
function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  const sameShape = old.cloneNode().isEqualNode(fresh.cloneNode()) && old.childNodes.length === fresh.childNodes.length;
  if (sameShape) [...fresh.childNodes].forEach((part, index) => update(old.childNodes[index], part));
  else old.replaceWith(fresh);
}

function show(turn, fresh) {
  const controls = () => [...turn.querySelectorAll("a, button")];
  const focused = controls().indexOf(document.activeElement);
  [...fresh.children].forEach((part, index) => update(turn.children[index], part));
  if (!fresh.hasAttribute("aria-busy")) turn.removeAttribute("aria-busy");
  controls()[focused]?.focus({ preventScroll: true });
}

async function keepUp(id) {
  if (await refresh(id)) setTimeout(keepUp, POLL_MS, id);
}

for (const turn of document.querySelectorAll("[data-turn][aria-busy]")) keepUp(turn.id);

document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-shade]");
  if (!link) return;
  event.preventDefault();
  const { id } = link.closest("[data-turn]");
  shades.set(id, link.dataset.shade);
  refresh(id);
});
