// Signing in, and the tabs. Each task starts when it is first shown.
import { hasToken, setToken } from "./api.js";
import compare from "./compare.js";
import compress from "./compress.js";
import gallery from "./gallery.js";
import inspect from "./inspect.js";
import { loadSamples } from "./picker.js";

const waiting = { inspect, compare, compress, gallery };
const tabs = [...document.querySelectorAll("[role=tab]")];
const signIn = document.querySelector("#sign-in");
let samples;

function select(chosen) {
  for (const tab of tabs) {
    const panel = document.getElementById(tab.getAttribute("aria-controls"));
    tab.ariaSelected = tab === chosen;
    tab.tabIndex = tab === chosen ? 0 : -1;
    panel.hidden = tab !== chosen;
    if (tab === chosen && samples) {
      waiting[panel.id]?.(panel, samples);
      delete waiting[panel.id];
    }
  }
}

async function open() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given) {
    setToken(given);
    history.replaceState(null, "", location.pathname);
  }
  try {
    if (hasToken()) samples = await loadSamples();
  } catch (error) {
    signIn.querySelector(".problem").textContent = error.status === 401 ? "That is not the token." : error.message;
  }
  signIn.hidden = Boolean(samples);
  document.querySelector("#tasks").hidden = !samples;
  select(tabs.find((tab) => tab.ariaSelected === "true") ?? tabs[0]);
  if (!samples) signIn.token.focus();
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
// A file dropped beside its target must not replace the page.
window.ondragover = window.ondrop = (event) => event.preventDefault();
window.onhashchange = open;
open();
