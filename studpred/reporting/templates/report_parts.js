// The data in the page, and the small parts that draw it. Data only ever becomes text nodes, never markup.
"use strict";

const find = (selector) => document.querySelector(selector);
const data = JSON.parse(find("#data").textContent);

function unpack(list) {
  const columns = Object.entries(data[list]);
  return Array.from(columns[0]?.[1].places ?? [], (_, index) => {
    const row = {};
    for (const [name, { values, places }] of columns) row[name] = values[places[index]];
    return row;
  });
}

const [students, courses] = ["students", "courses"].map(unpack);
const titles = new Map(courses.map((course) => [course.course, course.title]));
const studentsById = new Map(students.map((student) => [student.id, student]));
for (const student of students) Object.assign(student, { courses: [], contacts: [], outlook: {} });
for (const outlook of unpack("outlooks")) studentsById.get(outlook.student).outlook = outlook;
for (const contact of unpack("contacts")) studentsById.get(contact.student).contacts.push(contact);
unpack("enrolments").forEach((enrolment, place) => {
  const student = studentsById.get(enrolment.student);
  enrolment.place = place;  // in order of the unrounded risk
  student?.courses.push(enrolment);
  if (enrolment.course === student?.course && enrolment.term === student.term) student.riskiest = enrolment;
});

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") node.onclick = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const small = (...parts) => parts.some(Boolean) && html("small", {}, parts.filter(Boolean).join(" · "));
const link = (label, onclick) => html("button", { type: "button", class: "link", onclick }, label);

// Days are ISO dates on the campus's calendar, wherever the reader is.

const DAY = 86_400_000;
const addDays = (day, count) => new Date(Date.parse(day) + count * DAY).toISOString().slice(0, 10);
const countDays = (first, last) => (Date.parse(last) - Date.parse(first)) / DAY;

function findToday() {
  if (data.frozen_at) return addDays(data.frozen_at, 1);
  const format = new Intl.DateTimeFormat("en", { timeZone: data.time_zone, year: "numeric", month: "2-digit", day: "2-digit" });
  const parts = Object.fromEntries(format.formatToParts().map(({ type, value }) => [type, value]));
  return `${parts.year}-${parts.month}-${parts.day}`;
}

const shortDay = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });
const formatDate = (day) => `${shortDay.format(new Date(day))} ${day.slice(0, 4)}`;
const formatDay = (day) =>
  Math.abs(countDays(day, data.as_of)) > 180 ? formatDate(day) : shortDay.format(new Date(day));

const collator = new Intl.Collator("en", { numeric: true });
const isKnown = (value) => value !== null && value !== undefined;
const formatCount = (count) => (isKnown(count) ? count.toLocaleString("en") : "–");
const formatRange = (low, high) => (low === high ? formatCount(low) : `${formatCount(low)} to ${formatCount(high)}`);
// Nothing about a student is certain, so rounding never reaches 0% or 100%.
const formatRisk = (risk) => (!isKnown(risk) ? "–" : risk < 1 ? "<1%" : risk > 99 ? ">99%" : `${risk}%`);
const capitalise = (text) => text[0].toUpperCase() + text.slice(1);
const nameCourse = (code) => [code, titles.get(code) !== code && titles.get(code)].filter(Boolean).join(" ");
const isFlagged = (row) => row.band === "medium" || row.band === "high";

// Lets "jose" find José, "lukasz" Łukasz and "obrien" O'Brien. These letters have no accent to take off.
const PLAIN_LETTERS = { ł: "l", ø: "o", đ: "d", ð: "d", ħ: "h", ı: "i", ŧ: "t", ŋ: "n", ə: "e", ς: "σ", ß: "ss", æ: "ae", œ: "oe", þ: "th" };
const simplify = (text) =>
  text.normalize("NFKD").toLowerCase().replace(/[\p{M}'’ʻ]/gu, "").replace(/[^ -~]/g, (letter) => PLAIN_LETTERS[letter] ?? letter);

function matchWords(search, describe) {
  const words = simplify(search).split(/[\s,]+/).filter(Boolean);
  return (row) => words.every((word) => (row.words ??= simplify(describe(row).join(" "))).includes(word));
}

function drawRisk({ risk, band }) {
  const label = risk < data.starts[band] ? `still ${band}` : band;
  return [html("span", { class: `pill ${band}` }, formatRisk(risk)), small(label)];
}

const drawLines = (text) =>
  text && html("ul", { class: "reasons" }, text.split("\n").map((line) => html("li", {}, line)));

function drawChange({ change }) {
  if (!change) return isKnown(change) ? "0" : "–";
  return html("span", { class: change > 0 ? "worse" : "better" }, `${change > 0 ? "▲" : "▼"} ${Math.abs(change)}`);
}

const KIND_WORDS = { tried: "Tried, no answer", reached: "Reached", met: "Met", referred: "Referred" };
const describeContact = (contact) => `${KIND_WORDS[contact.kind]}, ${formatDay(contact.day)}`;
const describeFollowUp = (day) => `Follow up ${formatDay(day)}${day < findToday() ? " (overdue)" : ""}`;
