// One person: their captures and history, and the corrections to them.
import { call } from "./api.js";
import { attributeLines, button, element, parseAttributes, picture, row, shown, tidy, when } from "./view.js";

export function person(card, desk, change) {
  const [rename, describe, merge] = card.querySelectorAll("form");
  let current; // what the service last said of the person who is open

  function close() {
    current = undefined;
    card.hidden = true;
  }

  async function open(name) {
    close();
    await desk.run(async (ask) => draw(await ask("GET", "subjects/captures", { subject: name })), { quiet: true });
    (current ? card.querySelector("h3") : card.closest(".output").querySelector(".answer")).focus();
  }

  /** Follows others' changes, and closes if the person has gone. */
  async function refresh(signal) {
    const before = current;
    if (!before) return;
    try {
      const now = await call("GET", "subjects/captures", { subject: before.subject.name }, { signal });
      if (current === before && JSON.stringify(now) !== JSON.stringify(before)) draw(now);
    } catch (error) {
      if (current === before && error.type === "UnknownSubjectError") close();
    }
  }

  function draw(found) {
    const { subject, captures } = (current = found);
    card.querySelector("h3").textContent = shown(subject.name);
    rename.new.value = subject.name;
    describe.details.value = attributeLines(subject.attributes).join("\n");
    merge.into.value = "";
    card.querySelector(".captures").replaceChildren(...captures.map((capture) => captureCard(subject.name, capture)));
    const history = card.querySelector("tbody");
    history.replaceChildren(row("Reading…"));
    call("GET", "audit", { subject: subject.name, limit: 50 })
      .then(({ events }) => events.map((e) => row(when(e.time), e.actor, e.action, `${e.outcome} ${e.detail}`)))
      .catch((error) => [row(error.message)])
      .then((rows) => current === found && history.replaceChildren(...rows));
    card.hidden = false;
  }

  function captureCard(name, { id, eye, time, quality, enrolled_by: by, has_image: hasImage }) {
    const title = `${eye ?? "unlabelled"} eye, capture ${id}`;
    const frame = element("div", { className: "frame" }, hasImage ? "" : "No image was kept.");
    // Each look at an image is recorded, so none is fetched unasked.
    const look = () =>
      call("GET", `captures/${id}/image`).then((blob) => picture(blob, title), (error) => error.message).then((it) => frame.replaceChildren(it));
    if (hasImage) frame.append(button("Show the image", look, { ariaLabel: `Show the image of ${title}` }));
    const facts = [when(time), by && `by ${by}`, quality && `quality ${Math.floor(quality)}`].filter(Boolean).join(", ");
    const erase = () => correct(name, "Capture removed.", (ask) => ask("DELETE", `captures/${id}`), `Erase the ${title} of ${name} for good?`);
    const remove = button("Remove", erase, { ariaLabel: `Remove ${title}` });
    return element("figure", {}, element("figcaption", {}, title), frame, element("p", {}, facts), remove);
  }

  /** Makes a correction, after which the person goes by `name`. */
  function correct(name, outcome, work, question) {
    if (question && !confirm(question)) return;
    return change(async (ask) => {
      const dropped = attributeLines((await work(ask)).dropped ?? {});
      desk.say("good", shown(name), outcome, dropped.length && `Dropped, as they had another: ${dropped.join("; ")}.`);
      if (current) current = { subject: { name } };
    });
  }

  const onSubmit = (form, act) =>
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      act(current.subject);
    });

  onSubmit(rename, ({ name }) => {
    const fields = { subject: name, new: tidy(rename.new.value) };
    correct(fields.new, "Renamed.", (ask) => ask("POST", "subjects/rename", fields));
  });
  onSubmit(describe, ({ name, attributes }) =>
    correct(name, "Details saved.", (ask) => {
      const erased = Object.fromEntries(Object.keys(attributes).map((key) => [key, null]));
      const changes = { ...erased, ...parseAttributes(describe.details.value) };
      return ask("POST", "subjects/attributes", { subject: name, attributes: JSON.stringify(changes) });
    }),
  );
  onSubmit(merge, ({ name }) => {
    const into = tidy(merge.into.value);
    correct(into, "Merged.", (ask) => ask("POST", "subjects/merge", { subject: name, into }), `Merge ${name} into ${into}? This cannot be undone.`);
  });
  card.querySelector("[name=close]").onclick = close;

  function remove(name) {
    if (!confirm(`Erase ${name} for good?`)) return;
    if (current?.subject.name === name) close();
    change(async (ask) => {
      await ask("DELETE", "subjects", { subject: name });
      desk.say("good", shown(name), "Removed.");
      card.closest(".output").querySelector(".answer").focus(); // the button is about to go
    });
  }

  return { open, refresh, remove };
}
