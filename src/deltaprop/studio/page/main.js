// This module switches the tabs, the language and the theme. Each tab draws itself again on the event "repaint".

import { $ } from "./common.js";
import { complain, showingTrouble } from "./trouble.js";
import { language, switchLanguage, translate } from "./words.js";
import "./draw.js";
import "./train.js";
import "./predict.js";
import "./step.js";

const root = document.documentElement;
const tabs = ["draw", "train", "step"];
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function repaint() {
  root.lang = language() === "zh" ? "zh-CN" : "en";
  root.dataset.theme = localStorage.theme ?? (prefersDark.matches ? "dark" : "light");
  const current = tabs.find((name) => location.hash === `#/${name}`) ?? tabs[0];
  for (const name of tabs) {
    $(name).hidden = name !== current;
    $(`tab-${name}`).setAttribute("aria-selected", name === current);
    $(`tab-${name}`).tabIndex = name === current ? 0 : -1;
  }
  translate();
  dispatchEvent(new Event("repaint"));
}

tabs.forEach((name, index) => {
  $(`tab-${name}`).onclick = () => (location.hash = `/${name}`);
  $(`tab-${name}`).onkeydown = ({ key }) => {
    // A move to the left is a move to the right by all the other tabs, which wraps around.
    const move = { ArrowRight: 1, ArrowLeft: tabs.length - 1 }[key];
    if (!move) return;
    const next = $(`tab-${tabs[(index + move) % tabs.length]}`);
    next.focus();
    next.click();
  };
});
$("language").onclick = showingTrouble(async () => {
  await switchLanguage();
  dispatchEvent(new Event("translate")); // What the server has said is asked for again.
  repaint();
});
$("theme").onclick = () => {
  localStorage.theme = root.dataset.theme === "dark" ? "light" : "dark";
  repaint();
};
addEventListener("hashchange", () => {
  complain(null);
  repaint();
});
// Without these two, the browser would leave the page to show a file that is dropped on it.
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => event.preventDefault());
addEventListener("resize", repaint);
prefersDark.onchange = repaint;
repaint();
