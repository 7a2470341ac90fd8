-- name: tables
-- Moodle 4.5's names and types. The log has every column; other tables have those that a reader needs.
CREATE TABLE mdl_config (id bigserial PRIMARY KEY, name varchar(255) NOT NULL, value text NOT NULL);
CREATE TABLE mdl_role (id bigint PRIMARY KEY, shortname varchar(100) NOT NULL, archetype varchar(30) NOT NULL);
CREATE TABLE mdl_modules (id bigint PRIMARY KEY, name varchar(20) NOT NULL);
CREATE TABLE mdl_context (id bigint PRIMARY KEY, contextlevel bigint NOT NULL, instanceid bigint NOT NULL);
CREATE TABLE mdl_user (
    id bigint PRIMARY KEY, username varchar(100) NOT NULL, idnumber varchar(255) NOT NULL DEFAULT '',
    firstname varchar(100) NOT NULL, lastname varchar(100) NOT NULL, email varchar(100) NOT NULL DEFAULT '',
    institution varchar(255) NOT NULL DEFAULT '', department varchar(255) NOT NULL DEFAULT '',
    deleted smallint NOT NULL DEFAULT 0, suspended smallint NOT NULL DEFAULT 0,
    timecreated bigint NOT NULL DEFAULT 0, timemodified bigint NOT NULL DEFAULT 0
);
CREATE TABLE mdl_course (
    id bigint PRIMARY KEY, category bigint NOT NULL DEFAULT 1, fullname varchar(254) NOT NULL,
    shortname varchar(255) NOT NULL, idnumber varchar(100) NOT NULL DEFAULT '',
    format varchar(21) NOT NULL DEFAULT 'weeks', visible smallint NOT NULL DEFAULT 1,
    startdate bigint NOT NULL DEFAULT 0, enddate bigint NOT NULL DEFAULT 0, relativedatesmode smallint NOT NULL DEFAULT 0,
    timecreated bigint NOT NULL DEFAULT 0, timemodified bigint NOT NULL DEFAULT 0
);
CREATE TABLE mdl_course_sections (
    id bigint PRIMARY KEY, course bigint NOT NULL, section bigint NOT NULL, sequence text,
    visible smallint NOT NULL DEFAULT 1, availability text, component varchar(100), itemid bigint
);
CREATE TABLE mdl_course_modules (
    id bigint PRIMARY KEY, course bigint NOT NULL, module bigint NOT NULL, instance bigint NOT NULL,
    section bigint NOT NULL, added bigint NOT NULL, visible smallint NOT NULL DEFAULT 1,
    groupingid bigint NOT NULL DEFAULT 0, completionexpected bigint NOT NULL DEFAULT 0, availability text,
    deletioninprogress smallint NOT NULL DEFAULT 0
);
CREATE TABLE mdl_page (id bigint PRIMARY KEY, course bigint NOT NULL, name varchar(255) NOT NULL);
CREATE TABLE mdl_forum (LIKE mdl_page INCLUDING ALL, duedate bigint NOT NULL DEFAULT 0, cutoffdate bigint NOT NULL DEFAULT 0);
CREATE TABLE mdl_resource (LIKE mdl_page INCLUDING ALL);
CREATE TABLE mdl_url (LIKE mdl_page INCLUDING ALL);
CREATE TABLE mdl_assign (LIKE mdl_page INCLUDING ALL, duedate bigint NOT NULL, grade bigint NOT NULL,
    nosubmissions smallint NOT NULL DEFAULT 0, teamsubmission smallint NOT NULL DEFAULT 0,
    cutoffdate bigint NOT NULL DEFAULT 0, teamsubmissiongroupingid bigint NOT NULL DEFAULT 0,
    preventsubmissionnotingroup smallint NOT NULL DEFAULT 0);
CREATE TABLE mdl_quiz (LIKE mdl_page INCLUDING ALL, timeclose bigint NOT NULL, grade numeric(10, 5) NOT NULL);
CREATE TABLE mdl_lesson (LIKE mdl_page INCLUDING ALL, deadline bigint NOT NULL DEFAULT 0);
CREATE TABLE mdl_scorm (LIKE mdl_page INCLUDING ALL, timeclose bigint NOT NULL DEFAULT 0);
CREATE TABLE mdl_workshop (LIKE mdl_page INCLUDING ALL, submissionend bigint DEFAULT 0, assessmentend bigint DEFAULT 0);
CREATE TABLE mdl_lti (LIKE mdl_page INCLUDING ALL);

