for (const grid of document.querySelectorAll(".searchable")) {
  const rows = [...grid.querySelectorAll("tbody tr")];
  grid.querySelector("input").addEventListener("input", (event) => {
    const words = event.target.value.toLowerCase().split(/\s+/);
    for (const row of rows) {
      const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
    grid.querySelector("output").value = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
  });
}
