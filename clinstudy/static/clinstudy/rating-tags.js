// Tagging passages. Each run of text carries its place in the stored response, in code points (see markdown.py).

const length = (text) => [...text].length;
const startOf = (run) => +run.dataset.at;
const endOf = (run) => +(run.dataset.to ?? startOf(run) + length(run.textContent));
const runsOf = (root) => [...root.querySelectorAll("[data-at]")];

// The stretch of the stored response that a range on screen covers, without white space at its ends.
function passageOf(range, response) {
  const covered = runsOf(response).filter((run) => range.intersectsNode(run)).flatMap((run) => {
    const text = run.textContent, node = run.firstChild;
    if (run.dataset.to) return [[startOf(run), endOf(run)]];
    const from = range.startContainer === node ? range.startOffset : range.comparePoint(node, 0) < 0 ? text.length : 0;
    const to = range.endContainer === node ? range.endOffset : range.comparePoint(node, text.length) > 0 ? 0 : text.length;
    const inside = text.slice(from, to), start = startOf(run) + length(text.slice(0, to - inside.trimStart().length));
    return inside.trim() ? [[start, start + length(inside.trim())]] : [];
  });
  return covered.length ? `${response.dataset.letter}:${covered[0][0]}:${covered.at(-1)[1]}` : null;
}

function rangeOf(start, end, response) {
  const runs = runsOf(response).filter((run) => endOf(run) > start && startOf(run) < end), range = new Range();
  const point = (run, offset, whole) => run.dataset.to
    ? [run, whole]
    : [run.firstChild, [...run.textContent].slice(0, Math.max(0, offset - startOf(run))).join("").length];
  if (runs.length) {
    range.setStart(...point(runs[0], start, 0));
    range.setEnd(...point(runs.at(-1), end, runs.at(-1).childNodes.length));
  }
  return range;
}

// Every sentence, list item and table cell, for choosing a passage without selecting it.
function sentencesOf(response) {
  const blocks = new Map(), sentences = [];
  for (const run of runsOf(response)) {
    const block = run.closest("p, li, td, th, pre");
    blocks.set(block, [...blocks.get(block) ?? [], run]);
  }
  for (const runs of blocks.values()) {
    // The gaps between runs are markup or line breaks. Filling them keeps each letter at its stored offset.
    const first = startOf(runs[0]), letters = Array(endOf(runs.at(-1)) - first).fill(" ");
    for (const run of runs) {
      [...run.dataset.to ? "·".repeat(endOf(run) - startOf(run)) : run.textContent].forEach((letter, n) => { letters[startOf(run) - first + n] = letter; });
    }
    const text = letters.join("");
    for (const { segment, index } of new Intl.Segmenter("en", { granularity: "sentence" }).segment(text)) {
      const start = first + length(text.slice(0, index)), range = rangeOf(start, start + length(segment), response);
      const item = passageOf(range, response);
      if (item) sentences.push(new Option(range.toString().trim().replace(/^(.{70}).+/su, "$1…"), item));
    }
  }
  return sentences;
}

export function start({ $, $$, make, ask, tagged, tag }) {
  const names = () => JSON.parse($("#tags").textContent);
  const responses = () => $$(".tagging").map((each) => each.parentElement);
  let drawn = {}, closing = 0;

  function paint() {
    const tags = tagged(), state = JSON.stringify(tags.map(({ item, value }) => [item, value])), ranges = [];
    if (drawn.form === $("#case") && drawn.state === state) return; // redrawing would take the focus away
    drawn = { form: $("#case"), state };
    for (const response of responses()) {
      const own = tags.filter(({ item }) => item[0] === response.dataset.letter);
      $(".tagging ul", response).replaceChildren(...own.map(({ item, value }) => {
        const range = rangeOf(...item.split(":").slice(1).map(Number), response);
        const onclick = () => { $("[data-tag]", response).focus(); tag(item, ""); };
        ranges.push(range);
        return make("li", {}, make("span", { className: "badge warning" }, value), make("q", { dir: "auto" }, range.toString()),
          make("button", { type: "button", className: "quiet", ariaLabel: `Remove the tag ${value}`, onclick }, "Remove"));
      }));
    }
    CSS.highlights?.set("tagged", new Highlight(...ranges));
  }

  // The bar sits above the answers, clear of the menu that a phone draws beside a selection.
  function offer() {
    const selection = getSelection(), range = !selection.isCollapsed && selection.getRangeAt(0);
    const items = range ? responses().filter((each) => !each.hidden).map((each) => passageOf(range, each)).filter(Boolean) : [];
    clearTimeout(closing);
    // A tap on the bar may clear the selection before its click arrives.
    if (items.length !== 1) { closing = setTimeout(() => $(".tagbar")?.remove(), 400); return; }
    const apply = (name) => { tag(items[0], name); selection.removeAllRanges(); $(".tagbar").remove(); };
    $(".tagbar")?.remove();
    $(".dock").prepend(make("div", { className: "row tagbar", role: "group", ariaLabel: "Tag the selected passage", onmousedown: () => false },
      "Tag as", ...names().map((name) => make("button", { type: "button", onclick: () => apply(name) }, name))));
  }

  async function choose(response) {
    const from = make("select", { id: "tag-from" }, ...sentencesOf(response));
    const to = make("select", { id: "tag-to" }, ...sentencesOf(response));
    from.onchange = () => { to.selectedIndex = from.selectedIndex; };
    const field = (label, select) => make("div", { className: "field" }, make("label", { htmlFor: select.id }, label), select);
    const hint = make("p", { className: "muted" }, "Choose its sentences here, or select any words in the response itself.");
    const letter = response.dataset.letter;
    const name = names()[await ask(`Tag a passage of response ${letter}`, [hint, field("From", from), field("To", to)], [...names(), "Cancel"])];
    const offsets = [from, to].flatMap(({ value }) => value.split(":").slice(1));
    if (name && offsets.length) tag(`${letter}:${Math.min(...offsets)}:${Math.max(...offsets)}`, name);
  }

  return { paint, offer, choose };
}