CREATE TABLE mdl_enrol (
    id bigint PRIMARY KEY, enrol varchar(20) NOT NULL, courseid bigint NOT NULL, status bigint NOT NULL DEFAULT 0,
    roleid bigint DEFAULT 5, timecreated bigint NOT NULL, timemodified bigint NOT NULL DEFAULT 0
);
CREATE TABLE mdl_user_enrolments (
    id bigint PRIMARY KEY, enrolid bigint NOT NULL, userid bigint NOT NULL, status bigint NOT NULL,
    timestart bigint NOT NULL, timeend bigint NOT NULL DEFAULT 0, timecreated bigint NOT NULL,
    timemodified bigint NOT NULL
);
CREATE TABLE mdl_role_assignments (
    id bigint PRIMARY KEY, roleid bigint NOT NULL, contextid bigint NOT NULL, userid bigint NOT NULL,
    timemodified bigint NOT NULL
);
CREATE TABLE mdl_groups (
    id bigint PRIMARY KEY, courseid bigint NOT NULL, name varchar(254) NOT NULL DEFAULT '',
    participation smallint NOT NULL DEFAULT 1
);
CREATE TABLE mdl_groupings_groups (id bigint PRIMARY KEY, groupingid bigint NOT NULL, groupid bigint NOT NULL);
CREATE TABLE mdl_groups_members (
    id bigint PRIMARY KEY, groupid bigint NOT NULL, userid bigint NOT NULL, timeadded bigint NOT NULL
);

CREATE TABLE mdl_assign_submission (
    id bigint PRIMARY KEY, assignment bigint NOT NULL, userid bigint NOT NULL, groupid bigint NOT NULL DEFAULT 0,
    status varchar(10) DEFAULT 'submitted', attemptnumber bigint NOT NULL DEFAULT 0,
    latest smallint NOT NULL DEFAULT 1, timecreated bigint NOT NULL, timemodified bigint NOT NULL
);
CREATE TABLE mdl_assign_user_flags (
    id bigint PRIMARY KEY, assignment bigint NOT NULL, userid bigint NOT NULL, extensionduedate bigint NOT NULL
);
CREATE TABLE mdl_assign_overrides (
    id bigint PRIMARY KEY, assignid bigint NOT NULL, groupid bigint, userid bigint, sortorder bigint, duedate bigint,
    cutoffdate bigint
);
CREATE TABLE mdl_quiz_attempts (
    id bigint PRIMARY KEY, quiz bigint NOT NULL, userid bigint NOT NULL, attempt integer NOT NULL DEFAULT 1,
    preview smallint NOT NULL DEFAULT 0, state varchar(16) NOT NULL DEFAULT 'finished',
    timestart bigint NOT NULL, timefinish bigint NOT NULL, timemodified bigint NOT NULL
);
CREATE TABLE mdl_quiz_overrides (
    id bigint PRIMARY KEY, quiz bigint NOT NULL, groupid bigint, userid bigint, timeclose bigint
);
CREATE TABLE mdl_lesson_grades (
    id bigint PRIMARY KEY, lessonid bigint NOT NULL, userid bigint NOT NULL, completed bigint NOT NULL
);
CREATE TABLE mdl_lesson_timer (
    id bigint PRIMARY KEY, lessonid bigint NOT NULL, userid bigint NOT NULL, lessontime bigint NOT NULL, completed smallint
);
CREATE TABLE mdl_lesson_overrides (
    id bigint PRIMARY KEY, lessonid bigint NOT NULL, groupid bigint, userid bigint, deadline bigint
);
CREATE TABLE mdl_forum_discussions (id bigint PRIMARY KEY, forum bigint NOT NULL);
CREATE TABLE mdl_forum_posts (
    id bigint PRIMARY KEY, discussion bigint NOT NULL, userid bigint NOT NULL, created bigint NOT NULL,
    deleted smallint NOT NULL DEFAULT 0
);
CREATE TABLE mdl_workshop_submissions (
    id bigint PRIMARY KEY, workshopid bigint NOT NULL, authorid bigint NOT NULL, example smallint DEFAULT 0,
    timecreated bigint NOT NULL
);

CREATE TABLE mdl_scale (id bigint PRIMARY KEY, scale text NOT NULL);
-- Aggregation 10 is the weighted mean.
CREATE TABLE mdl_grade_categories (
    id bigint PRIMARY KEY, courseid bigint NOT NULL, parent bigint, depth bigint NOT NULL DEFAULT 1,
    fullname varchar(255) NOT NULL DEFAULT '?', aggregation bigint NOT NULL DEFAULT 10,
    aggregateonlygraded smallint NOT NULL DEFAULT 1, timecreated bigint NOT NULL, timemodified bigint NOT NULL
);
CREATE TABLE mdl_grade_items (
    id bigint PRIMARY KEY, courseid bigint, categoryid bigint, itemname varchar(255), itemtype varchar(30) NOT NULL,
    itemmodule varchar(30), iteminstance bigint, itemnumber bigint DEFAULT 0, idnumber varchar(255),
    calculation text, gradetype smallint NOT NULL DEFAULT 1, grademax numeric(10, 5) NOT NULL,
    grademin numeric(10, 5) NOT NULL DEFAULT 0, scaleid bigint, outcomeid bigint, gradepass numeric(10, 5) NOT NULL,
    aggregationcoef numeric(10, 5) NOT NULL, aggregationcoef2 numeric(10, 5) NOT NULL DEFAULT 0,
    sortorder bigint NOT NULL, hidden bigint NOT NULL DEFAULT 0, needsupdate bigint NOT NULL DEFAULT 0,
    timecreated bigint, timemodified bigint
);
CREATE TABLE mdl_grade_grades (
    id bigint PRIMARY KEY, itemid bigint NOT NULL, userid bigint NOT NULL, rawgrade numeric(10, 5),
    rawgrademax numeric(10, 5) NOT NULL, rawgrademin numeric(10, 5) NOT NULL DEFAULT 0, usermodified bigint,
    finalgrade numeric(10, 5), hidden bigint NOT NULL DEFAULT 0, overridden bigint NOT NULL DEFAULT 0,
    excluded bigint NOT NULL, timecreated bigint, timemodified bigint
);
CREATE TABLE mdl_grade_grades_history (
    LIKE mdl_grade_grades INCLUDING DEFAULTS, action bigint NOT NULL, oldid bigint NOT NULL, source varchar(255)
);
ALTER TABLE mdl_grade_grades_history DROP timecreated, ALTER id ADD GENERATED BY DEFAULT AS IDENTITY;

