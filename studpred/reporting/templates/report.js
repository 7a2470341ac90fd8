
// What the reader has chosen. It is kept in the browser's history, so Back restores it, but never in the address,
// where a student's name would outlast the file. Every control and list is drawn from it.

const START = { view: "listed", search: "", programme: "", course: "", adviser: "", course_search: "", survey_search: "", student: null };
const TEXT_CONTROLS = ["search", "programme", "course", "adviser", "course_search", "survey_search"];
let state = START, drawn = {}, today = findToday();

const hasStatus = (status) => (student) => student.status === status;
// `isOfFlags`: with a course chosen, the list holds only those who are flagged in that course.
// `isOneStatus`: its rows need not each repeat their status.
const VIEWS = {
  listed: { isOfFlags: true, isOneStatus: true, has: (student) => student.is_listed, about: "The highest risks, as many as each adviser has room for." },
  new: { isOfFlags: true, has: (student) => student.is_new, about: "First flagged in the last seven days." },
  rising: { isOfFlags: true, has: (student) => student.is_rising, about: "Flagged, and up by ten points or more in a week." },
  due: { has: (student) => student.follow_up && countDays(today, student.follow_up) < 7,
    about: "The earliest follow-up first.", order: (a, b) => countDays(b.follow_up, a.follow_up) },
  waiting: { isOfFlags: true, isOneStatus: true, has: hasStatus("waiting for a place"), about: "Flagged, but their adviser's list is full." },
  contacted: { isOfFlags: true, isOneStatus: true, has: hasStatus("recently contacted"), about: "Flagged, and off the watchlist for a while since someone spoke with them." },
  flagged: { isOfFlags: true, has: (student) => student.flagged_since, about: "Everyone at medium or high risk, the highest first." },
  gone: { isOneStatus: true, has: hasStatus("gone already"), about: "Not seen anywhere for weeks. The registry checks whether they have left, so they take no adviser's place.",
    order: (a, b) => b.outlook.unseen_days - a.outlook.unseen_days },
  leaving: { has: (student) => student.leaving >= data.starts.medium, about: `At least ${data.starts.medium}% likely not to enrol again, graduates and approved leave apart.`,
    order: (a, b) => b.leaving - a.leaving },
  everyone: { has: () => true, about: "The highest risk first." },
};
// For each filter, the [value, label] pairs under which a student appears.
const FILTERS = {
  programme: (student) => [[student.programme, student.programme]],
  adviser: (student) => [[student.adviser, student.adviser_name ?? student.adviser]],
  course: (student) => student.courses.map(({ course }) => [course, nameCourse(course)]),
};
const viewButtons = [...document.querySelectorAll("[data-view]")];
const [showStudents, showCourses, showSurvey] = [["#watchlist", 15], ["#courses", 10], ["#outcomes", 5]].map((list) => createList(...list));

function drawStudents() {
  const active = Object.keys(FILTERS).filter((name) => state[name]);
  const filtered = students.filter((student) => active.every((name) => FILTERS[name](student).some(([key]) => key === state[name])));
  for (const student of filtered) {
    student.shown = state.course ? student.courses.find(({ course }) => course === state.course) : student.riskiest;
  }
  if (state.course) filtered.sort((a, b) => a.shown.place - b.shown.place);
  const listView = ({ has, isOfFlags }) =>
    filtered.filter((student) => has(student) && !(isOfFlags && state.course && !isFlagged(student.shown)));

  const search = state.search.trim();
  for (const button of viewButtons) {
    button.setAttribute("aria-pressed", !search && button.dataset.view === state.view);
    button.querySelector("b").textContent = formatCount(listView(VIEWS[button.dataset.view]).length);
  }
  const view = VIEWS[state.view];
  // A search is of everyone, whichever list was open.
  const rows = search
    ? filtered.filter(matchWords(search, (student) =>
      [student.id, student.name, student.programme, student.adviser_name, ...student.courses.filter(isFlagged).map(({ reasons }) => reasons)]))
    : listView(view).sort(view.order ?? (() => 0));
  const title = search ? `Everyone matching “${search}”` : find(`[data-view=${state.view}] span`).textContent;
  find("#showing").replaceChildren(
    html("b", {}, [title, ...active.map((name) => find(`#${name}`).selectedOptions[0].text)].join(" · ")), search ? "" : ` ${view.about}`);
  showStudents(rows, chooseStudentColumns(search ? "everyone" : state.view),
    active.length ? "No students to show with these filters." : search ? "No student in this report matches." : "No students to show.");
}

