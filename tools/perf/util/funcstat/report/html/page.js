// SPDX-License-Identifier: GPL-2.0
// A click on a column's title sorts by it: figures from the greatest, text from A.
"use strict";

function compareCells(a, b) {
	if (a.dataset.order === undefined && b.dataset.order === undefined)
		return a.textContent.localeCompare(b.textContent, "en", { numeric: true });
	return Number(a.dataset.order ?? -1e301) - Number(b.dataset.order ?? -1e301);
}

function sortBy(title) {
	const body = title.closest("table").tBodies[0];
	const column = title.cellIndex;
	const last = title.getAttribute("aria-sort");
	const rising = last ? last === "descending" : title.classList.contains("text");
	const rows = Array.from(body.rows);

	rows.sort((a, b) => (rising ? 1 : -1) * compareCells(a.cells[column], b.cells[column]));
	for (const row of rows)
		body.append(row);
	for (const other of title.parentElement.cells)
		other.removeAttribute("aria-sort");
	title.setAttribute("aria-sort", rising ? "ascending" : "descending");
}

document.addEventListener("click", (event) => {
	const title = event.target.closest("th");

	if (title)
		sortBy(title);
});
