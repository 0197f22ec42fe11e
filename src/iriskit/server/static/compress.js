import { call } from "./api.js";
import { picker } from "./picker.js";
import { png } from "./view.js";

const CODECS = ["iris", "jpeg", "jpeg2000", "webp", "hevc", "avif", "dsslic", "cpdic"];
const BUDGETS = [200, 350, 500, 750, 1000, 1500, 2000, 3000, 4000, 6000, 8000, 12000, 20000];

export default function start(panel, samples) {
  const slider = panel.querySelector("[type=range]");
  const eye = picker(panel.querySelector("[data-picker]"), samples, 0, refresh);
  const cards = CODECS.map((codec) => {
    const card = panel.querySelector("template").content.firstElementChild.cloneNode(true);
    card.querySelector("b").textContent = codec;
    card.querySelector("img").alt = `The eye after ${codec}`;
    return card;
  });
  panel.querySelector(".codecs").append(...cards);
  let round = 0;
  let running = Promise.resolve();
  (slider.oninput = refresh)();

  // One request at a time, so that a moving slider cannot flood the service.
  function refresh() {
    const mine = ++round;
    const budget = BUDGETS[slider.value];
    panel.querySelector("output").value = slider.ariaValueText = `${budget.toLocaleString("en")} bytes`;
    cards.forEach((card, number) => {
      card.ariaBusy = "true";
      running = running.then(async () => {
        if (mine !== round) return;
        const fields = { image: eye.file, max_bytes: budget, codec: CODECS[number] };
        const answer = await call("POST", "workbench/compress", fields).catch((error) => ({ error }));
        if (mine === round) show(card, answer);
      });
    });
  }
}

function show(card, { size, picture, comparison, error }) {
  const [image, outcome] = ["img", "p"].map((name) => card.querySelector(name));
  card.ariaBusy = "false";
  card.querySelector("span").textContent = error ? "" : `${size.toLocaleString("en")} bytes`;
  image.hidden = Boolean(error);
  if (error) {
    outcome.className = "";
    outcome.textContent = error.message.replace(/^image: /, "");
    return;
  }
  image.src = png(picture);
  outcome.className = comparison?.match ? "good" : "bad";
  outcome.textContent = comparison
    ? `${comparison.match ? "Matches" : "No match"}, distance ${comparison.distance.toFixed(3)}`
    : "No iris is left";
}
