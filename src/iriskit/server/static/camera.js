// The browser's camera, with live advice. The best frame is taken by itself.
import { call } from "./api.js";
import { sentence } from "./view.js";

const GOOD_FRAMES = 6; // to choose among
const MOST_WIDTH = 2560;

/** Runs the controls in `place`, and hands the best frame to `onTaken`. Returns a function that stops the camera. */
export function camera(place, onTaken) {
  const [toggle, both, video, advice] = ["button", "input", "video", "p"].map((name) => place.querySelector(name));
  let running;

  function stop(message = "") {
    running?.abort();
    running = undefined;
    video.srcObject?.getTracks().forEach((track) => track.stop());
    video.srcObject = null;
    video.hidden = true;
    toggle.textContent = "Use the camera";
    advice.textContent = message;
  }

  async function watch() {
    const { signal } = (running = new AbortController());
    toggle.textContent = "Stop the camera";
    advice.textContent = "Starting…";
    try {
      const stream = await openCamera();
      if (signal.aborted) return stream.getTracks().forEach((track) => track.stop());
      video.srcObject = stream;
      video.hidden = false;
      await video.play();
      const good = [];
      while (good.length < GOOD_FRAMES) {
        if (!place.checkVisibility()) return stop(); // nobody is looking
        const frame = await grab(video);
        const { eyes } = await call("POST", "workbench/frame", { image: frame }, { signal });
        signal.throwIfAborted();
        const change = adviceFor(eyes, both.checked);
        advice.textContent = change || `Good. Hold still… ${good.length + 1} of ${GOOD_FRAMES}`;
        // Whoever is there after a gap may be someone else.
        if (eyes.every((eye) => !eye.score)) good.length = 0;
        if (!change) good.push({ frame, eyes: eyes.length, score: Math.min(...eyes.map((eye) => eye.score)) });
      }
      const [best] = good.sort((a, b) => b.eyes - a.eyes || b.score - a.score);
      onTaken(best.frame);
      stop(`Took the best frame, of ${best.eyes === 2 ? "both eyes" : "one eye"}: quality ${Math.floor(best.score)}.`);
    } catch (error) {
      if (!signal.aborted) stop(error.message);
    }
  }

  toggle.onclick = () => (running ? stop() : watch());
  return stop;
}

async function openCamera() {
  if (!navigator.mediaDevices) throw new Error("A browser lends its camera only to a page on HTTPS, or on this computer.");
  try {
    return await navigator.mediaDevices.getUserMedia({ video: { width: { ideal: MOST_WIDTH }, resizeMode: "none" } });
  } catch (error) {
    throw new Error(error.name === "NotAllowedError" ? "This page may not use the camera. Allow it in the browser." : "No camera is free.");
  }
}

function adviceFor(eyes, needsBoth) {
  const changes = eyes.filter((eye) => eye.advice.length).map(({ eye, advice }) => (eye ? `${eye} eye: ` : "") + advice[0]);
  return changes.map(sentence).join(" ") || (needsBoth && eyes.length < 2 ? "Show both eyes." : "");
}

async function grab(video) {
  const canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight);
  canvas.getContext("2d").drawImage(video, 0, 0);
  return new File([await canvas.convertToBlob({ type: "image/jpeg", quality: 0.97 })], "camera");
}
