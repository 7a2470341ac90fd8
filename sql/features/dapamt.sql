-- name: past_nights
-- Nights spread over each recent term that has results, with the size of each offering running then.
WITH recent AS (
    SELECT term_code, start_date, end_date
    FROM core.terms AS term
    WHERE end_date <= %(as_of)s AND (
        EXISTS (SELECT FROM core.results_as_of(%(as_of)s) WHERE term_code = term.term_code AND outcome IN ('passed', 'failed'))
        OR EXISTS (SELECT FROM core.term_averages_as_of(%(as_of)s) WHERE term_code = term.term_code)
    )
    ORDER BY end_date DESC, term_code
    LIMIT %(history_terms)s
), night AS (
    SELECT DISTINCT term_code, start_date + ((end_date - start_date) * (step + 0.4) / %(nights_per_term)s)::int AS as_of
    FROM recent, generate_series(0, %(nights_per_term)s - 1) AS step
), class AS (
    SELECT term_code, course_code, count(*) AS student_count
    FROM core.enrolments_as_of(%(as_of)s) JOIN recent USING (term_code)
    GROUP BY 1, 2
)
SELECT term_code, course_code, as_of, student_count
FROM night JOIN class USING (term_code) JOIN core.offerings USING (term_code, course_code)
WHERE as_of BETWEEN start_date AND end_date
ORDER BY term_code, course_code, as_of

-- name: term_nights
-- One night of each term for the paper's protocol: the given day, or the middle of a term that is too short.
SELECT term_code, course_code, as_of
FROM (
    SELECT term_code, start_date + least(%(day)s, (end_date - start_date) / 2) AS as_of
    FROM core.terms WHERE term_code = ANY(%(term_codes)s::text[])
) AS night JOIN core.offerings USING (term_code)
WHERE as_of BETWEEN start_date AND end_date
ORDER BY term_code, course_code

-- name: create
-- A series is one student's term. Its nights share one copy of its events.
CREATE TEMPORARY TABLE outlook_rows AS
SELECT
    (row_number() OVER (ORDER BY term_code, student_id, as_of) - 1)::int AS row_id,
    (dense_rank() OVER (ORDER BY term_code, student_id) - 1)::int AS series_id,
    term_code, student_id, as_of, start_date, end_date
FROM (SELECT DISTINCT term_code, student_id, as_of FROM cohort) AS night JOIN core.terms USING (term_code);
ANALYZE outlook_rows;

CREATE TEMPORARY TABLE outlook_series AS
SELECT series_id, term_code, student_id, start_date, max(as_of) AS last_date FROM outlook_rows GROUP BY 1, 2, 3, 4;

-- All of the student's courses that term, since `cohort` may hold only a sample of the offerings.
CREATE TEMPORARY TABLE outlook_courses AS
SELECT row_id, term_code, course_code, student_id, as_of, coalesce(nullif(credits, 0), 1) AS credits
FROM outlook_rows
JOIN core.enrolments_as_of(as_of) AS enrolment USING (term_code, student_id)
JOIN core.offerings AS offering USING (term_code, course_code)
LEFT JOIN core.students USING (student_id)
LEFT JOIN LATERAL (
    SELECT * FROM core.results_as_of(as_of) WHERE attempt = 1 AND term_code = ANY(%(term_codes)s::text[])
) AS result USING (term_code, course_code, student_id)
WHERE enrolment.term_code = ANY(%(term_codes)s::text[]) AND (enrolled_date <= as_of) IS NOT FALSE
    AND core.decide_outcome(outcome, withdrawn_date, left_date, left_reason, offering.end_date, as_of)
        NOT IN ('withdrawn', 'leave');
ANALYZE outlook_series, outlook_courses;

-- name: drop
DROP TABLE outlook_rows, outlook_series, outlook_courses

