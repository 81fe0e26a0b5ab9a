"use strict";

// One reading for each solution: its numbers, and how the source's information splits.
const readings = JSON.parse(document.getElementById("readings").textContent);
const slider = document.getElementById("slider");
const playButton = document.getElementById("play");
const last = readings.length - 1;
const MILLISECONDS_PER_STEP = 350;
let timer = null;

function element(tag, text) {
  const node = document.createElement(tag);
  node.textContent = text;
  return node;
}

function showNumbers(numbers) {
  const entries = numbers.map(({ name, label, text }) => {
    const value = element("dd", text);
    value.id = name;
    const entry = document.createElement("div");
    entry.append(element("dt", label), value);
    return entry;
  });
  document.getElementById("numbers").replaceChildren(...entries);
  slider.setAttribute("aria-valuetext", numbers.map((n) => `${n.label} ${n.text}`).join(", "));
}

function showSplit(split) {
  document.getElementById("split").hidden = split === null;
  if (split === null) return;
  document.getElementById("equation").textContent = split.equation;
  document.getElementById("kept").style.width = `${100 * split.kept}%`;
  document.getElementById("lost").style.width = `${100 * split.lost}%`;
}

function show(index) {
  slider.value = index; // the slider clamps it
  const shown = slider.valueAsNumber;
  showNumbers(readings[shown].numbers);
  showSplit(readings[shown].split);
  for (const figure of document.querySelectorAll("figure")) {
    figure.querySelectorAll(".frame").forEach((frame, i) => {
      frame.classList.toggle("shown", i === shown);
    });
  }
}

function pause() {
  clearInterval(timer);
  timer = null;
  playButton.textContent = "Play";
}

function togglePlay() {
  if (timer !== null) return pause();
  if (slider.valueAsNumber === last) show(0);
  playButton.textContent = "Pause";
  timer = setInterval(() => {
    show(slider.valueAsNumber + 1);
    if (slider.valueAsNumber === last) pause();
  }, MILLISECONDS_PER_STEP);
}

function moveTo(index) {
  pause();
  show(index);
}

// Keys work wherever the focus is. A presenter's remote sends Page Up and Page Down.
const back = () => moveTo(slider.valueAsNumber - 1);
const forward = () => moveTo(slider.valueAsNumber + 1);
const actions = new Map([
  ["ArrowLeft", back],
  ["PageUp", back],
  ["ArrowRight", forward],
  ["PageDown", forward],
  ["Home", () => moveTo(0)],
  ["End", () => moveTo(last)],
  [" ", togglePlay],
]);

document.addEventListener("keydown", (event) => {
  if (!actions.has(event.key) || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  actions.get(event.key)();
});
for (const type of ["input", "change"]) {
  slider.addEventListener(type, () => moveTo(slider.valueAsNumber));
}
playButton.addEventListener("click", togglePlay);
show(slider.valueAsNumber);
