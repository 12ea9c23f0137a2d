// Answers wait here, in storage that all of a rater's tabs share, until the server has committed them.
//
// Any tab may send any entry, so a closed tab's answers still arrive. Tabs need no lock, because an entry is never
// rewritten and the server ignores a repeat. An entry names its question by `position`, `kind` and `item`, and has:
//   value, milliseconds   the answer, and the active time spent on it
//   base, over            the revision and the value that the rater was looking at; nothing else is replaced unasked
//   after                 the id of the entry that held `over`, if that was itself still waiting
//   due                   when it may be sent
// Entries left by release 0.1.0 have no `over`, `after` or `due`.

import { attempt } from "./dom.js";

// In milliseconds. `grace` is how long an entry is left to the tab that wrote it. No entry is due later than `longest`.
const TIMES = { retry: 2000, poll: 100, grace: 1500, longest: 5000 };
const UNANSWERED = { value: "", revision: 0 };

const keyOf = ({ position, kind, item }) => `${position}/${kind}/${item}`;
const questionOf = ({ position, kind, item }) => ({ position, kind, item });
const answerIn = (entry) => ({ ...questionOf(entry), value: entry.value, revision: entry.base, id: entry.id });
const timeSpent = (entries) => entries.reduce((sum, entry) => sum + Number(entry.milliseconds ?? 0), 0) || "";

export class Outbox {
  #parts;
  #times;
  #shown = new Map(); // by question: the answer as this tab shows it, with its entry's id while that waits
  #own = new Map(); // by id: when each entry that this tab wrote is due
  #unkept = new Map(); // by id: entries that the storage would not take
  #trouble = "";
  #discarded = false;
  #draining = null;
  #asking = null;
  #wake = () => {};

  // `onChange` is told "saving", "offline", "undecided", "saved", or "" if something was discarded.
  constructor({ times = TIMES, ...parts }) {
    this.#parts = parts;
    this.#times = times;
    parts.channel.onmessage = ({ data }) => this.#applySettlement(data);
  }

