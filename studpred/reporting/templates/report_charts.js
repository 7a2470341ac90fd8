
// Charts

const LINE_COLOURS = ["#b92d24", "#1f5fa8", "#1a7547", "#7a4fb3", "#d68a10", "#0f8b99", "#596577"];
// So that the lines can be told apart on paper, and without colour vision.
const LINE_DASHES = ["none", "7 5", "1 5", "10 5 1 5"];
const styleLine = (index) =>
  ({ stroke: LINE_COLOURS[index % LINE_COLOURS.length], "stroke-dasharray": LINE_DASHES[index % LINE_DASHES.length] });

const times = data.nights.map(Date.parse);
const placeNight = (night, width) =>
  times.length > 1 ? (width * (times[night] - times[0])) / (times.at(-1) - times[0]) : width / 2;

function drawHistory(enrolment, width, height, line, hasEveryDot) {
  const points = (enrolment.history?.split(" ") ?? [])
    .map((point) => point.split(":").map(Number))
    .map(([night, risk]) => ({ night, risk, x: placeNight(night, width), y: height * (1 - risk / 100) }));
  const drawDot = ({ night, risk, x, y }) =>
    svg("circle", { cx: x, cy: y, r: 3, fill: line.stroke },
      svg("title", {}, `${enrolment.course}, ${formatDay(data.nights[night])}: ${formatRisk(risk)}`));
  return [
    svg("polyline", { points: points.map(({ x, y }) => `${x},${y}`).join(" "), ...line }),
    ...points.slice(hasEveryDot ? 0 : -1).map(drawDot),
  ];
}

const drawTrend = (enrolment) =>
  enrolment?.history &&
  svg("svg", { width: 76, height: 32, "aria-hidden": true },
    svg("line", { x2: 76, y1: 32, y2: 32, stroke: "var(--line)" }),
    drawHistory(enrolment, 76, 32, { stroke: `var(--${enrolment.band ?? "low"})` }));

const drawKey = (index) =>
  svg("svg", { class: "key", width: 26, height: 8, "aria-hidden": true }, svg("polyline", { points: "1,4 25,4", ...styleLine(index) }));

// Drawn at about the width at which it is shown, or a phone would shrink its words.
function drawChart(student) {
  const [width, height] = [Math.min(760, innerWidth - 100), 160];
  const labelled = [];
  for (let night = times.length - 1; night >= 0; night--) {
    if (!labelled.length || placeNight(labelled.at(-1), width) - placeNight(night, width) > 60) labelled.push(night);
  }
  return svg("svg", { class: "chart", viewBox: `-40 -6 ${width + 64} ${height + 30}`, role: "img", "aria-label": "Risk over time" },
    svg("rect", { width, height: height * (1 - data.starts.high / 100), fill: "#fdf4f3" }),
    svg("text", { x: 8, y: 15 }, "High risk"),
    [0, 25, 50, 75, 100].flatMap((percent) => {
      const y = height * (1 - percent / 100);
      return [
        svg("line", { x2: width, y1: y, y2: y, stroke: "var(--line)" }),
        svg("text", { x: -8, y: y + 4, "text-anchor": "end" }, `${percent}%`),
      ];
    }),
    labelled.map((night) =>
      svg("text", { x: placeNight(night, width), y: height + 19, "text-anchor": "middle" }, formatDay(data.nights[night]))),
    student.courses.map((course, index) => drawHistory(course, width, height, styleLine(index), true)).reverse().flat());
}

const drawBar = (...parts) =>
  html("div", { class: "bar" }, parts.map(([share, colour]) => html("i", { style: `width: ${100 * share}%; background: var(--${colour})` })));