CREATE TABLE mdl_logstore_standard_log (
    id bigserial, eventname varchar(255) NOT NULL, component varchar(100) NOT NULL, action varchar(100) NOT NULL,
    target varchar(100) NOT NULL, objecttable varchar(50), objectid bigint, crud varchar(1) NOT NULL,
    edulevel smallint NOT NULL, contextid bigint NOT NULL, contextlevel bigint NOT NULL,
    contextinstanceid bigint NOT NULL, userid bigint NOT NULL, courseid bigint, relateduserid bigint,
    anonymous smallint NOT NULL DEFAULT 0, other text, timecreated bigint NOT NULL, origin varchar(10),
    ip varchar(45), realuserid bigint
);

INSERT INTO mdl_config (name, value) VALUES ('gradebookroles', '5'), ('siteguest', '1');
INSERT INTO mdl_role VALUES (3, 'editingteacher', 'editingteacher'), (5, 'student', 'student');
INSERT INTO mdl_modules VALUES (1, 'assign'), (9, 'forum'), (14, 'lesson'), (15, 'lti'), (16, 'page'), (17, 'quiz'),
    (18, 'resource'), (19, 'scorm'), (20, 'url'), (24, 'workshop');
INSERT INTO mdl_context VALUES (1, 10, 0), (2, 50, 1);
INSERT INTO mdl_user (id, username, firstname, lastname) VALUES (1, 'guest', 'Guest', ''), (2, 'admin', 'Admin', 'Sim');
INSERT INTO mdl_course (id, category, fullname, shortname, format) VALUES (1, 0, 'Simulated University', 'site', 'site');

-- name: indexes
ALTER TABLE mdl_logstore_standard_log ADD PRIMARY KEY (id);
CREATE INDEX ON mdl_logstore_standard_log (timecreated);
CREATE INDEX ON mdl_logstore_standard_log (courseid, anonymous, timecreated);
CREATE INDEX ON mdl_logstore_standard_log (userid, contextlevel, contextinstanceid, crud, edulevel, timecreated);
CREATE INDEX ON mdl_logstore_standard_log (contextid);
CREATE INDEX ON mdl_logstore_standard_log (courseid);
CREATE INDEX ON mdl_logstore_standard_log (userid);
CREATE INDEX ON mdl_logstore_standard_log (relateduserid);
CREATE INDEX ON mdl_logstore_standard_log (realuserid);
ALTER TABLE mdl_grade_grades_history ADD PRIMARY KEY (id);
CREATE INDEX ON mdl_grade_grades_history (timemodified);
CREATE INDEX ON mdl_grade_grades_history (itemid);
CREATE INDEX ON mdl_grade_grades_history (userid, itemid, timemodified);
CREATE UNIQUE INDEX ON mdl_grade_grades (userid, itemid);
CREATE INDEX ON mdl_grade_grades (itemid);
CREATE INDEX ON mdl_grade_items (courseid);
CREATE UNIQUE INDEX ON mdl_context (contextlevel, instanceid);
CREATE INDEX ON mdl_course_modules (course);
CREATE UNIQUE INDEX ON mdl_course_sections (course, section);
CREATE INDEX ON mdl_enrol (courseid);
CREATE UNIQUE INDEX ON mdl_user_enrolments (enrolid, userid);
CREATE INDEX ON mdl_role_assignments (userid, contextid, roleid);
CREATE INDEX ON mdl_role_assignments (contextid, roleid);
CREATE INDEX ON mdl_groups (courseid);
CREATE UNIQUE INDEX ON mdl_groups_members (userid, groupid);
CREATE INDEX ON mdl_groups_members (groupid);
CREATE INDEX ON mdl_assign_submission (assignment, userid);
CREATE UNIQUE INDEX ON mdl_quiz_attempts (quiz, userid, attempt);
