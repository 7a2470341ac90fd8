// Draws the report's lists from the JSON in the page. Data only ever becomes text nodes, never markup.
"use strict";

const PRINTED_ROWS = 500;
const LINE_COLOURS = ["#b92d24", "#1f5fa8", "#1a7547", "#7a4fb3", "#d68a10", "#0f8b99", "#596577"];
const VIEWS = {
  listed: (student) => student.rank !== null,
  new: (student) => student.is_new,
  waiting: (student) => student.status === "waiting for a place",
  contacted: (student) => student.status === "recently contacted",
  flagged: () => true,
};

const find = (selector) => document.querySelector(selector);
const data = JSON.parse(find("#data").textContent);
const [students, enrolments, courses, outcomes] = ["students", "enrolments", "courses", "outcomes"].map((list) =>
  data[list].rows.map((values) => {
    const row = {};
    data[list].names.forEach((name, column) => (row[name] = values[column]));
    return row;
  }),
);
const titles = new Map(courses.map((course) => [course.course, course.title]));
const studentsById = new Map(students.map((student) => [student.id, student]));
for (const student of students) student.courses = [];
for (const enrolment of enrolments) {
  const student = studentsById.get(enrolment.student);
  student.courses.push(enrolment);
  if (enrolment.course === student.course && enrolment.term === student.term) student.riskiest = enrolment;
}

// Small parts

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") node.onclick = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const small = (...parts) => html("small", {}, parts.filter(Boolean).join(" · "));
const link = (label, onclick) => html("button", { type: "button", class: "link", onclick }, label);

const dayFormat = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });
const collator = new Intl.Collator("en", { numeric: true });
const formatDay = (day) => (day ? dayFormat.format(new Date(day)) : "–");
const formatCount = (count) => (count === null ? "–" : count.toLocaleString("en"));
// Nothing about a student is certain, so rounding never reaches 0% or 100%.
const formatRisk = (risk) =>
  risk === null ? "–" : risk < 0.005 ? "<1%" : risk >= 0.995 ? ">99%" : `${Math.round(risk * 100)}%`;
const nameCourse = (code) => [code, titles.get(code) !== code && titles.get(code)].filter(Boolean).join(" ");
// Lets "jose" find "José".
const simplify = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

function matchWords(input, describe) {
  const words = simplify(input.value).split(/\s+/).filter(Boolean);
  return (row) => words.every((word) => (row.words ??= simplify(describe(row).join(" "))).includes(word));
}

const drawRisk = (row) => [html("span", { class: `pill ${row.band}` }, formatRisk(row.risk)), small(row.band)];
const drawLines = (text) =>
  text && html("ul", { class: "reasons" }, text.split("\n").map((line) => html("li", {}, line)));

function drawChange({ change }) {
  const points = Math.round(change * 100);
  if (!points) return change === null ? "–" : "0";
  return html("span", { class: points > 0 ? "worse" : "better" }, `${points > 0 ? "▲" : "▼"} ${Math.abs(points)}`);
}

// Charts

const times = data.nights.map(Date.parse);
const placeNight = (night, width) =>
  times.length > 1 ? (width * (times[night] - times[0])) / (times.at(-1) - times[0]) : width / 2;

function drawHistory(enrolment, width, height, colour, hasEveryDot) {
  const points = (enrolment.history?.split(" ") ?? [])
    .map((point) => point.split(":").map(Number))
    .sort(([first], [second]) => first - second)
    .map(([night, percent]) => ({ night, percent, x: placeNight(night, width), y: height * (1 - percent / 100) }));
  const drawDot = ({ night, percent, x, y }) =>
    svg("circle", { cx: x, cy: y, r: 3, fill: colour },
      svg("title", {}, `${enrolment.course}, ${formatDay(data.nights[night])}: ${formatRisk(percent / 100)}`));
  return [
    svg("polyline", { points: points.map(({ x, y }) => `${x},${y}`).join(" "), stroke: colour }),
    ...points.slice(hasEveryDot ? 0 : -1).map(drawDot),
  ];
}

