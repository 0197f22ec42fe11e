// Choosing an eye: by drop, by file dialog, from the camera, or from the rendered samples.
import { call } from "./api.js";
import { camera } from "./camera.js";
import { element, fromTemplate } from "./view.js";

// In the order of the service's samples. Those with the same letter are one eye.
const SAMPLES = ["A1", "A2", "B1", "B2", "C1", "C2", "D1", "Blurred"];

export const loadSamples = () =>
  Promise.all(SAMPLES.map(async (name, number) => new File([await call("GET", `workbench/samples/${number}`)], name)));

/**
 * Fills `place`. `file()` gives the choice, named so that an error says which picker it is about; or it throws what
 * is wrong with it. `onChange` is called the moment that the choice changes.
 */
export function picker(place, { samples, about }, first, onChange) {
  place.append(fromTemplate("picker"));
  const title = (place.querySelector("legend").textContent = place.dataset.picker);
  const [drop, preview, input, sideRow] = [".drop", ".drop img", "[type=file]", ".side"].map((n) => place.querySelector(n));
  const side = sideRow.querySelector("select");
  const buttons = samples.map((file) => {
    const image = element("img", { src: URL.createObjectURL(file), alt: "" });
    return element("button", { type: "button", onclick: () => choose(file) }, image, file.name);
  });
  place.querySelector(".samples").append(...buttons);
  const stopCamera = camera(place.querySelector(".camera"), choose);
  let chosen;

  function show(...files) {
    const [file] = files;
    chosen = inMemory(files, `${title} (${file.name})`, about.max_request_bytes);
    chosen.catch(() => {}); // whoever asks for it is told
    drop.querySelector("b").textContent = file.name;
    URL.revokeObjectURL(preview.src);
    preview.src = URL.createObjectURL(file);
    buttons.forEach((button, number) => (button.ariaPressed = samples[number] === file));
    sideRow.hidden = true;
    side.value = "";
  }

  function choose(...files) {
    if (!files.length) return;
    stopCamera();
    show(...files);
    onChange();
  }

  // The service reads formats that a browser cannot show.
  preview.onload = preview.onerror = (event) => (preview.hidden = event.type === "error");
  input.onchange = () => {
    choose(...input.files);
    input.value = "";
  };
  side.onchange = onChange;
  drop.ondragover = () => drop.classList.add("over");
  drop.ondragleave = () => drop.classList.remove("over");
  place.ondrop = (event) => {
    drop.classList.remove("over");
    choose(...event.dataTransfer.files);
  };
  show(samples[first]);

  return {
    file: () => chosen,
    side: () => side.value,
    /** Offers the choice of a side, if the error is that this file holds two eyes. */
    offerSides: (error) => void (error.type === "MultipleEyesError" && error.message.startsWith(title) && (sideRow.hidden = false)),
  };
}

/** Reads the file now, so that it makes no difference if it is renamed or changed later. */
async function inMemory([file, ...others], name, limit) {
  const problem = (text) => Object.assign(new Error(`${name}: ${text}`), { type: "input" });
  if (others.length) throw problem(`${others.length + 1} files were dropped together; drop one at a time.`);
  // Some browsers report only a broken connection if the service refuses an upload halfway.
  if (file.size > limit - 2000) throw problem(`the file is over the limit of ${limit.toLocaleString("en")} bytes.`);
  try {
    return new File([await file.arrayBuffer()], name);
  } catch {
    throw problem("this cannot be read. It is a folder, or it was moved; choose an image file.");
  }
}