-- name: rows
-- Each large table is cut to the terms in hand, so that a night's time does not follow the length of history.
WITH offering AS MATERIALIZED (
    SELECT term_code, course_code, least(offerings.start_date, terms.start_date) AS opening_date
    FROM (SELECT DISTINCT term_code, course_code FROM outlook_courses) AS taken
    JOIN core.offerings USING (term_code, course_code)
    JOIN core.terms USING (term_code)
), earlier AS MATERIALIZED (
    SELECT offering.*, past.term_code AS past_term_code,
        row_number() OVER (
            PARTITION BY offering.term_code, course_code ORDER BY past.end_date DESC, past.term_code
        ) AS age
    FROM offering JOIN core.offerings AS past USING (course_code)
    WHERE past.end_date < opening_date
), difficulty AS MATERIALIZED (
    -- How the course's last three offerings went, as known when this one opened.
    SELECT earlier.term_code, earlier.course_code, opening_date,
        percentile_cont(ARRAY[0, 0.25, 0.5, 0.75, 1]) WITHIN GROUP (ORDER BY score) AS quartiles,
        avg(score) AS mean, stddev_pop(score) AS deviation, avg((outcome = 'failed')::int)::float AS failure_rate
    FROM earlier
    JOIN core.results_as_of(opening_date) AS result
        ON (result.term_code, result.course_code) = (past_term_code, earlier.course_code)
    WHERE result.term_code = ANY(ARRAY(SELECT DISTINCT past_term_code FROM earlier WHERE age <= 3))
        AND age <= 3 AND attempt = 1 AND outcome IN ('passed', 'failed')
        AND student_id NOT IN (SELECT student_id FROM core.opt_outs)
    GROUP BY 1, 2, 3
), class_day AS MATERIALIZED (
    SELECT term_code, course_code, event_date, sum(event_count) AS event_count
    FROM core.daily_activity JOIN offering USING (term_code, course_code)
    WHERE %(has_moodle)s AND term_code = ANY(%(term_codes)s::text[]) AND student_id NOT IN (SELECT student_id FROM core.opt_outs)
    GROUP BY 1, 2, 3
), class_night AS MATERIALIZED (
    SELECT DISTINCT term_code, course_code, as_of FROM outlook_courses
), class_size AS MATERIALIZED (
    SELECT term_code, course_code, as_of, count(*)::float AS student_count
    FROM class_night JOIN core.enrolments_as_of(as_of) AS enrolment USING (term_code, course_code)
    WHERE enrolment.term_code = ANY(%(term_codes)s::text[])
        AND (enrolled_date <= as_of) IS NOT FALSE AND (withdrawn_date <= as_of) IS NOT TRUE
        AND student_id NOT IN (SELECT student_id FROM core.opt_outs)
    GROUP BY 1, 2, 3
), class AS MATERIALIZED (
    -- Activity per classmate: raw counts mean different things in different courses.
    SELECT term_code, course_code, as_of,
        sum(event_count) / student_count AS activity,
        sum(event_count) FILTER (WHERE event_date > as_of - %(recent_days)s) / student_count AS recent_activity
    FROM class_size
    JOIN class_day USING (term_code, course_code)
    JOIN core.terms USING (term_code)
    JOIN core.coverage ON dataset = 'activity' AND covered_date = event_date
    WHERE event_date BETWEEN start_date AND as_of
    GROUP BY term_code, course_code, as_of, student_count
), class_mark AS MATERIALIZED (
    SELECT term_code, course_code, as_of, assessment_id, max_score, avg(score) AS class_score,
        count(*) / student_count AS marked_share
    FROM class_size
    JOIN core.assessments_as_of(as_of) AS assessment USING (term_code, course_code)
    JOIN core.marks_as_of(as_of) AS mark USING (term_code, course_code, assessment_id)
    WHERE mark.term_code = ANY(%(term_codes)s::text[])
        AND status = 'marked' AND max_score > 0
        AND student_id NOT IN (SELECT student_id FROM core.opt_outs)
    GROUP BY 1, 2, 3, 4, 5, student_count
), class_work AS MATERIALIZED (
    SELECT term_code, course_code, as_of, sum(least(marked_share, 1)) AS usual_mark_count FROM class_mark GROUP BY 1, 2, 3
), marked AS MATERIALIZED (
    -- Marks too are set against the class's, in percentage points. Excused work counts as done.
    SELECT row_id, course_code, count(*) AS mark_count,
        avg(100 * (score - class_score) / max_score) FILTER (WHERE status = 'marked') AS mark
    FROM outlook_courses
    JOIN core.marks_as_of(as_of) AS mark USING (term_code, course_code, student_id)
    JOIN class_mark USING (term_code, course_code, as_of, assessment_id)
    WHERE mark.term_code = ANY(%(term_codes)s::text[]) AND status <> 'unmarked'
    GROUP BY 1, 2
), workload AS (
    SELECT row_id, count(*) AS course_count, sum(credits) AS credits,
        sum(credits * quartiles[1]) / sum(scored_credits) AS course_min,
        sum(credits * quartiles[2]) / sum(scored_credits) AS course_lower_quartile,
        sum(credits * quartiles[3]) / sum(scored_credits) AS course_median,
        sum(credits * quartiles[4]) / sum(scored_credits) AS course_upper_quartile,
        sum(credits * quartiles[5]) / sum(scored_credits) AS course_max,
        sum(credits * mean) / sum(scored_credits) AS course_mean,
        sum(credits * deviation) / sum(scored_credits) AS course_deviation,
        sum(credits * failure_rate) / sum(credits) FILTER (WHERE failure_rate IS NOT NULL) AS course_failure_rate,
        sum(activity) AS class_activity, sum(recent_activity) AS class_recent_activity,
        sum(credits * mark) / sum(credits) FILTER (WHERE mark IS NOT NULL) AS mean_mark_gap,
        min(mark) AS lowest_mark_gap,
        (coalesce(sum(mark_count), 0) + 1) / (sum(usual_mark_count) + 1) AS marked_against_class
    FROM outlook_courses AS course
    LEFT JOIN class USING (term_code, course_code, as_of)
    LEFT JOIN class_work USING (term_code, course_code, as_of)
    LEFT JOIN marked USING (row_id, course_code)
    LEFT JOIN difficulty ON (difficulty.term_code, difficulty.course_code) = (course.term_code, course.course_code)
        AND opening_date <= course.as_of,
    LATERAL (SELECT CASE WHEN mean IS NOT NULL THEN credits END) AS weight (scored_credits)
    GROUP BY row_id
)
SELECT term_code, student_id, as_of, series_id, as_of - start_date AS day, end_date - start_date + 1 AS term_days,
    programme, year_of_study::text, study_mode, prior_education, workload.*
