-- name: tables
CREATE TABLE term (id bigint PRIMARY KEY, code text NOT NULL, starts_on date NOT NULL, ends_on date NOT NULL);
CREATE TABLE course_run (
    id bigint PRIMARY KEY, term text NOT NULL, course text NOT NULL, title text, credits numeric, pass_mark numeric
);
CREATE TABLE student (
    id bigint PRIMARY KEY, student_id text NOT NULL, given_name text, family_name text, gender text,
    ethnicity text, age_band text, region text, deprivation_band smallint, has_disability boolean,
    adviser integer, email text, entry_score numeric, left_on date, left_reason text
);
CREATE TABLE student_term (
    id bigint PRIMARY KEY, term text NOT NULL, student_id text NOT NULL, programme text, year_of_study smallint,
    is_part_time boolean, entry_route text, credits numeric
);
CREATE TABLE registration (
    id bigint PRIMARY KEY, term text NOT NULL, course text NOT NULL, student_id text NOT NULL, attempt smallint,
    registered_on date NOT NULL, withdrawn_on date
);
-- An amendment overwrites the row.
CREATE TABLE result (
    id bigint PRIMARY KEY, term text NOT NULL, course text NOT NULL, student_id text NOT NULL,
    sitting smallint NOT NULL, grade text NOT NULL, mark numeric(4, 1), published_on date NOT NULL
);
-- P is present, L late, A absent and E excused. An amendment overwrites the row.
CREATE TABLE register_mark (
    id bigint PRIMARY KEY, term text NOT NULL, course text NOT NULL, student_id text NOT NULL,
    held_on date NOT NULL, slot smallint NOT NULL, code text NOT NULL, entered_on date NOT NULL
);
CREATE TABLE student_flag (
    id bigint PRIMARY KEY, student_id text NOT NULL, flag text NOT NULL, raised_on date NOT NULL, ends_on date
);
CREATE TABLE staff_duty (
    id bigint PRIMARY KEY, login text NOT NULL, full_name text, email text,
    student_id text, programme text, term text, course text
);

-- name: indexes
CREATE UNIQUE INDEX ON student (student_id);
CREATE INDEX ON registration (term, course);
CREATE INDEX ON result (term, course);