const drawTrend = (student) =>
  svg("svg", { width: 76, height: 32, "aria-hidden": true },
    svg("line", { x2: 76, y1: 32, y2: 32, stroke: "var(--line)" }),
    drawHistory(student.riskiest, 76, 32, `var(--${student.band})`));

const chooseColour = (index) => LINE_COLOURS[index % LINE_COLOURS.length];

function drawChart(student) {
  const [width, height] = [700, 170];
  const labelled = [];
  times.forEach((_, night) => {
    if (!labelled.length || placeNight(night, width) - placeNight(labelled.at(-1), width) > 60) labelled.push(night);
  });
  return svg("svg", { viewBox: `-40 -6 ${width + 64} ${height + 30}`, role: "img", "aria-label": "Risk over time" },
    svg("rect", { width, height: height * (1 - data.high_risk), fill: "#fdf4f3" }),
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
    student.courses.map((course, index) => drawHistory(course, width, height, chooseColour(index), true)).reverse().flat());
}

const drawBands = (course) =>
  course.students &&
  html("div", { class: "bands" }, ["high", "medium"].map((band) =>
    html("i", { style: `width: ${(100 * course[band]) / course.students}%; background: var(--${band})` })));

function drawRatings(outcome) {
  const drawDot = (rating, colour) =>
    rating !== null &&
    svg("circle", { cx: (130 * (rating - 1)) / (data.levels - 1), cy: 10, r: 4, fill: colour, stroke: "var(--accent)", "stroke-width": 2 });
  return svg("svg", { width: 130, height: 20, "aria-hidden": true },
    svg("path", { d: "M0 6v8M0 10h130M130 6v8", stroke: "var(--low)" }),
    drawDot(outcome.predicted, "#fff"), drawDot(outcome.observed, "var(--accent)"));
}

// One student

function openStudent(student) {
  const dialog = find("#student");
  const facts = [
    ["As of", data.as_of],
    ["Flagged since", formatDay(student.flagged_since)],
    ["Last contact", student.contacted ? formatDay(student.contacted) : "None recorded"],
    ["Expected term average", student.average !== null && `${student.average}%`],
    ["Risk of probation", student.probation !== null && formatRisk(student.probation)],
  ];
  dialog.replaceChildren(html("div", { class: "sheet" },
    html("button", { type: "button", class: "close", onclick: () => dialog.close() }, "Close"),
    html("h2", { id: "student-name" }, student.name ?? student.id),
    small(student.name && student.id, student.programme, student.adviser && `Adviser: ${student.adviser_name ?? student.adviser}`, student.status),
    html("div", { class: "facts" },
      facts.filter(([, value]) => value).map(([label, value]) => html("div", {}, small(label), value))),
    html("h3", {}, "Risk of failing or withdrawing, over time"),
    drawChart(student),
    html("table", {}, student.courses.map((course, index) =>
      html("tr", {},
        html("td", { class: "name" },
          html("i", { class: "dot", style: `background: ${chooseColour(index)}` }),
          html("b", {}, nameCourse(course.course)),
          small(course.term, course.grade && `Likely grade: ${course.grade}`)),
        html("td", {}, drawRisk(course)),
        html("td", {}, drawLines(course.reasons), small(course.unscored, course.basis && `Based on: ${course.basis}`))))),
    student.note && html("p", { class: "aside" }, student.note)));
  dialog.onclick = (event) => event.target === dialog && dialog.close();
  dialog.showModal();
}

// Lists. Only one page of rows is ever in the document, which keeps a large campus quick.

