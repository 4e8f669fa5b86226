// This module shows the tables of a photo as grids, which can be edited, downloaded and trained on.

import { $, element, withoutEnding } from "./common.js";
import { isDecimal, toAscii } from "./numbers.js";
import { download, fetchFile } from "./server.js";
import { openTable } from "./settings.js";
import { currentSheet, saveSheets } from "./sheets.js";
import { disablingButton } from "./trouble.js";
import { say } from "./words.js";

const emptyCell = () => ({ text: "", doubtful: false });

// Gives a sheet the tables of its reading, unless the user has edited those that it has.
export function takeTables(sheet, { tables, doubtful_cells: doubtfulCells }) {
  if (sheet.isEdited) return;
  sheet.tables = tables?.map((rows) => rows.map((row) => row.map((text) => ({ text, doubtful: false })))) ?? null;
  for (const [table, row, column] of doubtfulCells ?? []) sheet.tables[table][row][column].doubtful = true;
  saveSheets();
}

function saveEdit() {
  currentSheet().isEdited = true;
  saveSheets();
  paintNote();
}

// Returns a button that adds or removes cells.
function editButton(text, ariaLabel, edit) {
  const onclick = () => {
    edit();
    saveEdit();
    paintGrids();
  };
  return element("button", { className: "quiet", ariaLabel, title: ariaLabel, onclick }, text);
}

function cellBox(cell, row, column) {
  const input = element("input", { value: cell.text, maxLength: 1000, autocomplete: "off" });
  input.ariaLabel = say("cell", row + 1, column + 1);
  input.classList.toggle("doubtful", cell.doubtful);
  const accept = () => {
    const ascii = toAscii(input.value);
    cell.text = isDecimal(ascii) ? ascii : input.value; // So 3。5 becomes a number.
    cell.doubtful = false;
    input.classList.remove("doubtful");
    saveEdit();
  };
  input.oninput = accept;
  input.onblur = () => (input.value = cell.text);
  input.onkeydown = ({ key, isComposing }) => {
    if (key !== "Enter" || isComposing) return;
    accept();
    input.closest("tr").nextElementSibling?.querySelectorAll("input")[column]?.focus();
  };
  return element("td", {}, input);
}

// Returns the line under a grid, which has a button to remove each column.
function columnRemovers(rows) {
  const buttons = rows[0].map((_, column) => {
    const remove = editButton("×", say("removeColumn", column + 1), () => {
      const isEmpty = rows.every((cells) => cells[column].text === "");
      if (isEmpty || confirm(say("reallyRemoveColumn", column + 1))) rows.forEach((cells) => cells.splice(column, 1));
    });
    remove.disabled = rows[0].length === 1;
    return element("td", {}, remove);
  });
  return element("tr", {}, ...buttons);
}

function grid(rows) {
  const lines = rows.map((cells, row) => {
    const remove = editButton("×", say("removeRow", row + 1), () => {
      const isEmpty = cells.every(({ text }) => text === "");
      if (isEmpty || confirm(say("reallyRemoveRow", row + 1))) rows.splice(row, 1);
    });
    remove.disabled = rows.length === 1;
    return element("tr", {}, ...cells.map((cell, column) => cellBox(cell, row, column)), element("td", {}, remove));
  });
  const additions = [
    [say("addHeader"), () => rows.unshift(rows[0].map(emptyCell))],
    [say("addRow"), () => rows.push(rows[0].map(emptyCell))],
    [say("addColumn"), () => rows.forEach((cells) => cells.push(emptyCell()))],
  ];
  const buttons = additions.map(([text, edit]) => editButton(text, text, edit));
  const table = element("div", { className: "scroll" }, element("table", {}, ...lines, columnRemovers(rows)));
  return element("div", {}, table, element("div", { className: "row" }, ...buttons));
}

function paintNote() {
  const tables = currentSheet().tables ?? [];
  const doubts = tables.flat(2).filter((cell) => cell.doubtful).length;
  if (!tables.length) $("grid-note").textContent = say("noGrid");
  else $("grid-note").textContent = doubts ? say("doubtfulCells", doubts) : say("checkCells");
}

export function paintGrids() {
  const { tables } = currentSheet();
  $("photo-tables").hidden = !tables;
  $("grid-actions").hidden = !tables?.length;
  $("grids").replaceChildren(...(tables ?? []).map(grid));
  paintNote();
}

// Returns the name of the workbook, and the request that makes it.
function workbookRequest() {
  const { photo, tables } = currentSheet();
  return [`${withoutEnding(photo.name)}.xlsx`, "grids", { tables }];
}

$("get-grid").onclick = disablingButton(() => download(...workbookRequest()));
$("train-on-grid").onclick = disablingButton(async () => {
  const workbook = await fetchFile(...workbookRequest());
  location.hash = "/train";
  await openTable(workbook);
});
addEventListener("repaint", () => {
  // A phone's keyboard resizes the page. Making the boxes again then would close that keyboard.
  if (!$("grids").contains(document.activeElement)) paintGrids();
});
