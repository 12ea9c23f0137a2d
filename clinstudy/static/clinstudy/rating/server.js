// The two requests that the page makes: saving an answer, and fetching a case.

import { $ } from "./dom.js";

const PATIENCE = 20_000;
const KEEPALIVE_LIMIT = 5000; // characters; browsers finish only small requests after their tab has closed

export const site = $("header.rater").dataset;

// Resolves to the reply that outbox.js describes.
export async function send({ position, kind, item, value, base, milliseconds }) {
  let reply, body;
  try {
    reply = await fetch(`${site.home}save/`, {
      method: "POST",
      headers: { Accept: "application/json", "X-CSRFToken": site.csrf },
      body: new URLSearchParams({ rater: site.rater, position, kind, item, value, base, milliseconds }),
      keepalive: value.length < KEEPALIVE_LIMIT,
      signal: AbortSignal.timeout(PATIENCE),
    });
    body = await reply.json();
  } catch {
    // A refusal with no reason means a stale form token, which any of our pages renews.
    if (reply?.status === 403) await fetchPage(`${site.home}about/`);
    return {};
  }
  const refused = reply.status >= 400 && reply.status < 500 && reply.status !== 429;
  return refused ? { ...body, refusal: body.detail } : body;
}

// Resolves to the page, to false if the server answered with another, or to null if it could not be reached.
export async function fetchPage(address) {
  try {
    const reply = await fetch(address, { headers: { Accept: "text/html" }, signal: AbortSignal.timeout(PATIENCE) });
    if (reply.status >= 500) return null;
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    const theirs = $("header.rater", page)?.dataset;
    if (theirs?.rater !== site.rater) return false;
    site.csrf = theirs.csrf;
    return !reply.redirected && page;
  } catch {
    return null;
  }
}
