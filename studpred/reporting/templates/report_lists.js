
// Lists. Only one page of rows is ever in the document, which keeps a large campus quick.

const PRINTED_ROWS = 500;

// Returns `show(rows, columns, emptyMessage)`. The rows come in their usual order.
function createList(section, pageSize) {
  const part = (selector) => find(`${section} ${selector}`);
  const [head, body] = [html("thead", {}), html("tbody", {})];
  part("table").append(head, body);
  let given = [], sorted = [], columns = [], emptyMessage = "", start = 0, sortColumn = null, direction = 1;

  function draw(first = start, size = pageSize) {
    const rows = sorted.slice(first, first + size);
    body.replaceChildren(...rows.map((row) =>
      html("tr", { tabindex: -1 }, columns.map((column) =>
        html("td", { class: column.style ?? "", "data-label": column.title }, column.draw(row))))));
    if (!rows.length) body.append(html("tr", {}, html("td", { class: "empty", colspan: columns.length }, emptyMessage)));
    head.hidden = part(".pager").hidden = !rows.length;
    part(".count").textContent =
      `${formatCount(first + 1)}–${formatCount(first + rows.length)} of ${formatCount(sorted.length)}` +
      (size === PRINTED_ROWS && rows.length < sorted.length ? ". Filter the list to print the rest." : "");
    part(".previous").disabled = first === 0;
    part(".next").disabled = first + size >= sorted.length;
    part(".previous").hidden = part(".next").hidden = sorted.length <= size;
  }

  function sort() {
    // Empty cells go last in either direction.
    const compare = ([a], [b]) => !isKnown(a) || !isKnown(b) ? isKnown(b) - isKnown(a)
      : direction * (typeof a === "string" ? collator.compare(a, b) : a - b);
    sorted = sortColumn ? given.map((row) => [sortColumn.key(row), row]).sort(compare).map(([, row]) => row) : given;
    head.querySelectorAll("th").forEach((heading, place) => {
      if (columns[place] === sortColumn) heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      else heading.removeAttribute("aria-sort");
    });
    draw((start = 0));
  }

  function sortBy(column) {
    direction = column === sortColumn ? -direction : column.isLargestFirst ? -1 : 1;
    sortColumn = column;
    sort();
  }

  for (const [button, step] of [[".previous", -pageSize], [".next", pageSize]]) {
    part(button).onclick = () => {
      draw((start += step));
      part("table").scrollIntoView();
      body.firstChild.focus({ preventScroll: true });
    };
  }
  addEventListener("beforeprint", () => draw(0, PRINTED_ROWS));
  addEventListener("afterprint", () => draw());

  return (rows, wanted, message) => {
    [given, columns, emptyMessage] = [rows, wanted.filter(Boolean), message];
    if (!columns.includes(sortColumn)) sortColumn = null;
    head.replaceChildren(html("tr", {}, columns.map((column) =>
      html("th", { class: column.style ?? "", scope: "col" },
        column.key ? html("button", { type: "button", onclick: () => sortBy(column) }, column.title) : column.title))));
    sort();
  };
}

const figure = (title, name, draw = (row) => formatCount(row[name])) =>
  ({ title, key: (row) => row[name], draw, style: "number", isLargestFirst: true });
const hasAny = (rows, name) => rows.some((row) => isKnown(row[name]));

// Students. `student.shown` is the enrolment that their row speaks of: in the chosen course, or else their riskiest.

// On a first list everyone is new, and marking them all would say nothing.
const isEveryoneNew = students.every((student) => student.is_new || !student.flagged_since);
const pickRisk = (student) => (isKnown(student.shown?.risk) || state.course ? student.shown : student);

