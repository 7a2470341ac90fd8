
// One student

function listFacts({ flagged_since, last_seen, leaving, outlook }) {
  const range = (low, high, unit = "") => isKnown(low) && `likely ${formatRange(low, high)}${unit}`;
  return [
    ["Flagged since", flagged_since && formatDay(flagged_since)],
    ["Last seen", last_seen && formatDay(last_seen), outlook.unseen_days > 1 && `${outlook.unseen_days} teaching days ago`],
    ["Expected term average", isKnown(outlook.average) && `${outlook.average}%`, range(outlook.average_low, outlook.average_high, "%")],
    ["Expected credits", outlook.credits > 1 && isKnown(outlook.expected_credits) && `${outlook.expected_credits} of ${outlook.credits}`,
      range(outlook.credits_low, outlook.credits_high)],
    ["Resits to come", outlook.resits && `${outlook.resits}`],
    ["Risk of probation", isKnown(outlook.probation) && formatRisk(outlook.probation)],
    ["Risk of not progressing", isKnown(outlook.progression) && formatRisk(outlook.progression)],
    ["Risk of not coming back", isKnown(leaving) && formatRisk(leaving)],
  ].filter(([, value]) => value);
}

function drawStudent(student, close) {
  const hasHistory = times.length > 1 && student.courses.some((course) => course.history);
  const facts = listFacts(student);
  return html("div", { class: "sheet" },
    html("div", { class: "actions" },
      html("button", { type: "button", onclick: () => print() }, "Print"),
      html("button", { type: "button", autofocus: "", onclick: close }, "Close")),
    html("h2", { id: "student-name" }, student.name ?? student.id),
    small(student.name && student.id, student.programme, student.adviser && `Adviser: ${student.adviser_name ?? student.adviser}`),
    small(capitalise(student.status), `As of ${formatDate(data.as_of)}`, student.is_provisional && "Risks are provisional"),
    facts.length > 0 && html("div", { class: "facts" },
      facts.map(([label, value, detail]) => html("div", {}, small(label), value, small(detail)))),
    student.courses.length > 0 && html("h3", {}, "Risk of failing or withdrawing"),
    hasHistory && drawChart(student),
    student.courses.map((course, index) =>
      html("div", { class: "enrolment" },
        html("div", {},
          hasHistory && drawKey(index),
          html("b", {}, nameCourse(course.course)),
          small(course.term, course.grade && `Likely grade: ${course.grade}`)),
        html("div", { class: "risk" }, drawRisk(course)),
        html("div", { class: "why" }, drawLines(course.reasons), small(course.unscored, course.basis && `Based on: ${course.basis}`)))),
    student.note && html("p", { class: "aside" }, student.note),
    student.outlook.leaving_reasons && student.leaving >= data.starts.medium &&
      [html("h3", {}, "Why they may not come back"), drawLines(student.outlook.leaving_reasons)],
    html("h3", {}, "Contacts"),
    student.follow_up && html("p", { class: "due" }, describeFollowUp(student.follow_up)),
    student.contacts.map((contact) =>
      html("p", { class: "contact" }, html("b", {}, describeContact(contact)), contact.note && `: ${contact.note}`,
        small(`Recorded by ${contact.recorder}`))),
    !student.contacts.length && html("p", { class: "contact" }, "None recorded."));
}
