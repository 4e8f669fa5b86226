// This module switches the tabs, the language and the theme. Each tab draws itself again on the event "repaint".

import { $, complain } from "./common.js";
import { translate } from "./words.js";
import "./draw.js";
import "./train.js";
import "./step.js";

const root = document.documentElement;
const tabs = ["draw", "train", "step"];
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function repaint() {
  root.lang = localStorage.language ?? (navigator.language.startsWith("zh") ? "zh-CN" : "en");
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
$("language").onclick = () => {
  localStorage.language = root.lang === "en" ? "zh-CN" : "en";
  repaint();
};
$("theme").onclick = () => {
  localStorage.theme = root.dataset.theme === "dark" ? "light" : "dark";
  repaint();
};
addEventListener("hashchange", () => {
  complain(null);
  repaint();
});
addEventListener("resize", repaint);
prefersDark.onchange = repaint;
repaint();
