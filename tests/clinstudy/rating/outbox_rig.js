// Outboxes with no page around them: tabs that share a storage, and a server that is only a list of revisions.

async function rig() {
  const { Outbox } = await import("/static/clinstudy/rating/outbox.js");
  const question = { position: 1, kind: "comment", item: "" };
  const server = { revisions: [], connection: "up" };
  const asked = [];

  async function send({ value, base }) {
    const current = () => ({ value: server.revisions.at(-1) ?? "", revision: server.revisions.length });
    if (server.connection === "down") return {};
    if (server.connection === "refusing") return { refusal: "Rating has closed." };
    const isStale = value !== current().value && base !== current().revision;
    if (!isStale && value !== current().value) server.revisions.push(value);
    if (server.connection === "replies are lost") return {};
    return isStale ? { current: current() } : { answer: current() };
  }

  // Without a decision, the tab's question stays open until it is withdrawn.
  function openTab({ decision, storage = sessionStorage } = {}) {
    const tab = { status: "" };
    function ask(entry, reply, signal) {
      asked.push([reply.current?.value ?? reply.refusal, entry.value]);
      return decision ?? new Promise((resolve) => (signal.onabort = () => resolve("")));
    }
    tab.outbox = new Outbox({
      prefix: "test:",
      storage,
      channel: new BroadcastChannel("test"),
      send,
      askAboutConflict: ask,
      askAboutRefusal: ask,
      onChange: (status) => (tab.status = status),
      times: { retry: 1, poll: 1, grace: 0, longest: 60_000 },
    });
    tab.outbox.showWaiting(question.position);
    tab.write = (value, options) => tab.outbox.put(question, value, options);
    tab.shows = () => tab.outbox.valueOf(question);
    return tab;
  }

  async function until(condition) {
    while (!condition()) await new Promise((resolve) => setTimeout(resolve));
  }

  return { server, asked, openTab, until };
}