FROM outlook_rows JOIN workload USING (row_id) LEFT JOIN core.profiles_as_of(as_of) USING (term_code, student_id)
ORDER BY row_id

-- name: coverage
-- The library's gates may fail while the dormitories' work, so a place's day is known only if it had a swipe.
WITH used AS MATERIALIZED (
    SELECT DISTINCT 'swipes' AS dataset, event_date AS covered_date, place FROM core.hourly_swipes
    WHERE event_date BETWEEN %(first_date)s AND %(last_date)s
)
SELECT term_code, coalesce(place, dataset) AS dataset, covered_date - start_date AS day
FROM (SELECT term_code, start_date, max(last_date) AS last_date FROM outlook_series GROUP BY 1, 2) AS term
JOIN core.coverage ON covered_date BETWEEN start_date AND last_date
LEFT JOIN used USING (dataset, covered_date)
ORDER BY 1, 2, 3

-- name: events
-- Channels 0 to 15: library entries from 07:00 to 23:00. 16 to 21: the day's last dormitory entry from 18:00 to
-- 24:00, and 22 at any other hour. 23: Moodle activity. 24: loans.
WITH swipe AS (
    SELECT series_id, event_date - start_date AS day, place, event_hour, event_count
    FROM outlook_series JOIN core.hourly_swipes USING (student_id)
    WHERE event_date BETWEEN start_date AND last_date AND place = ANY(%(streams)s::text[]) AND event_count > 0
        AND event_date BETWEEN %(first_date)s AND %(last_date)s
        AND event_date IN (SELECT covered_date FROM core.coverage WHERE dataset = 'swipes')
)
SELECT series_id, day, event_hour - 7 AS channel, sum(event_count)::int AS count
FROM swipe WHERE place = 'library' AND event_hour BETWEEN 7 AND 22 GROUP BY 1, 2, 3
UNION ALL
SELECT series_id, day, CASE WHEN max(event_hour) >= 18 THEN max(event_hour) - 2 ELSE 22 END, 1
FROM swipe WHERE place = 'dormitory' GROUP BY 1, 2
UNION ALL
SELECT series_id, event_date - start_date, 23, sum(event_count)::int
FROM outlook_series JOIN core.daily_activity USING (term_code, student_id)
WHERE 'moodle' = ANY(%(streams)s::text[]) AND term_code = ANY(%(term_codes)s::text[])
    AND event_date BETWEEN start_date AND last_date
    AND event_date IN (SELECT covered_date FROM core.coverage WHERE dataset = 'activity')