const STUDENT_COLUMNS = {
  name: { title: "Student", style: "name", key: (student) => student.name ?? student.id, draw: (student) => [
    link(student.name ?? student.id, () => move({ student: student.id })),
    student.is_new && !isEveryoneNew && html("span", { class: "new" }, "New"),
    small(student.name && student.id, student.programme),
    hasSeveralAdvisers && small(student.adviser && `Adviser: ${student.adviser_name ?? student.adviser}`)] },
  risk: { title: "Risk", style: "risk", isLargestFirst: true, key: (student) => pickRisk(student).risk,
    draw: (student) => drawRisk(pickRisk(student)) },
  change: { title: "In a week", style: "number change", isLargestFirst: true, key: (student) => student.shown?.change,
    draw: (student) => drawChange(student.shown ?? {}) },
  trend: { title: "Trend", style: "trend", draw: (student) => drawTrend(student.shown) },
  course: { title: "Course and reasons", style: "wide", key: (student) => student.shown?.course, draw: (student) => {
    const others = student.courses.filter((course) => course !== student.shown && isFlagged(course));
    return [
      student.shown ? html("b", {}, nameCourse(student.shown.course)) : small("No course running"),
      drawLines(student.shown?.reasons),
      small(others.length > 0 && `${isFlagged(pickRisk(student)) ? "Also at" : "At"} risk in ${others.map(({ course }) => course).join(", ")}`,
        !isKnown(student.shown?.risk) && (state.course ? student.shown.unscored : student.note))];
  } },
  leaving: { ...figure("Chance of not coming back", "leaving", (student) => html("span", { class: "pill" }, formatRisk(student.leaving))), style: "risk" },
  leavingReasons: { title: "Reasons", style: "wide", draw: (student) => drawLines(student.outlook.leaving_reasons) },
  lastSeen: { title: "Last seen", style: "seen", key: (student) => student.last_seen, draw: (student) => [
    student.last_seen ? formatDay(student.last_seen) : "Never",
    small(student.outlook.unseen_days > 1 && `${student.outlook.unseen_days} teaching days`)] },
  standing: { title: "Status and contact", style: "standing", key: (student) => student.flagged_since, draw: (student) => {
    const [latest] = student.contacts;
    return [
      (state.search || !VIEWS[state.view].isOneStatus) && capitalise(student.status),
      small(student.flagged_since && `Flagged since ${formatDay(student.flagged_since)}`),
      latest && html("small", { class: "note" }, html("b", {}, describeContact(latest)), latest.note && `: ${latest.note}`),
      student.follow_up && html("small", { class: "due" }, describeFollowUp(student.follow_up))];
  } },
};
const hasSeveralAdvisers = new Set(students.map((student) => student.adviser)).size > 1;

function chooseStudentColumns(view) {
  const { name, risk, change, trend, course, leaving, leavingReasons, lastSeen, standing } = STUDENT_COLUMNS;
  if (view === "leaving") return [name, leaving, leavingReasons, hasAny(students, "last_seen") && lastSeen, standing];
  if (view === "gone") return [name, lastSeen, risk, course, standing];
  return [name, risk, hasAny(students, "change") && change, times.length > 1 && trend, course, standing];
}

// Courses

const hasParts = courses.some((course) => course.is_part);
const COURSE_COLUMNS = [
  { title: "Course", style: "name", key: (course) => course.course, draw: (course) => [
    course.is_class_only ? html("b", {}, nameCourse(course.course)) : link(nameCourse(course.course), () => showFlaggedIn(course.course)),
    small(course.term, hasParts && course.is_class_only && "the whole class")] },
  { ...figure("Expected to fail or withdraw", "losses"), style: "losses", draw: (course) =>
    !isKnown(course.losses) ? small("Too few scored students") : [
      html("b", {}, course.losses ? formatCount(course.losses) : "Under 1"), ` of ${formatCount(course.students)}`,
      !course.is_part && isKnown(course.failures_low) && small(
        `${formatRange(course.failures_low, course.failures_high)} fail`,
        isKnown(course.withdrawals_low) && `${formatRange(course.withdrawals_low, course.withdrawals_high)} withdraw`)] },
  figure("Average risk", "risk", (course) => formatRisk(course.risk)),
  hasAny(courses, "change") && figure("In a week", "change", drawChange),
  { title: "Flagged", style: "flagged", isLargestFirst: true,
    key: (course) => (isKnown(course.high) ? (course.high + course.medium) / course.students : null),
    draw: (course) => !isKnown(course.high) || !isKnown(course.medium) ? "–" : [
      drawBar([course.high / course.students, "high"], [course.medium / course.students, "medium"]),
      small(...["high", "medium"].map((band) => `${formatCount(course[band])}${course.is_rounded && course[band] ? " or more" : ""} ${band}`))] },
  hasParts && figure("Whole class", "class_risk", (course) => isKnown(course.class_risk)
    ? [`${formatRisk(course.class_risk)} risk`, small(`${formatCount(course.class_students)} students`)] : "Withheld"),
];

// The survey: a row for each class, with its outcomes from the lowest up.

const surveyed = [];
for (const outcome of unpack("outcomes")) {
  const last = surveyed.at(-1);
  if (last?.course === outcome.course && last.term === outcome.term) last.outcomes.push(outcome);
  else surveyed.push({ ...outcome, outcomes: [outcome] });
}
const nameOutcome = ({ outcome }) => capitalise(outcome.replaceAll("_", " "));
const SURVEY_COLUMNS = [
  { title: "Course", style: "name", key: (row) => row.course, draw: (row) => [
    html("b", {}, row.course === null ? "No course named" : [row.course, row.title !== row.course && row.title].filter(Boolean).join(" ")),
    small(`${formatCount(row.respondents)} students answered`)] },
  { title: `Ratings, out of ${data.levels}`, style: "ratings", draw: (row) => row.outcomes.map((outcome) =>
    html("div", {}, html("span", {}, nameOutcome(outcome)), drawBar([(outcome.rating - 1) / (data.levels - 1), "accent"]),
      html("span", {}, html("b", {}, outcome.rating.toFixed(1)), outcome.is_predicted && " expected"))) },
  { title: "Behind the lowest rating", style: "wide", draw: (row) => row.drivers && [html("b", {}, nameOutcome(row)), drawLines(row.drivers)] },
];