function createList(section, pageSize, printedSize, emptyMessage, columns) {
  const part = (selector) => find(`${section} ${selector}`);
  let chosen = [], sorted = [], start = 0, sortColumn = null, direction = 1;

  columns = columns.filter((column) => column.isUseful ?? true);
  const headings = columns.map((column) =>
    html("th", { class: column.style ?? "", scope: "col" },
      column.key ? html("button", { type: "button", onclick: () => sortBy(column) }, column.title) : column.title));
  const body = html("tbody", {});
  part("table").append(html("thead", {}, html("tr", {}, headings)), body);

  function draw(first = start, size = pageSize) {
    const rows = sorted.slice(first, first + size);
    body.replaceChildren(...rows.map((row) =>
      html("tr", {}, columns.map((column) => html("td", { class: column.style ?? "" }, column.draw(row))))));
    if (!rows.length) body.append(html("tr", {}, html("td", { class: "empty", colspan: columns.length }, emptyMessage)));
    part("thead").hidden = part(".pager").hidden = !rows.length;
    part(".count").textContent =
      `${formatCount(first + 1)}–${formatCount(first + rows.length)} of ${formatCount(sorted.length)}` +
      (size === PRINTED_ROWS && rows.length < sorted.length ? ". Filter the list to print the rest." : "");
    part(".previous").disabled = first === 0;
    part(".next").disabled = first + size >= sorted.length;
  }

  function show(rows) {
    chosen = sorted = rows;
    if (sortColumn) {
      // Empty cells go last in either direction.
      sorted = rows.map((row) => [sortColumn.key(row), row])
        .sort(([a], [b]) => a === null || b === null ? (a === null) - (b === null)
          : direction * (typeof a === "string" ? collator.compare(a, b) : a - b))
        .map(([, row]) => row);
    }
    draw((start = 0));
  }

  function sortBy(column) {
    direction = column === sortColumn ? -direction : column.isLargestFirst ? -1 : 1;
    sortColumn = column;
    for (const heading of headings) heading.removeAttribute("aria-sort");
    headings[columns.indexOf(column)].setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    show(chosen);
  }

  for (const [button, step] of [[".previous", -pageSize], [".next", pageSize]]) {
    part(button).onclick = () => {
      draw((start += step));
      part("thead").scrollIntoView({ block: "nearest" });
    };
  }
  addEventListener("beforeprint", () => draw(0, printedSize));
  addEventListener("afterprint", () => draw());
  return show;
}

const figure = (title, name, draw = (row) => formatCount(row[name])) =>
  ({ title, key: (row) => row[name], draw, style: "number", isLargestFirst: true });
const weekChange = (rows) =>
  ({ ...figure("In a week", "change", drawChange), isUseful: rows.some((row) => row.change !== null) });
// On a first list everyone is new, and marking them all would say nothing.
const isEveryoneNew = students.every((student) => student.is_new);

const showStudents = createList("#watchlist", 15, PRINTED_ROWS, "No students to show.", [
  { ...figure("#", "rank"), isLargestFirst: false },
  { title: "Student", style: "name", key: (student) => student.name ?? student.id, draw: (student) => [
    link(student.name ?? student.id, () => openStudent(student)),
    student.is_new && !isEveryoneNew && html("span", { class: "new" }, "New"),
    small(student.name && student.id, student.programme)] },
  { ...figure("Risk", "risk", drawRisk), style: "" },
  weekChange(students),
  { title: "Trend", draw: drawTrend, isUseful: times.length > 1 },
  { title: "Course and reasons", style: "wide", key: (student) => student.course, draw: (student) => {
    const others = student.courses.filter((course) => course !== student.riskiest && isFlagged(course));
    return [
      html("b", {}, nameCourse(student.course)),
      drawLines(student.riskiest.reasons),
      small(others.length && `Also at risk in ${others.map((course) => course.course).join(", ")}`, student.note)];
  } },
  { title: "Adviser", style: "adviser", isUseful: students.some((student) => student.adviser !== null),
    key: (student) => student.adviser_name ?? student.adviser,
    draw: (student) => student.adviser_name ?? student.adviser ?? "–" },
  { ...figure("Flagged since", "flagged_since"), style: "tight", draw: (student) => [
    formatDay(student.flagged_since), small(student.contacted && `Contacted ${formatDay(student.contacted)}`)] },
]);

