-- What the university knows, and since when. Dates are campus-local.
--
-- Facts that get corrected are kept as versions: a row was the truth on each date d with
-- known_from <= d < known_until. A correction closes one version and opens the next; a removal only closes.
-- References are checked on the way in, where a bad row can be quarantined, not by foreign keys.
-- `source` names the database or file import that a row came from.

CREATE SCHEMA core;

CREATE TABLE core.migrations (
    name text PRIMARY KEY,
    applied_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE core.terms (
    term_code text PRIMARY KEY,
    start_date date NOT NULL,
    end_date date NOT NULL,
    source text NOT NULL DEFAULT ''
);

CREATE TABLE core.offerings (
    term_code text NOT NULL,
    course_code text NOT NULL,
    title text,
    start_date date NOT NULL,
    end_date date NOT NULL,
    credits double precision,
    pass_mark double precision,  -- a percentage
    source text NOT NULL DEFAULT '',
    PRIMARY KEY (term_code, course_code)
);

CREATE TABLE core.students (
    student_id text PRIMARY KEY,
    full_name text,
    adviser_id text,
    adviser_name text,
    left_date date,  -- from this date they are no longer studying
    source text NOT NULL DEFAULT ''
);

-- A person's id in another system, such as a card number. Both dates are included. Where two rows overlap,
-- the one that starts later holds.
CREATE TABLE core.identities (
    id_system text NOT NULL,  -- the name of the source that uses this id
    external_id text NOT NULL,
    student_id text NOT NULL,
    valid_from date NOT NULL DEFAULT '-infinity',
    valid_until date,
    source text NOT NULL DEFAULT '',
    PRIMARY KEY (id_system, external_id, valid_from)
);
CREATE INDEX ON core.identities (student_id);

-- The offerings that a Moodle course serves, and when. Both dates are included.
CREATE TABLE core.course_links (
    moodle_course text NOT NULL,  -- its short name, ID number or numeric id
    term_code text NOT NULL,
    course_code text NOT NULL,
    valid_from date,
    valid_until date,
    source text NOT NULL DEFAULT '',
    PRIMARY KEY (moodle_course, term_code, course_code)
);

-- By term, because today's year of study would tell a model who survived the first year.
CREATE TABLE core.profiles (
    term_code text NOT NULL,
    student_id text NOT NULL,
    programme text,
    year_of_study integer,
    study_mode text,
    prior_education text,
    term_credits double precision,
    source text NOT NULL DEFAULT '',
    PRIMARY KEY (student_id, term_code)
);

-- For the fairness audit and the papers' experiments. Never an input to a served model.
CREATE TABLE core.demographics (
    student_id text PRIMARY KEY,
    gender text,
    ethnicity text,
    age_band text,
    disability text,
    region text,
    deprivation_band text,
    source text NOT NULL DEFAULT ''
);

CREATE TABLE core.enrolments (
    term_code text NOT NULL,
    course_code text NOT NULL,
    student_id text NOT NULL,
    enrolled_date date,
    withdrawn_date date,  -- gives the outcome away: compare it with the date in hand, never pass it on
    previous_attempts integer,
    source text NOT NULL DEFAULT '',
    known_from date NOT NULL DEFAULT '-infinity',
    known_until date NOT NULL DEFAULT 'infinity',
    PRIMARY KEY (term_code, course_code, student_id, known_from)
);
CREATE INDEX ON core.enrolments (student_id);

CREATE TABLE core.results (
    term_code text NOT NULL,
    course_code text NOT NULL,
    student_id text NOT NULL,
    attempt integer NOT NULL DEFAULT 1,  -- a resit within the offering is attempt 2
    outcome text NOT NULL CHECK (outcome IN ('passed', 'failed', 'withdrawn', 'pending')),
    grade text,
    score double precision,  -- a percentage
    source text NOT NULL DEFAULT '',
    known_from date NOT NULL,
    known_until date NOT NULL DEFAULT 'infinity',
    PRIMARY KEY (term_code, course_code, student_id, attempt, known_from)
);
CREATE INDEX ON core.results (student_id);

-- Only for institutions that publish a term average but no course scores to compute it from.
CREATE TABLE core.term_averages (
    term_code text NOT NULL,
    student_id text NOT NULL,
    average double precision NOT NULL,  -- a percentage
    source text NOT NULL DEFAULT '',
    known_from date NOT NULL,
    known_until date NOT NULL DEFAULT 'infinity',
    PRIMARY KEY (student_id, term_code, known_from)
);

CREATE TABLE core.assessments (
    term_code text NOT NULL,
    course_code text NOT NULL,
    assessment_id text NOT NULL,
    title text,
    category text,
    weight double precision,  -- relative to the offering's other assessments
    max_score double precision NOT NULL DEFAULT 100,
    due_date date,
    position integer,
    source text NOT NULL DEFAULT '',
    known_from date NOT NULL DEFAULT '-infinity',
    known_until date NOT NULL DEFAULT 'infinity',
    PRIMARY KEY (term_code, course_code, assessment_id, known_from)
);

-- A student's own due date, where it differs from the assessment's. NULL lifts the deadline.
CREATE TABLE core.extensions (
    term_code text NOT NULL,
    course_code text NOT NULL,
    assessment_id text NOT NULL,
    student_id text NOT NULL,
    due_date date,
    source text NOT NULL DEFAULT '',
    known_from date NOT NULL DEFAULT '-infinity',
    known_until date NOT NULL DEFAULT 'infinity',
    PRIMARY KEY (term_code, course_code, student_id, assessment_id, known_from)
);

CREATE TABLE core.submissions (
    term_code text NOT NULL,
    course_code text NOT NULL,
    assessment_id text NOT NULL,
    student_id text NOT NULL,
    submitted_date date NOT NULL,
    source text NOT NULL DEFAULT '',
    known_from date NOT NULL,
    known_until date NOT NULL DEFAULT 'infinity',
    PRIMARY KEY (term_code, course_code, student_id, assessment_id, known_from)
);

-- A mark is known from the day it was given. Work that is `unmarked`, or has no row here, was handed in
-- only if it has a submission; a `marked` piece of work needs none.
CREATE TABLE core.marks (
    term_code text NOT NULL,
    course_code text NOT NULL,
    assessment_id text NOT NULL,
    student_id text NOT NULL,
    status text NOT NULL CHECK (status IN ('marked', 'unmarked', 'excused', 'not_assigned')),
    score double precision,  -- out of the assessment's max_score
    source text NOT NULL DEFAULT '',
    known_from date NOT NULL,
    known_until date NOT NULL DEFAULT 'infinity',
    PRIMARY KEY (term_code, course_code, student_id, assessment_id, known_from)
);

CREATE TABLE core.activities (
    term_code text NOT NULL,
    course_code text NOT NULL,
    activity_id text NOT NULL,
    activity_type text NOT NULL,  -- such as forum, page or quiz; the course page itself is `course`
    title text,
    position integer,  -- display order within the offering
    source text NOT NULL DEFAULT '',
    PRIMARY KEY (term_code, course_code, activity_id)
);

-- Events are kept as counts. Rows with the same key add up, so always sum them.
CREATE TABLE core.daily_activity (
    term_code text NOT NULL,
    course_code text NOT NULL,
    student_id text NOT NULL,
    activity_id text NOT NULL,  -- a deleted activity may have no row in core.activities
    event_date date NOT NULL,
    event_count integer NOT NULL,
    source text NOT NULL DEFAULT ''
);
CREATE INDEX daily_activity_by_offering ON core.daily_activity (term_code, course_code);

CREATE TABLE core.hourly_swipes (
    student_id text NOT NULL,
    place text NOT NULL,  -- library or dormitory
    event_date date NOT NULL,
    event_hour smallint NOT NULL,
    event_count integer NOT NULL,
    source text NOT NULL DEFAULT ''
);
CREATE INDEX hourly_swipes_by_date ON core.hourly_swipes (event_date);

CREATE TABLE core.daily_loans (
    student_id text NOT NULL,
    event_date date NOT NULL,
    event_count integer NOT NULL,
    source text NOT NULL DEFAULT ''
);
CREATE INDEX daily_loans_by_date ON core.daily_loans (event_date);

-- The dates for which an event dataset (activity, swipes, loans) is complete. On any other date, no rows
-- means "not known", not "nothing happened".
CREATE TABLE core.coverage (
    dataset text NOT NULL,
    covered_date date NOT NULL,
    PRIMARY KEY (dataset, covered_date)
);

-- A response may be anonymous, and may belong to no offering or term. An unanswered item has no row.
CREATE TABLE core.survey_answers (
    response_id text NOT NULL,
    item_code text NOT NULL,
    rating smallint NOT NULL,
    submitted_date date NOT NULL,
    student_id text,
    term_code text,
    course_code text,
    source text NOT NULL DEFAULT '',
    PRIMARY KEY (response_id, item_code)
);

-- The wording of each item in the last imported export, by which the next is matched.
CREATE TABLE core.survey_questions (
    item_code text PRIMARY KEY,
    question text NOT NULL
);

-- Still loaded, but neither scored nor learned from.
CREATE TABLE core.opt_outs (
    student_id text PRIMARY KEY,
    requested_at timestamptz NOT NULL DEFAULT now()
);

-- Never loaded again. Only a digest of each of the person's ids is kept.
CREATE TABLE core.erasures (
    id_digest bytea PRIMARY KEY,
    requested_at timestamptz NOT NULL DEFAULT now()
);

-- `id_system` is '' for the student id itself, or else the source whose own id this is.
CREATE FUNCTION core.digest_id(id_system text, id text) RETURNS bytea
LANGUAGE sql STABLE PARALLEL SAFE
RETURN sha256(convert_to(id_system || ':' || id, 'UTF8'));

-- How each enrolment in an ended offering stood on a date: its first attempt's result, or a withdrawal.
CREATE FUNCTION core.standings(as_of date)
RETURNS TABLE (term_code text, course_code text, student_id text, outcome text, grade text, score double precision)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT
        enrolment.term_code, enrolment.course_code, enrolment.student_id,
        CASE
            WHEN result.outcome <> 'pending' THEN result.outcome
            WHEN enrolment.withdrawn_date <= as_of THEN 'withdrawn'
            ELSE 'pending'
        END,
        CASE WHEN result.outcome <> 'pending' THEN result.grade END,
        CASE WHEN result.outcome <> 'pending' THEN result.score END
    FROM core.enrolments AS enrolment
    JOIN core.offerings AS offering USING (term_code, course_code)
    LEFT JOIN core.results AS result
        ON (result.term_code, result.course_code, result.student_id)
            = (enrolment.term_code, enrolment.course_code, enrolment.student_id)
        AND result.attempt = 1 AND result.known_from <= as_of AND as_of < result.known_until
    WHERE offering.end_date <= as_of AND enrolment.known_from <= as_of AND as_of < enrolment.known_until
        AND NOT EXISTS (SELECT FROM core.opt_outs WHERE opt_outs.student_id = enrolment.student_id);
END;

-- The labels known on a date. Withdrawals are known first, so an offering counts as finished only once
-- most of those who stayed have a result; before that it would look as if nobody passes.
CREATE FUNCTION core.outcomes(as_of date)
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
    WHERE outcome <> 'pending' AND decided > pending;
END;