function drawFreshness() {
  if (!data.as_of) return;
  // A list is made overnight, from what was known by the end of yesterday.
  const age = countDays(data.as_of, today);
  const isSound = age <= 1 && !find("#freshness .warning");
  const cause = countDays(data.as_of, data.written_on) > 1 ? "No newer list had been made when this file was written, which is usual only between terms." : "Ask for a newer file.";
  find(".verdict").className = `verdict ${isSound ? "good" : "warn"}`;
  find(".sign").textContent = isSound ? "✓" : "!";
  find("#verdict").textContent = age > 1 ? `This list is ${formatCount(age)} days old` : isSound ? "Up to date" : "Read with care";
  find("#age").textContent = age > 1 ? `Nothing since ${formatDate(data.as_of)} is in it. ${cause}`
    : `On ${formatDate(today)}, with what was known by the end of ${formatDay(data.as_of)}.`;
}

function drawDialog() {
  const [dialog, student] = [find("#student"), studentsById.get(state.student)];
  if (!student) return dialog.close();
  dialog.replaceChildren(drawStudent(student, closeStudent));
  if (!dialog.open) dialog.showModal();
}

// Only what has changed, so that closing a student leaves the list's page and the focus as they were.
function draw() {
  const hasChanged = (...names) => names.some((name) => state[name] !== drawn[name]);
  const matchCourse = (search) => matchWords(search, (row) => [row.course, row.title, row.term]);
  for (const name of TEXT_CONTROLS) if (find(`#${name}`).value !== state[name]) find(`#${name}`).value = state[name];
  if (hasChanged("view", "search", ...Object.keys(FILTERS))) drawStudents();
  if (hasChanged("course_search")) showCourses(courses.filter(matchCourse(state.course_search)), COURSE_COLUMNS, "No courses to show.");
  if (hasChanged("survey_search")) showSurvey(surveyed.filter(matchCourse(state.survey_search)), SURVEY_COLUMNS, "No courses to show.");
  if (hasChanged("student")) drawDialog();
  drawn = state;
}

// `change` amends this step of the history. `move` makes a new one, which Back undoes.
function change(choices, record = "replaceState") {
  state = { ...state, ...choices };
  draw();
  history[record](state, "");
}
const move = (choices) => change(choices, "pushState");
const closeStudent = () => history.back();

function restore() {
  // A link to a section makes a step with no state. A newer file under the same name may lack what was chosen.
  const choices = { ...(history.state ?? state) };
  for (const name of Object.keys(FILTERS)) {
    if (![...find(`#${name}`).options].some((option) => option.value === choices[name])) choices[name] = "";
  }
  change(choices);
}

function showFlaggedIn(course) {
  move({ view: "flagged", search: "", programme: "", adviser: "", course });
  find("#watchlist").scrollIntoView();
  find("#showing").focus();
}

function watchClock() {
  if (today !== findToday()) {
    today = findToday();
    drawStudents();
  }
  drawFreshness();
}

for (const [name, listPairs] of Object.entries(FILTERS)) {
  const select = find(`#${name}`);
  const options = [...new Map(students.flatMap(listPairs))].filter(([value]) => value !== null);
  for (const [value, label] of options.sort((a, b) => collator.compare(a[1], b[1]))) select.add(new Option(label, value));
  select.hidden = options.length < (name === "course" ? 1 : 2);
}
for (const name of TEXT_CONTROLS) find(`#${name}`).oninput = ({ target }) => change({ [name]: target.value });
for (const button of viewButtons) {
  button.onclick = () => change({ view: button.dataset.view, search: "" });
  if (button.closest(".more")) button.hidden = !students.some(VIEWS[button.dataset.view].has);
}
// A lecturer's report has classes and no names.
find("#watchlist").hidden = find("[href='#watchlist']").hidden = !students.length && courses.length > 0;
find("#part-note").hidden = !hasParts;
find("#student").onclick = ({ target }) => target.id === "student" && closeStudent();
// Escape has closed it.
find("#student").onclose = ({ target }) => state.student !== null && !target.open && closeStudent();

// Paper gets one section: the list, unless another's Print button was pressed.
function chooseForPaper(chosen = find("#watchlist").hidden ? find("#courses") : find("#watchlist")) {
  for (const section of document.querySelectorAll("section:has(.print)")) section.classList.toggle("unprinted", section !== chosen);
}
for (const button of document.querySelectorAll(".print")) {
  button.onclick = () => {
    chooseForPaper(button.closest("section"));
    print();
  };
}
addEventListener("afterprint", () => chooseForPaper());
chooseForPaper();

addEventListener("popstate", restore);
addEventListener("pageshow", restore);
restore();
for (const event of ["pageshow", "visibilitychange", "beforeprint"]) addEventListener(event, watchClock);
setInterval(watchClock, 60_000);
drawFreshness();
