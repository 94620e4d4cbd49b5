// The questions of one screen: a box for each criterion, of which one takes the keys.
import { $, element, isOn } from "./dom.js";

export let boxes = [];
let active = 0;

export function activeBox() {
  return boxes[active];
}

export function activate(position) {
  active = Math.max(0, Math.min(position, boxes.length - 1));
  boxes.forEach((box, each) => box.root.classList.toggle("active", each === active));
  activeBox()?.root.scrollIntoView({ block: "nearest" });
}

export function firstOpen() {
  return boxes.findIndex((box) => box.ask.state === "open");
}

// `onLabel` gets a box and a label. `onLeave` gets one whose note has lost the focus.
export function showAsks(asks, onLabel, onLeave) {
  boxes = asks.map((ask, position) => new Box(ask, position, onLabel, onLeave));
  $("asks").replaceChildren(...boxes.map((box) => box.root));
  $("asks").classList.toggle("several", boxes.length > 1);
  activate(firstOpen());
}

class Box {
  constructor(ask, position, onLabel, onLeave) {
    this.root = $("ask").content.firstElementChild.cloneNode(true);
    this.typed = this.part("typed");
    this.note = this.part("note");
    this.typed.hidden = !ask.typed;
    this.typed.placeholder = `${ask.hint}, then Enter`;
    this.note.value = this.savedNote = ask.note;
    this.note.onblur = () => onLeave(this);
    this.part("criterion").textContent = title(ask);
    this.part("skip").hidden = isOn("review");
    this.part("voices").append(...ask.voices.map(drawVoice));
    this.part("choices").append(...ask.choices.map(drawChoice));
    this.part("choices").classList.toggle("numbers", ask.choices.every(isNumber));
    this.root.addEventListener("focusin", () => activate(position));
    this.root.onclick = (event) => {
      if (event.detail > 1) return; // A double click's second would land on the next output.
      activate(position);
      const button = event.target.closest("button");
      if (button) onLabel(this, button.value);
    };
    this.update(ask);
  }

  part(name) {
    return this.root.querySelector(`.${name}`);
  }

  update(ask) {
    this.ask = ask;
    this.part("given").textContent = ask.label || (ask.state === "others" ? "done by others" : "");
    this.part("clear").disabled = !ask.label;
    for (const button of this.root.querySelectorAll(".choices button, .skip")) {
      button.ariaPressed = String(button.value === ask.label);
    }
  }

  labelFor(key) {
    return this.ask.choices.find((choice) => choice[1] === key)?.[0];
  }

  // What has been typed here and is not on disk yet.
  unsaved() {
    const change = {};
    if (this.note.value !== this.savedNote) change.note = this.note.value;
    if (this.typed.value.trim()) change.label = this.typed.value;
    return change;
  }
}

function title({ criterion }) {
  if (!isOn("review")) return criterion || "Your label";
  return criterion ? `${criterion}: final label` : "Final label";
}

function isNumber([label]) {
  return Number.isInteger(Number(label));
}

function drawChoice([label, key]) {
  const button = element("button");
  button.value = label;
  button.append(element("bdi", label));
  if (key) button.append(" ", element("kbd", key));
  return button;
}

function drawVoice({ annotator, label, note }) {
  const line = element("li");
  line.append(element("bdi", annotator || "the sheet"), ": ", element("b", label || "no label"));
  if (note) line.append(Object.assign(element("p", note), { dir: "auto" }));
  return line;
}
