// A report reads without this script, as one long page. The script adds views, the filter and keys for the calendar.
"use strict";
// Set at once, so that the views which are not shown are never laid out.
document.documentElement.classList.add("scripted");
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

  const texts = new Map();
  function textOf(check) {
    if (!texts.has(check)) {
      const labels = [check, check.closest(".part"), check.closest(".group"), check.closest(".contract")];
      const words = labels.map((element) => element?.querySelector(element.matches(".group") ? ".what" : "summary, h2, h3"));
      texts.set(check, [check.dataset.name, ...words.map((word) => word?.textContent)].join(" ").toLowerCase());
    }
    return texts.get(check);
  }

  function applyFilter() {
    const view = document.querySelector(".view.shown");
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    const checks = all(".check", view);
    checks.forEach((check) => { check.hidden = !words.every((word) => textOf(check).includes(word)); });
    for (const holder of all(".part, .group, .contract, .list", view)) {
      holder.hidden = words.length > 0 && !holder.querySelector(".check:not([hidden])");
      if (words.length && holder.matches(".group")) holder.open = true;
    }
    filter.hidden = !checks.length;
    document.getElementById("no-match").hidden = filter.hidden || checks.some((check) => !check.hidden);
  }

  function reveal(id) {
    const target = document.getElementById(id);
    const view = target?.closest(".view") ?? views[0];
    only(views, view);
    current(all("nav a"), view.id);
    if (target?.matches(".check")) filter.value = "";
    applyFilter();
    if (target?.matches(".partition")) {
      only(all(".partition"), target);
      current(days, id);
      target.scrollIntoView({ block: "nearest" });
    } else if (target?.matches(".check")) {
      for (let box = target; box; box = box.parentElement.closest("details")) box.open = true;
      target.querySelector("summary").focus();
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
  addEventListener("popstate", () => reveal(location.hash.slice(1)));
  filter.addEventListener("input", applyFilter);

  document.addEventListener("toggle", ({ target }) => {
    const placeholder = target.dataset.of && target.open && target.querySelector("a.body");
    if (placeholder) placeholder.replaceWith(document.querySelector(`#${target.dataset.of} > .body`).cloneNode(true));
  }, true);

  // The calendar is one tab stop. Arrow keys move by a day or a week.
  const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -7, ArrowDown: 7, Home: -Infinity, End: Infinity };
  const rest = (day) => days.forEach((each) => { each.tabIndex = each === day ? 0 : -1; });
  rest(days.find((day) => !day.matches(".passed")) ?? days[0]);
  document.querySelector(".calendar")?.addEventListener("keydown", (event) => {
    if (!(event.key in steps) || event.altKey) return;
    event.preventDefault();
    const day = days[Math.max(0, Math.min(days.length - 1, days.indexOf(event.target) + steps[event.key]))];
    rest(day);
    day.focus();
  });

  reveal(location.hash.slice(1));
});
