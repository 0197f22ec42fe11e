// Signing in, and the tabs. Each task starts when it is first shown.
import { call, hasToken, session, setToken } from "./api.js";
import compare from "./compare.js";
import compress from "./compress.js";
import gallery from "./gallery.js";
import inspect from "./inspect.js";
import { loadSamples } from "./picker.js";

const waiting = { inspect, compare, compress, gallery };
const tabs = [...document.querySelectorAll("[role=tab]")];
const [signIn, tasks, who] = ["#sign-in", "#tasks", "#who"].map((name) => document.querySelector(name));
let context; // what the tasks know of the service, once signed in

function select(chosen) {
  sessionStorage.setItem("tab", chosen.id);
  for (const tab of tabs) {
    const panel = document.getElementById(tab.getAttribute("aria-controls"));
    tab.ariaSelected = tab === chosen;
    tab.tabIndex = tab === chosen ? 0 : -1;
    panel.hidden = tab !== chosen;
    if (tab === chosen && context) {
      waiting[panel.id]?.(panel, context);
      delete waiting[panel.id];
    }
  }
}

/** Starts afresh, so that nothing of one person's work is left for the next. */
function signOut(message = "") {
  sessionStorage.removeItem("token");
  sessionStorage.setItem("why", message);
  location.reload();
}

async function open() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given) {
    setToken(given);
    history.replaceState(null, "", location.pathname);
    if (context) return location.reload();
  }
  let problem = sessionStorage.getItem("why") ?? "";
  sessionStorage.removeItem("why");
  try {
    if (hasToken() && !context) {
      const caller = await call("GET", "about");
      const [about, samples] = await Promise.all([call("GET", "workbench/about"), loadSamples()]);
      context = { caller, about, samples };
      who.querySelector("span").textContent = caller.name === caller.role ? caller.role : `${caller.name}, ${caller.role}`;
    }
  } catch (error) {
    problem = error.message;
  }
  signIn.querySelector(".problem").textContent = problem;
  signIn.hidden = Boolean(context);
  tasks.hidden = who.hidden = tabs[0].parentElement.hidden = !context;
  select(tabs.find((tab) => tab.id === sessionStorage.getItem("tab")) ?? tabs[0]);
  if (!context) signIn.token.focus();
}

tabs.forEach((tab, number) => {
  tab.onclick = () => select(tab);
  tab.onkeydown = (event) => {
    const target = { ArrowLeft: number - 1, ArrowRight: (number + 1) % tabs.length, Home: 0, End: -1 }[event.key];
    if (target === undefined) return;
    event.preventDefault();
    select(tabs.at(target));
    tabs.at(target).focus();
  };
});

signIn.onsubmit = (event) => {
  event.preventDefault();
  setToken(signIn.token.value.trim());
  open();
};
who.querySelector("button").onclick = () => signOut();
session.addEventListener("refused", (event) => context && signOut(event.detail));
for (const output of document.querySelectorAll(".output")) output.prepend(document.querySelector("#answer").content.cloneNode(true));

// A file dropped beside its target must not replace the page.
window.ondragover = window.ondrop = (event) => event.preventDefault();
window.onhashchange = open;
open();
