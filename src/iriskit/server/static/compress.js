import { picker } from "./picker.js";
import { task } from "./task.js";
import { element, fromTemplate, png } from "./view.js";

const BUDGETS = [200, 350, 500, 750, 1000, 1500, 2000, 3000, 4000, 6000, 8000, 12000, 20000];
const SETTLE_MILLISECONDS = 150; // so that a moving slider does not flood the service

export default function start(panel, context) {
  const { codecs, missing_codecs: missing } = context.about;
  const [slider, cards] = ["[type=range]", ".codecs"].map((name) => panel.querySelector(name));
  const compressing = task(panel.querySelector(".output"), (error) => eye.offerSides(error));
  const eye = picker(panel.querySelector("[data-picker]"), context, 0, () => refresh());
  panel.querySelector(".missing").textContent = missing.length ? `Not installed here: ${missing.join(", ")}.` : "";
  slider.oninput = () => refresh();
  refresh({ quiet: true });

  function refresh(options) {
    const budget = BUDGETS[slider.value];
    panel.querySelector(".budget").textContent = slider.ariaValueText = bytes(budget);
    return compressing.run(async (ask) => {
      cards.replaceChildren();
      await new Promise((resolve) => setTimeout(resolve, SETTLE_MILLISECONDS));
      const image = await eye.file();
      const unable = [];
      // A fault of the image or the service would be every codec's, so it ends the round and is told once.
      for (const codec of codecs) {
        const answer = await ask("POST", "workbench/compress", { image, eye: eye.side(), max_bytes: budget, codec });
        if (answer.refusal) unable.push(`${codec}: ${answer.refusal}`);
        else cards.append(card(codec, answer));
        compressing.reveal();
      }
      const headline = `${codecs.length - unable.length} of ${codecs.length} codecs reach ${bytes(budget)}`;
      compressing.say(unable.length ? "unsure" : "good", headline);
      if (unable.length) cards.append(element("div", { className: "card wide" }, ...unable.map((line) => element("p", {}, `${line}.`))));
    }, options);
  }
}

const bytes = (count) => `${count.toLocaleString("en")} bytes`;

function card(codec, { file, suffix, size, picture, comparison }) {
  const made = fromTemplate("codec").firstElementChild;
  const [name, length, image, outcome, save] = ["b", "span", "img", "p", "a"].map((part) => made.querySelector(part));
  name.textContent = codec;
  length.textContent = bytes(size);
  Object.assign(image, { src: png(picture), alt: `The eye after ${codec}` });
  outcome.className = comparison?.match ? "good" : "bad";
  outcome.textContent = comparison
    ? `${comparison.match ? "Matches" : "No match"}, distance ${comparison.distance.toFixed(3)}`
    : "No iris is left";
  const href = `data:application/octet-stream;base64,${file}`;
  Object.assign(save, { href, download: `eye-${codec}${suffix}`, ariaLabel: `Save the file of ${codec}` });
  return made;
}
