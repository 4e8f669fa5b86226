// This module shows the server's lists: facts under their headings, and the first rows of a table.

import { element } from "./common.js";
import { reword } from "./messages.js";
import { say } from "./words.js";

// Each fact is a heading and a text. An empty heading goes on from the fact before.
export function showFacts(list, facts = []) {
  const rows = facts.flatMap(([heading, text]) => {
    const className = heading === say("verdictHeading") ? "verdict" : "";
    return [element("dt", {}, heading), element("dd", { className }, reword(text))];
  });
  list.replaceChildren(...rows);
  list.hidden = !facts.length;
}

export function showRows(box, table) {
  box.hidden = !table?.cells;
  if (box.hidden) return;
  const row = (tag, texts) => element("tr", {}, ...texts.map((text) => element(tag, {}, text)));
  const head = element("thead", {}, row("th", table.columns));
  const body = element("tbody", {}, ...table.cells.map((cells) => row("td", cells)));
  box.replaceChildren(element("table", {}, head, body));
}
