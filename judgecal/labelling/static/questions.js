// The questions of one screen: a box for each criterion or part, of which one gets key presses.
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
  return boxes.findIndex((box) => box.question.state === "open");
}

// `onLabel` gets a box and a label. `onLeave` gets one whose note has lost the focus.
export function showQuestions(questions, onLabel, onLeave) {
  boxes = questions.map((question, position) => new Box(question, position, onLabel, onLeave));
  $("questions").replaceChildren(...boxes.map((box) => box.root));
  $("question-keys").hidden = boxes.length < 2;
  $("questions").classList.toggle("several", boxes.length > 1);
  activate(firstOpen());
}

class Box {
  constructor(question, position, onLabel, onLeave) {
    this.root = $("question").content.firstElementChild.cloneNode(true);
    this.typed = this.part("typed");
    this.note = this.part("note");
    this.typed.hidden = !question.typed;
    this.typed.placeholder = `${question.hint}, then Enter`;
    this.note.value = this.savedNote = question.note;
    this.note.onblur = () => onLeave(this);
    this.part("criterion").textContent = title(question);
    this.part("part-text").textContent = question.part;
    this.part("skip").hidden = isOn("review");
    this.part("votes").append(...question.votes.map(drawVote));
    this.part("choices").append(...question.choices.map(drawChoice));
    this.part("choices").classList.toggle("numbers", question.choices.every(isNumber));
    this.root.addEventListener("focusin", () => activate(position));
    this.root.onclick = (event) => {
      if (event.detail > 1) return; // A double click's second would land on the next output.
      activate(position);
      const button = event.target.closest("button");
      if (button) onLabel(this, button.value);
    };
    this.update(question);
  }

  part(name) {
    return this.root.querySelector(`.${name}`);
  }

  update(question) {
    this.question = question;
    const placeholder = question.state === "others" ? "done by others" : "";
    this.part("given").textContent = question.label || placeholder;
    this.part("origin").textContent = origin(question);
    this.part("clear").disabled = !question.label;
    for (const button of this.root.querySelectorAll(".choices button, .skip")) {
      button.ariaPressed = String(button.value === question.label);
    }
  }

  labelFor(key) {
    return this.question.choices.find((choice) => choice[1] === key)?.[0];
  }

  // What has been typed here and is not on disk yet.
  unsaved() {
    const change = {};
    if (this.note.value !== this.savedNote) change.note = this.note.value;
    if (this.typed.value.trim()) change.label = this.typed.value;
    return change;
  }
}

function title({ criterion, meaning, part, typed }) {
  const question = part && !typed ? "Is this met?" : "Your label";
  const final = criterion ? `${criterion}: final label` : "Final label";
  const name = isOn("review") ? final : criterion || question;
  return meaning ? `${name}: ${meaning}` : name;
}

function origin({ state, settled }) {
  const reused = state === "reused" && "Reused from an earlier sheet.";
  const final = settled && !isOn("review") && "A reviewer's final label counts, not yours.";
  return [reused, final].filter(Boolean).join(" ");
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

function drawVote({ annotator, label, note }) {
  const line = element("li");
  line.append(element("bdi", annotator || "the sheet"), ": ", element("b", label || "no label"));
  if (note) line.append(Object.assign(element("p", note), { dir: "auto" }));
  return line;
}
