-- From when to when each imported log runs, in campus time. Events are kept as daily or hourly counts, so only
-- this tells a file that repeats another's events from one that goes on where the other stopped.
CREATE TABLE core.imported_periods (
    source text NOT NULL,
    dataset text NOT NULL,
    first_at timestamp NOT NULL,
    last_at timestamp NOT NULL,
    PRIMARY KEY (source, dataset, first_at, last_at)
);
CALL core.keep_journal('imported_periods');

-- Which students came together in an imported folder. All folders are one source, so only this tells a student whom
-- a later edition has dropped from one whom another section's folder brought.
CREATE TABLE core.imported_rosters (
    term_code text NOT NULL,  -- with course_code, empty for the rows that belong to no offering
    course_code text NOT NULL,
    student_id text NOT NULL,
    roster bigint NOT NULL,
    source text NOT NULL,
    PRIMARY KEY (term_code, course_code, student_id)
);
CALL core.keep_journal('imported_rosters');