  // Takes in the answers that came with a case's page. The page may be older than what this tab knows.
  learn(position, answers) {
    for (const answer of answers.map((each) => ({ ...each, position }))) {
      if (answer.revision > this.#answerTo(answer).revision) this.#shown.set(keyOf(answer), answer);
    }
  }

  // Shows what is still waiting for a case, whichever tab it came from.
  showWaiting(position) {
    for (const entry of this.#entries().filter((each) => each.position === position)) {
      this.#shown.set(keyOf(entry), answerIn(entry));
    }
  }

  valueOf(question) {
    return this.#answerTo(question).value;
  }

  answersLike({ position, kind }) {
    return [...this.#shown.values()].filter((each) => each.position === position && each.kind === kind && each.value);
  }

  // With a delay, further changes within it take this one's place, so that each letter typed is not a revision.
  put(question, value, { milliseconds = 0, delay = 0 } = {}) {
    const entries = this.#entries();
    const shown = this.#answerTo(question);
    const unsent = entries.find((entry) => entry.id === shown.id && this.#isSurelyUnsent(entry, entries));
    const { base, over, after } = unsent ?? { base: shown.revision, over: shown.value, after: shown.id };
    const entry = { ...questionOf(question), id: this.#nextId(entries), value, base, over, after };
    this.#write({ ...entry, milliseconds: timeSpent([{ milliseconds }, unsent ?? {}]), due: Date.now() + delay });
    if (unsent) this.#remove(unsent.id);
    this.#shown.set(keyOf(entry), answerIn(entry));
    this.#discarded = false;
    this.resume();
  }

  isEmpty() {
    return !this.#entries().length;
  }

  wouldBeLost() {
    return this.#unkept.size > 0;
  }

  // Sends without further delay. Resolves when nothing is waiting.
  flush() {
    for (const id of this.#own.keys()) this.#own.set(id, 0);
    this.#wake();
    return this.resume();
  }

  // Call this when another tab has changed the storage.
  resume() {
    if (this.#asking && !this.#isWaiting(this.#asking.entry)) this.#asking.withdrawal.abort();
    if (!this.isEmpty()) this.#draining ??= this.#drain();
    if (this.#draining) this.#report();
    return this.#draining ?? Promise.resolve();
  }

  // ---- Storage

  #entries() {
    const { storage, prefix } = this.#parts;
    const ids = Object.keys(storage ?? {}).filter((id) => id.startsWith(prefix));
    const kept = ids.map((id) => attempt(() => ({ ...JSON.parse(storage.getItem(id)), id })));
    return [...kept.filter((entry) => entry?.kind), ...this.#unkept.values()].sort((a, b) => (a.id < b.id ? -1 : 1));
  }

  // Ids sort in the order of writing, even if the clock is put back.
  #nextId(entries) {
    const { prefix } = this.#parts;
    const latest = parseInt(entries.at(-1)?.id.slice(prefix.length)) || 0;
    return `${prefix}${Math.max(latest + 1, Date.now())}:${Math.random()}`;
  }

  #write(entry) {
    this.#own.set(entry.id, entry.due);
    try {
      this.#parts.storage.setItem(entry.id, JSON.stringify(entry));
    } catch {
      this.#unkept.set(entry.id, entry);
    }
  }

  #remove(id) {
    this.#own.delete(id);
    this.#unkept.delete(id);
    attempt(() => this.#parts.storage.removeItem(id));
  }

  #answerTo(question) {
    return this.#shown.get(keyOf(question)) ?? UNANSWERED;
  }

  #isWaiting({ id }) {
    return this.#entries().some((entry) => entry.id === id);
  }

  // The entries of one question go in order.
  #isReady(entry, entries) {
    const wait = (this.#own.get(entry.id) ?? (entry.due ?? 0) + this.#times.grace) - Date.now();
    const isDue = wait <= 0 || wait > this.#times.longest;
    return isDue && entries.find((other) => keyOf(other) === keyOf(entry)) === entry;
  }

  #isSurelyUnsent(entry, entries) {
    return this.#own.has(entry.id) && !this.#isReady(entry, entries);
  }

  // The first entry of a question, and the changes that the rater went on to make to it, up to another tab's.
  #withFollowers(entry) {
    const chain = [entry];
    for (const later of this.#entries().filter((each) => keyOf(each) === keyOf(entry) && each.id > entry.id)) {
      if (later.after !== chain.at(-1).id) break;
      chain.push(later);
    }
    return chain;
  }

  // ---- Sending

  async #drain() {
    do {
      const entries = this.#entries();
      const ready = entries.find((entry) => this.#isReady(entry, entries));
      await (ready ? this.#deliver(ready) : this.#pause(this.#times.poll));
    } while (!this.isEmpty());
    this.#draining = null;
    this.#trouble = "";
    this.#report();
  }

  // A reply has `answer` if it was saved, `current` if the base was stale, `refusal` if it cannot be saved, or none.
  async #deliver(entry) {
    let reply = await this.#parts.send(entry);
    if (reply.current && reply.current.value === entry.over?.trim() && this.#isWaiting(entry)) {
      reply = await this.#parts.send({ ...entry, base: reply.current.revision });
    }
    if (!this.#isWaiting(entry)) return;
    this.#trouble = "";
    if (reply.answer) {
      this.#settle([entry], { value: entry.value, revision: reply.answer.revision }, { progress: reply.progress });
    } else if (reply.current) {
      await this.#resolveConflict(entry, reply);
    } else if (reply.refusal) {
      await this.#resolveRefusal(entry, reply);
    } else {
      this.#trouble = "offline";
      this.#report();
      await this.#pause(this.#times.retry);
    }
  }

  async #resolveConflict(entry, reply) {
    const { current } = reply;
    const agrees = this.#withFollowers(entry).at(-1).value.trim() === current.value;
    const decision = agrees ? "saved" : await this.#ask(this.#parts.askAboutConflict, entry, reply);
    const chain = this.#withFollowers(entry); // the rater may have typed on in the meantime
    if (decision === "saved") this.#settle(chain, current);
    if (decision !== "new" && decision !== "both") return;
    const latest = chain.at(-1).value;
    const replacement = {
      ...questionOf(entry),
      id: `${entry.id}+`, // keeps its place in the queue
      value: decision === "both" ? `${current.value}\n\n${latest}` : latest,
      base: current.revision,
      over: current.value,
      milliseconds: timeSpent(chain),
      due: Date.now(),
    };
    this.#write(replacement);
    this.#settle(chain, answerIn(replacement));
  }

  async #resolveRefusal(entry, reply) {
    if ((await this.#ask(this.#parts.askAboutRefusal, entry, reply)) !== "discard") return;
    this.#settle(this.#withFollowers(entry), { value: entry.over ?? "", revision: entry.base }, { discarded: true });
  }

  // Every tab may ask. The first decision counts, and the others' questions are withdrawn.
  async #ask(asker, entry, reply) {
    this.#asking = { entry, withdrawal: new AbortController() };
    this.#trouble = "undecided";
    this.#report();
    const { signal } = this.#asking.withdrawal;
    const decision = await asker(this.#withFollowers(entry).at(-1), reply, signal);
    this.#asking = null;
    this.#trouble = "";
    return this.#isWaiting(entry) ? decision : null;
  }

  #settle(chain, answer, news = {}) {
    const settlement = { ids: chain.map(({ id }) => id), answer: { ...questionOf(chain[0]), ...answer }, ...news };
    this.#parts.channel.postMessage(settlement);
    this.#applySettlement(settlement);
  }

  // Only a tab that shows one of these entries takes the answer up. Nothing else changes under a rater's hands.
  #applySettlement({ ids, answer, progress, discarded }) {
    for (const id of ids) this.#remove(id);
    if (ids.includes(this.#answerTo(answer).id)) this.#shown.set(keyOf(answer), answer);
    if (discarded) this.#discarded = true;
    if (progress) this.#parts.onProgress(progress);
    this.resume();
    this.#report();
  }

  #report() {
    if (this.isEmpty()) this.#parts.onChange(this.#discarded ? "" : "saved");
    else this.#parts.onChange(this.#trouble || "saving");
  }

  #pause(milliseconds) {
    return new Promise((resolve) => {
      this.#wake = resolve;
      setTimeout(resolve, milliseconds);
    });
  }
}