GROUP BY 1, 2
UNION ALL
SELECT series_id, event_date - start_date, 24, sum(event_count)::int
FROM outlook_series JOIN core.daily_loans USING (student_id)
WHERE event_date BETWEEN start_date AND last_date AND event_date BETWEEN %(first_date)s AND %(last_date)s
    AND event_date IN (SELECT covered_date FROM core.coverage WHERE dataset = 'loans')
GROUP BY 1, 2

-- name: ask_history
-- The earlier terms of each row, as known on its night.
SELECT row_id, past.term_code, student_id, as_of
FROM outlook_rows
JOIN core.enrolments_as_of(as_of) AS enrolment USING (student_id)
JOIN core.terms AS past ON past.term_code = enrolment.term_code
WHERE past.start_date < outlook_rows.start_date AND past.end_date <= as_of
GROUP BY 1, 2, 3, 4

-- name: ask_labels
SELECT (row_number() OVER (ORDER BY term_code, student_id))::int AS row_id, term_code, student_id, %(as_of)s::date AS as_of
FROM core.enrolments_as_of(%(as_of)s) JOIN core.terms USING (term_code)
WHERE end_date <= %(as_of)s AND student_id NOT IN (SELECT student_id FROM core.opt_outs)
GROUP BY term_code, student_id

-- name: totals
-- The three targets of each student's term that one of the two queries above asks for. The average and the
-- failures wait until no course is pending. A course left on approved leave is not sat.
-- Loans need nine tenths of the term's days to be covered.
WITH asked AS MATERIALIZED (
    {asked}
), lending_term AS MATERIALIZED (
    SELECT term_code, start_date, end_date
    FROM core.terms JOIN core.coverage ON dataset = 'loans' AND covered_date BETWEEN start_date AND end_date
    WHERE term_code IN (SELECT term_code FROM asked)
    GROUP BY term_code
    HAVING count(*) >= 0.9 * (end_date - start_date + 1)
), borrowed AS MATERIALIZED (
    SELECT term_code, student_id, sum(event_count) AS loans
    FROM lending_term JOIN core.daily_loans ON event_date BETWEEN start_date AND end_date
    GROUP BY 1, 2
), taken AS (
    SELECT row_id, term_code, student_id, as_of, score, coalesce(nullif(credits, 0), 1) AS weight,
        core.decide_outcome(outcome, withdrawn_date, left_date, left_reason, end_date, as_of) AS outcome
    FROM asked
    JOIN core.enrolments_as_of(as_of) USING (term_code, student_id)
    JOIN core.offerings USING (term_code, course_code)
    LEFT JOIN core.students USING (student_id)
    LEFT JOIN LATERAL (SELECT * FROM core.results_as_of(as_of) WHERE attempt = 1) AS result
        USING (term_code, course_code, student_id)
), graded AS (
    SELECT row_id, term_code, student_id, as_of,
        bool_and(outcome <> 'pending') AS is_complete,
        count(*) FILTER (WHERE is_sat) AS sat_courses,
        count(*) FILTER (WHERE outcome = 'failed') AS failed_courses,
        sum(weight * score) FILTER (WHERE is_sat) / sum(weight) FILTER (WHERE is_sat AND score IS NOT NULL) AS average
    FROM taken, LATERAL (SELECT outcome IN ('passed', 'failed')) AS course (is_sat)
    GROUP BY 1, 2, 3, 4
)
SELECT row_id, graded.term_code, graded.student_id,
    coalesce(CASE WHEN is_complete THEN graded.average END, published.average) AS average,
    CASE WHEN lending_term.term_code IS NOT NULL THEN coalesce(loans, 0)::float END AS loans,
    CASE WHEN is_complete AND sat_courses > 0 THEN failed_courses::float END AS failed_courses
FROM graded
JOIN core.terms USING (term_code)
LEFT JOIN lending_term USING (term_code)
LEFT JOIN borrowed USING (term_code, student_id)
LEFT JOIN core.term_averages_as_of(as_of) AS published
    ON (published.term_code, published.student_id) = (graded.term_code, graded.student_id)
ORDER BY row_id, terms.start_date, graded.term_code
