// Draws the server's plotly figures in the page's colours, light or dark.
function drawCharts() {
  const style = getComputedStyle(document.body);
  const colour = (name) => style.getPropertyValue(`--${name}`).trim();
  for (const element of document.querySelectorAll("[data-chart]")) {
    const { data, layout } = JSON.parse(document.getElementById(element.dataset.chart).textContent);
    for (const trace of data) {
      trace.marker.color = trace.error_x.color = colour(trace.meta);
    }
    const size = element.clientWidth < 500 ? 10 : 12;
    layout.font = { family: style.fontFamily, size, color: colour("text") };
    layout.xaxis.title.font = { size, color: colour("muted") };
    layout.paper_bgcolor = layout.plot_bgcolor = colour("surface");
    layout.xaxis.gridcolor = colour("line");
    layout.dragmode = false;
    Plotly.react(element, data, layout, {
      responsive: true,
      displaylogo: false,
      modeBarButtons: [["toImage"]],
    });
  }
}

drawCharts();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawCharts);