const showCourses = createList("#courses", 10, 40, "No courses to show.", [
  { title: "Course", key: (course) => course.course, draw: (course) => [
    course.high || course.medium ? link(nameCourse(course.course), () => showFlaggedIn(course.course))
      : html("b", {}, nameCourse(course.course))] },
  { title: "Term", style: "tight", key: (course) => course.term, draw: (course) => course.term },
  figure("Students", "students"),
  figure("High risk", "high"),
  figure("Medium risk", "medium"),
  { title: "Share flagged", draw: drawBands, isLargestFirst: true,
    key: (course) => course.students && (course.high + course.medium) / course.students },
  figure("Average risk", "risk", (course) => formatRisk(course.risk)),
  weekChange(courses),
]);

const showOutcomes = createList("#outcomes", 8, 8, "No survey outcomes to show.", [
  { title: "Course", style: "name", key: (row) => row.course, draw: (row) => [
    html("b", {}, row.course === null ? "No course named" : [row.course, row.title].filter(Boolean).join(" ")),
    small(row.term, `${formatCount(row.respondents)} respondents`)] },
  { title: "Outcome", key: (row) => row.outcome, draw: (row) => row.outcome },
  figure("Given", "observed", (row) => row.observed?.toFixed(1) ?? "–"),
  figure("Predicted", "predicted", (row) => row.predicted?.toFixed(1) ?? "–"),
  { title: `1 to ${data.levels}`, draw: drawRatings },
  { title: "Main drivers", style: "wide", draw: (row) => drawLines(row.drivers) },
]);

// Filters

const isFlagged = (course) => course.band === "medium" || course.band === "high";
// For each filter, the [value, label] pairs under which a student appears.
const FILTERS = {
  programme: (student) => [[student.programme, student.programme]],
  adviser: (student) => [[student.adviser, student.adviser_name ?? student.adviser]],
  course: (student) => student.courses.filter((course) => course === student.riskiest || isFlagged(course))
    .map(({ course }) => [course, nameCourse(course)]),
};
const viewButtons = [...document.querySelectorAll("[data-view]")];
let view = "listed";

function filterStudents() {
  const search = find("#search");
  const active = Object.keys(FILTERS).map((name) => find(`#${name}`)).filter((select) => select.value);
  const matching = active
    .reduce((rows, { id, value }) => rows.filter((row) => FILTERS[id](row).some(([key]) => key === value)), students)
    .filter(matchWords(search, (student) =>
      [student.id, student.name, student.programme, student.adviser_name, nameCourse(student.course), student.riskiest.reasons]));
  for (const button of viewButtons) {
    button.setAttribute("aria-pressed", button.dataset.view === view);
    button.querySelector("b").textContent = formatCount(matching.filter(VIEWS[button.dataset.view]).length);
  }
  find("#printed-filters").textContent = [
    find("[aria-pressed=true] span").textContent,
    ...active.map((select) => select.selectedOptions[0].text),
    search.value && `matching “${search.value}”`,
  ].filter(Boolean).join(" · ");
  showStudents(matching.filter(VIEWS[view]));
}

function showFlaggedIn(course) {
  for (const control of document.querySelectorAll("#watchlist .filters > *")) control.value = "";
  const select = find("#course");
  // In a report limited to some students, none of them may be flagged in this course.
  if (![...select.options].some((option) => option.value === course)) select.add(new Option(nameCourse(course), course));
  [select.value, view] = [course, "flagged"];
  filterStudents();
  find("#watchlist").scrollIntoView();
}

for (const [name, listPairs] of Object.entries(FILTERS)) {
  const select = find(`#${name}`);
  const options = [...new Map(students.flatMap(listPairs))].filter(([value]) => value !== null);
  for (const [value, label] of options.sort((a, b) => collator.compare(a[1], b[1]))) select.add(new Option(label, value));
  select.hidden = !options.length;
}
for (const button of viewButtons) {
  button.onclick = () => {
    view = button.dataset.view;
    filterStudents();
  };
}
find("#watchlist .filters").oninput = filterStudents;
filterStudents();

for (const [section, rows, show] of [["#courses", courses, showCourses], ["#outcomes", outcomes, showOutcomes]]) {
  const search = find(`${section} input`);
  search.oninput = () => show(rows.filter(matchWords(search, (row) => [row.course, row.title, row.term, row.outcome])));
  search.oninput();
}
