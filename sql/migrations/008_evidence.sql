-- More evidence about students, who looks after them, and one definition each of a past state and an outcome.

ALTER TABLE core.students
    ADD entry_score double precision,  -- on the institution's own scale
    ADD email text,
    ADD left_reason text CHECK (left_reason IN ('graduated', 'withdrew', 'leave', 'other'));

ALTER TABLE core.results
    DROP CONSTRAINT results_outcome_check,
    ADD CONSTRAINT results_outcome_check CHECK (outcome IN ('passed', 'failed', 'withdrawn', 'leave', 'pending'));

-- A study mode or credits that change after a withdrawal must not be seen on the nights before it.
ALTER TABLE core.profiles
    ADD known_from date NOT NULL DEFAULT '-infinity',
    ADD known_until date NOT NULL DEFAULT 'infinity',
    DROP CONSTRAINT profiles_pkey,
    ADD PRIMARY KEY (student_id, term_code, known_from);

-- A student with no row for a session was not expected at it, or the register was not taken.
CREATE TABLE core.attendance (
    term_code text NOT NULL,
    course_code text NOT NULL,
    student_id text NOT NULL,
    session_date date NOT NULL,
    session_id text NOT NULL DEFAULT '',  -- tells apart the sessions of one day
    status text NOT NULL CHECK (status IN ('present', 'late', 'absent', 'excused')),
    source text NOT NULL DEFAULT '',
    known_from date NOT NULL,
    known_until date NOT NULL DEFAULT 'infinity',
    PRIMARY KEY (term_code, course_code, student_id, session_date, session_id, known_from)
);

-- The institution's own facts, such as a hold for unpaid fees. Both dates are included.
CREATE TABLE core.signals (
    student_id text NOT NULL,
    name text NOT NULL,
    valid_from date NOT NULL,
    value double precision NOT NULL,
    valid_until date,
    source text NOT NULL DEFAULT '',
    known_from date NOT NULL,
    known_until date NOT NULL DEFAULT 'infinity',
    PRIMARY KEY (student_id, name, valid_from, known_from)
);

-- Each row names one student, one programme or one offering, or none. The other columns of the key hold ''.
CREATE TABLE core.staff (
    staff_id text NOT NULL,
    student_id text NOT NULL DEFAULT '',
    programme text NOT NULL DEFAULT '',
    term_code text NOT NULL DEFAULT '',
    course_code text NOT NULL DEFAULT '',
    full_name text,
    email text,
    source text NOT NULL DEFAULT '',
    PRIMARY KEY (staff_id, student_id, programme, term_code, course_code)
);
CREATE INDEX ON core.staff (student_id);

-- `core.marks_as_of(date)` and its like: a versioned table as it stood at the end of a day. The planner inlines
-- them, so they cost nothing, even where the date comes from another table's row.
CREATE PROCEDURE core.define_as_of(versioned text) LANGUAGE plpgsql AS $procedure$
BEGIN
    EXECUTE format(
        'CREATE FUNCTION core.%I(as_of date) RETURNS SETOF core.%I LANGUAGE sql STABLE PARALLEL SAFE '
        'AS $$ SELECT * FROM core.%2$I WHERE known_from <= as_of AND as_of < known_until $$',
        versioned || '_as_of', versioned
    );
END
$procedure$;
CALL core.define_as_of('profiles');
CALL core.define_as_of('enrolments');
CALL core.define_as_of('results');
CALL core.define_as_of('term_averages');
CALL core.define_as_of('assessments');
CALL core.define_as_of('extensions');
CALL core.define_as_of('submissions');
CALL core.define_as_of('marks');
CALL core.define_as_of('attendance');
CALL core.define_as_of('signals');

-- A feed of events that stopped at most a week before a night is used up to its last day. After that it is missing.
CREATE FUNCTION core.find_last_covered(feed text, as_of date) RETURNS date LANGUAGE sql STABLE PARALLEL SAFE
RETURN (SELECT max(covered_date) FROM core.coverage WHERE dataset = feed AND covered_date BETWEEN as_of - 7 AND as_of);

-- How an enrolment stood on a date, from its first result, its withdrawal and the student's own leaving.
CREATE FUNCTION core.decide_outcome(
    result text, withdrawn_date date, left_date date, left_reason text, end_date date, as_of date
) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN result IN ('passed', 'failed', 'leave') THEN result
    -- Records often withdraw a student from their courses in the weeks before the leave is approved.
    WHEN left_reason = 'leave' AND left_date <= least(as_of, end_date)
        AND (withdrawn_date < left_date - 30) IS NOT TRUE THEN 'leave'
    WHEN result = 'withdrawn' OR withdrawn_date <= as_of THEN 'withdrawn'
    WHEN left_reason IN ('graduated', 'leave') THEN 'pending'
    -- Someone who left once teaching was over may still get a result.
    WHEN left_date <= as_of AND (left_date < end_date OR end_date + 90 <= as_of) THEN 'withdrawn'
    ELSE 'pending'
END;

CREATE OR REPLACE FUNCTION core.standings(as_of date)
RETURNS TABLE (term_code text, course_code text, student_id text, outcome text, grade text, score double precision)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT
        enrolment.term_code, enrolment.course_code, enrolment.student_id,
        core.decide_outcome(result.outcome, withdrawn_date, left_date, left_reason, offering.end_date, as_of),
        CASE WHEN result.outcome <> 'pending' THEN result.grade END,
        CASE WHEN result.outcome <> 'pending' THEN result.score END
    FROM core.enrolments_as_of(as_of) AS enrolment
    JOIN core.offerings AS offering USING (term_code, course_code)
    LEFT JOIN core.students USING (student_id)
    LEFT JOIN core.results_as_of(as_of) AS result
        ON (result.term_code, result.course_code, result.student_id, result.attempt)
            = (enrolment.term_code, enrolment.course_code, enrolment.student_id, 1)
    WHERE offering.end_date <= as_of
        AND NOT EXISTS (SELECT FROM core.opt_outs WHERE opt_outs.student_id = enrolment.student_id);
END;

-- The labels known on a date. Approved leave is none. Withdrawals are known first, so an offering counts as
-- finished only once most of those who stayed have a result; before that it would look as if nobody passes.
CREATE OR REPLACE FUNCTION core.outcomes(as_of date)
RETURNS TABLE (term_code text, course_code text, student_id text, outcome text, grade text, score double precision)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT term_code, course_code, student_id, outcome, grade, score
    FROM (
        SELECT *,
            count(*) FILTER (WHERE outcome IN ('passed', 'failed')) OVER offering AS decided,
            count(*) FILTER (WHERE outcome = 'pending') OVER offering AS pending
        FROM core.standings(as_of)
        WINDOW offering AS (PARTITION BY term_code, course_code)
    ) AS standing
    WHERE outcome IN ('passed', 'failed', 'withdrawn') AND decided > pending;
END;
