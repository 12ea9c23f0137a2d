// Shows a chosen file's first rows in its upload form, with the questions about its columns.
// Without this script the form still takes a file that has our own headings.
"use strict";

function askAboutColumns(form) {
  const questions = form.querySelector("[data-questions]");
  const refusal = form.querySelector("[data-refusal]");
  const address = location.pathname;
  let latest;

  function post(action, options = {}) {
    const body = new FormData(form);
    body.set("action", action);
    return fetch(address, { method: "POST", body, ...options });
  }

  function refuse(text) {
    refusal.textContent = text;
    refusal.hidden = !text;
    if (text) refusal.scrollIntoView({ block: "nearest" });
  }

  // With a column for each model, no single column is the response or names the condition.
  function followTicks() {
    const wide = questions.querySelector("[type=checkbox]:checked") !== null;
    for (const field of questions.querySelectorAll("[data-column=response], [data-column=condition]")) {
      field.disabled = wide;
    }
  }

  async function show() {
    const asked = (latest = post("columns"));
    refuse("");
    questions.textContent = "Reading the file…";
    const response = await asked.catch(() => null);
    // Any other reply is a whole page, and importing will then say what is wrong.
    const html = response?.ok && !response.redirected ? await response.text() : "";
    if (asked !== latest) return;
    questions.innerHTML = html;
    followTicks();
  }

  form.addEventListener("change", (event) => {
    if (event.target.type === "file") questions.replaceChildren();
    if (event.target.type === "file" || event.target.name === "sheet") show();
    followTicks();
  });

  // Sent in the background, because a page that is loaded again has lost the file and the answers.
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const button = event.submitter;
    button.disabled = true;
    try {
      const response = await post(button.value, { redirect: "manual" });
      if (response.type === "opaqueredirect") return location.assign(form.dataset.next);
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      const said = page.querySelector("form .notice.error:not([hidden]), .errorlist") ?? page.querySelector("main");
      refuse(said?.textContent.trim() || "The server refused the file. It may be too large.");
    } catch {
      refuse("The file could not be sent. Check your connection. If you changed the file, choose it again.");
    }
    button.disabled = false;
  });
}

document.querySelectorAll("form[data-next]").forEach(askAboutColumns);
