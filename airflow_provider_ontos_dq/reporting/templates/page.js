// A report reads without this script, as one long page. The script adds views, the filter and keys for the calendar.
"use strict";
// Set at once, so that the views which are not shown are never laid out.
document.documentElement.classList.add("scripted");

// Inside Airflow, follow its own choice of light or dark, which may differ from the system's.
if (window.frameElement) {
  const host = window.frameElement.ownerDocument.documentElement;
  const follow = () => { document.documentElement.style.colorScheme = host.style.colorScheme; };
  new MutationObserver(follow).observe(host, { attributeFilter: ["style"] });
  follow();
}

// The tab of a DAG run asks whether the run has moved on, and loads again if so.
addEventListener("DOMContentLoaded", () => {
  const { watch, version, seconds } = document.querySelector("[data-watch]")?.dataset ?? {};
  if (!watch) return;
  async function look() {
    const answer = document.hidden ? null : await fetch(watch).catch(() => null);
    const now = answer?.ok ? await answer.json().catch(() => null) : null;
    if (now && now.version !== version) location.reload();
    else setTimeout(look, seconds * 1000);
  }
  setTimeout(look, seconds * 1000);
});

addEventListener("DOMContentLoaded", () => {
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const views = all(".view");
  const filter = document.getElementById("filter");
  if (!views.length || !filter) return;
  const days = all(".day");
  const current = (links, id) => links.forEach((link) => {
    if (link.hash === `#${id}`) link.setAttribute("aria-current", "true");
    else link.removeAttribute("aria-current");
  });
  const only = (elements, chosen) => elements.forEach((each) => each.classList.toggle("shown", each === chosen));

  // A row is found by any part of its own words, of its names and of the headings above it, and by a whole IRI.
  const isIri = (word) => /^(urn:|[a-z][\w+.-]*:\/\/)/i.test(word);
  const lastPart = (word) => word.replace(/^\S+[#/:](?=\w)/, "");
  const texts = new Map();
  function has(row, word) {
    if (!texts.has(row)) {
      const names = (document.getElementById(row.dataset.of) ?? row).dataset.words?.split(" ") ?? [];
      const own = row.matches("details") ? row.firstElementChild : row;
      const above = [".part", ".group", ".contract"].map((kind) => row.closest(kind)?.querySelector(".what, h2, h3"));
      const shown = [own, ...above].map((each) => each?.textContent);
      texts.set(row, { names, text: [...names.map(lastPart), ...shown].join(" ").toLowerCase() });
    }
    const { names, text } = texts.get(row);
    return isIri(word) ? names.includes(word) : text.includes(lastPart(word).toLowerCase());
  }

  function applyFilter() {
    const view = document.querySelector(".view.shown");
    const words = filter.value.split(/\s+/).map((word) => word.replace(/^<(.*)>$/, "$1")).filter(Boolean);
    const rows = all(".check, .item", view);
    rows.forEach((row) => { row.hidden = !words.every((word) => has(row, word)); });
    for (const holder of all(".part, .group, .contract, .list, .tables", view)) {
      holder.hidden = words.length > 0 && !holder.querySelector(":is(.check, .item):not([hidden])");
      if (words.length && !holder.hidden && holder.matches(".group")) holder.open = true;
    }
    filter.hidden = !rows.length;
    document.getElementById("no-match").hidden = filter.hidden || rows.some((row) => !row.hidden);
  }

  const calendar = document.querySelector(".calendar");
  const rest = (day) => days.forEach((each) => { each.tabIndex = each === day ? 0 : -1; });
  function bringIntoCalendar(day) {
    rest(day);
    const below = day.getBoundingClientRect().bottom - calendar.getBoundingClientRect().top;
    if (below < 0 || below > calendar.clientHeight) calendar.scrollTop += below - calendar.clientHeight / 2;
  }

  function reveal(id) {
    const target = document.getElementById(id);
    const view = target?.closest(".view") ?? views[0];
    only(views, view);
    current(all("nav a"), view.id);
    if (target?.matches(".check, .group")) filter.value = "";
    applyFilter();
    if (target?.matches(".partition")) {
      only(all(".partition"), target);
      current(days, id);
      bringIntoCalendar(days.find((day) => day.hash === `#${id}`));
      target.scrollIntoView({ block: "nearest" });
    } else if (target?.matches(".check, .group")) {
      for (let box = target; box; box = box.parentElement.closest("details")) box.open = true;
      target.querySelector("summary")?.focus();
      target.scrollIntoView();
    } else {
      scrollTo(0, 0);
    }
  }

  document.addEventListener("click", (event) => {
    const link = event.target.closest('a[href^="#"]');
    if (!link || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    reveal(link.hash.slice(1));
    try {
      history.pushState(null, "", link.hash);
    } catch {
      // A sandboxed frame may refuse, and then only the address stays as it was.
    }
  });
  // The newer clipboard API is missing over plain HTTP, and refused in a frame. If this fails too, the text stays selected.
  document.addEventListener("click", ({ target }) => {
    if (!target.matches(".query button")) return;
    getSelection().selectAllChildren(target.nextElementSibling);
    if (document.execCommand("copy")) target.textContent = "Copied";
  });
  addEventListener("popstate", () => reveal(location.hash.slice(1)));
  filter.addEventListener("input", applyFilter);

  document.addEventListener("toggle", ({ target }) => {
    const placeholder = target.dataset.of && target.open && target.querySelector("a.body");
    if (placeholder) placeholder.replaceWith(document.querySelector(`#${target.dataset.of} > .body`).cloneNode(true));
  }, true);

  // The calendar is one tab stop. Arrow keys move by a partition or a row.
  const row = Number(calendar?.dataset.step);
  const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -row, ArrowDown: row, Home: -Infinity, End: Infinity };
  calendar?.addEventListener("keydown", (event) => {
    if (!(event.key in steps) || event.altKey) return;
    event.preventDefault();
    const day = days[Math.max(0, Math.min(days.length - 1, days.indexOf(event.target) + steps[event.key]))];
    rest(day);
    day.focus();
  });

  reveal(location.hash.slice(1));
  if (calendar && !calendar.querySelector("[aria-current]")) {
    bringIntoCalendar(calendar.querySelector(".failed, .broken") ?? calendar.querySelector(".warned") ?? days[0]);
  }
});

// The plugin's buttons post JSON, which no form on another site can. An answer may name a request to Airflow that follows.
addEventListener("submit", async (event) => {
  event.preventDefault();
  const { target: form, submitter: button } = event;
  async function post({ url, body }) {
    const answer = await fetch(url, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
    const said = await answer.json().catch(() => ({}));
    if (!answer.ok) throw new Error(typeof said.detail === "string" ? said.detail : `Airflow answered ${answer.status}.`);
    return said;
  }
  const request = JSON.parse(button.dataset.request);
  const body = { ...request.body, ...Object.fromEntries(new FormData(form)) };
  form.inert = true;
  try {
    const { clear } = await post({ url: request.url, body });
    // If this fails, the page shows the gate as still to be cleared, with a button that says why.
    if (clear) await post(clear).catch(() => null);
    location.reload();
  } catch (error) {
    form.querySelector("output").textContent = error.message;
    form.inert = false;
  }
});
