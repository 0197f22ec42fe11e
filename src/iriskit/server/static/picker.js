// Choosing an eye: by drop, by file dialog, or from the rendered samples.
import { call } from "./api.js";
import { element } from "./view.js";

// In the order of the service's samples. Those with the same letter are one eye.
const SAMPLES = ["A1", "A2", "B1", "B2", "C1", "C2", "D1", "Blurred"];

export const loadSamples = () =>
  Promise.all(SAMPLES.map(async (name, number) => new File([await call("GET", `workbench/samples/${number}`)], name)));

/** Fills `place`, and returns an object whose `file` is the current choice. */
export function picker(place, samples, first, onChange) {
  place.append(document.querySelector("#picker").content.cloneNode(true));
  place.querySelector("legend").textContent = place.dataset.picker;
  const [drop, preview, input] = [".drop", ".drop img", "input"].map((name) => place.querySelector(name));
  const state = {};
  const buttons = samples.map((file) => {
    const image = element("img", { src: URL.createObjectURL(file), alt: "" });
    return element("button", { type: "button", onclick: () => choose(file) }, image, file.name);
  });
  place.querySelector(".samples").append(...buttons);

  function show(file) {
    state.file = file;
    drop.querySelector("b").textContent = file.name;
    URL.revokeObjectURL(preview.src);
    preview.src = URL.createObjectURL(file);
    buttons.forEach((button, number) => (button.ariaPressed = samples[number] === file));
  }
  function choose(file) {
    if (!file) return;
    show(file);
    onChange();
  }

  // The service reads formats that a browser cannot show.
  preview.onload = preview.onerror = (event) => (preview.hidden = event.type === "error");
  input.onchange = () => {
    choose(input.files[0]);
    input.value = "";
  };
  drop.ondragover = () => drop.classList.add("over");
  drop.ondragleave = () => drop.classList.remove("over");
  place.ondrop = (event) => {
    drop.classList.remove("over");
    choose(event.dataTransfer.files[0]);
  };
  show(samples[first]);
  return state;
}
