-- Totals that follow from the course risks, and what each survey figure stood on when it was released.

CREATE TABLE reporting.progression (
    student_id text PRIMARY KEY,
    full_name text,
    programme text,
    adviser_id text,
    adviser_name text,
    term_code text NOT NULL,
    as_of date NOT NULL,
    term_credits double precision NOT NULL,
    expected_credits double precision,
    expected_credits_low double precision,
    expected_credits_high double precision,
    credits_range_chance double precision,
    year_credits double precision NOT NULL,
    expected_year_credits double precision,
    expected_year_credits_low double precision,
    expected_year_credits_high double precision,
    year_credits_range_chance double precision,
    progression_risk double precision
);
CREATE INDEX ON reporting.progression (adviser_id);
CREATE INDEX ON reporting.progression (programme);
ALTER TABLE reporting.progression ENABLE ROW LEVEL SECURITY;
COMMENT ON TABLE reporting.progression IS
    'One row for each student of this academic year, between terms too: the credits that they are likely to earn.';

ALTER TABLE reporting.term_outlook
    ADD failed_courses_range_chance double precision,
    ADD withdrawn_courses double precision;

ALTER TABLE reporting.course_summary
    ADD expected_failures double precision,
    ADD expected_failures_low double precision,
    ADD expected_failures_high double precision,
    ADD failures_range_chance double precision,
    ADD expected_withdrawals double precision,
    ADD expected_withdrawals_low double precision,
    ADD expected_withdrawals_high double precision,
    ADD withdrawals_range_chance double precision;

-- The same eight for every class, however small. course_summary shows them where it shows its other figures.
CREATE TABLE publishing.resit_places AS
SELECT term_code, course_code,
    expected_failures, expected_failures_low, expected_failures_high, failures_range_chance,
    expected_withdrawals, expected_withdrawals_low, expected_withdrawals_high, withdrawals_range_chance
FROM reporting.course_summary
WITH NO DATA;

-- For an early warning that does not split its risk, as none stored before now does: of this campus's past
-- students who did not pass, the share who withdrew. With no past, a usual share.
CREATE TABLE publishing.withdrawal_share AS
SELECT (count(*) FILTER (WHERE outcome = 'withdrawn') + 4) / (count(*) + 10)::double precision AS share
FROM core.outcomes('9999-01-01') WHERE outcome <> 'passed';

-- The part of a risk that is withdrawing. Failing the model's word, withdrawals are spread evenly over a course.
CREATE FUNCTION publishing.find_withdrawal_risk(
    risk double precision, withdrawal_risk double precision, share double precision, days_left integer, days integer
) RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN withdrawal_risk > risk THEN risk
    WHEN withdrawal_risk IS NOT NULL THEN withdrawal_risk
    WHEN days_left <= 0 THEN 0 * risk
    ELSE risk * share * days_left / (share * days_left + (1 - share) * days)
END;

-- Grade forecasts that may yet be published gain the outputs that publishing now reads, with no sentence.
WITH known AS (
    SELECT grade, mode() WITHIN GROUP (ORDER BY outcome) AS outcome
    FROM core.results WHERE outcome IN ('passed', 'failed', 'withdrawn') GROUP BY grade
), meanings AS (
    SELECT '{"passed": "passed", "failed": "failed"}' || coalesce(jsonb_object_agg(grade, outcome), '{}') AS outcomes
    FROM known WHERE grade IS NOT NULL
)
UPDATE model.scores
SET outputs = outputs || '{"pass_sentence": null, "fail_sentence": null, "evidence_risk": null}' || (
    SELECT jsonb_object_agg(name, value)
    FROM unnest('{passed,failed,withdrawn}'::text[]) AS outcome,
    LATERAL (
        SELECT jsonb_object_agg(key, chance / total) AS shares, (array_agg(key ORDER BY chance DESC))[1] AS grade,
            max(total) AS total
        FROM (
            SELECT key, value::float + 1e-9 AS chance, sum(value::float + 1e-9) OVER () AS total
            FROM jsonb_each(outputs -> 'distribution')
            WHERE coalesce(outcomes ->> key, 'withdrawn') = outcome
        ) AS own
    ) AS divided,
    LATERAL (VALUES
        ('grades_if_' || outcome, coalesce(shares, jsonb_build_object(outcome, 1))),
        ('grade_if_' || outcome, to_jsonb(coalesce(grade, outcome))),
        (CASE outcome WHEN 'withdrawn' THEN 'withdrawal_risk' END, to_jsonb(coalesce(total, 0)))
    ) AS added (name, value)
    WHERE name IS NOT NULL
)
FROM meanings
WHERE jsonb_typeof(outputs -> 'distribution') = 'object' AND run_id IN (
    SELECT run_id FROM model.score_runs
    WHERE family = 'fig' AND as_of >= ALL (SELECT as_of FROM model.score_runs WHERE family = 'fig' AND is_published)
);

ALTER TABLE reporting.learning_outcomes ADD term_start_date date;
UPDATE reporting.learning_outcomes AS shown SET term_start_date = start_date
FROM core.terms WHERE terms.term_code = shown.term_code;

-- The figures last released for each survey group and outcome. '' stands for no term, or no course.
-- A digest stands for one person's answers, and holds no id of theirs. They are NULL where they were not recorded.
CREATE TABLE publishing.survey_releases (
    term_code text NOT NULL,
    course_code text NOT NULL,
    outcome text NOT NULL,
    as_of date NOT NULL,
    respondents integer NOT NULL,
    responses integer NOT NULL,
    predicted double precision,
    observed double precision,
    drivers text,
    model_version integer NOT NULL,
    is_baseline boolean NOT NULL,
    experience_digests bigint[],
    outcome_digests bigint[],
    PRIMARY KEY (term_code, course_code, outcome)
);
INSERT INTO publishing.survey_releases
SELECT coalesce(term_code, ''), coalesce(course_code, ''), outcome, as_of, respondents, responses, predicted, observed,
    drivers, model_version, is_baseline
FROM reporting.learning_outcomes
ON CONFLICT DO NOTHING;

-- The fewest people who can account for the difference: someone who answers again takes one digest and gives another.
CREATE FUNCTION publishing.count_changed(before bigint[], after bigint[]) RETURNS bigint
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN CASE WHEN before = after THEN 0 ELSE greatest(
    (SELECT count(*) FROM (SELECT unnest(after) EXCEPT SELECT unnest(before)) AS come),
    (SELECT count(*) FROM (SELECT unnest(before) EXCEPT SELECT unnest(after)) AS gone)
) END;

DO $$
DECLARE
    described record;
    range_chance text := 'The chance that this range holds. Counts come in steps, so it varies around 0.8, and is higher where little is in doubt.';
BEGIN
    FOR described IN
        SELECT * FROM (VALUES
            ('progression', 'student_id', 'The student''s id in the student records.'),
            ('progression', 'full_name', 'The student''s name, if a source gives it.'),
            ('progression', 'programme', 'The student''s programme of study, if a source gives it.'),
            ('progression', 'adviser_id', 'The id of the student''s adviser. Empty if they have none.'),
            ('progression', 'adviser_name', 'The name of the student''s adviser.'),
            ('progression', 'term_code', 'The student''s running term, or else their latest.'),
            ('progression', 'as_of', 'Results known by the end of this day are counted. The other courses count by their latest risk.'),
            ('progression', 'term_credits', 'The credits taken in that term, with courses withdrawn from and without approved leave.'),
            ('progression', 'expected_credits', 'How many of them the student is expected to earn, before any resit still to come. Empty without a course risk to go on.'),
            ('progression', 'expected_credits_low', 'The low end of the 80% range for those credits.'),
            ('progression', 'expected_credits_high', 'The high end of that range.'),
            ('progression', 'credits_range_chance', range_chance),
            ('progression', 'year_credits', 'The credits enrolled for so far in that term''s academic year. A course taken again counts once.'),
            ('progression', 'expected_year_credits', 'How many of them the student is expected to earn, with those earned already.'),
            ('progression', 'expected_year_credits_low', 'The low end of the 80% range for the year''s credits.'),
            ('progression', 'expected_year_credits_high', 'The high end of that range.'),
            ('progression', 'year_credits_range_chance', range_chance),
            ('progression', 'progression_risk', 'The chance of missing the progression rule on those credits, before any resit still to come, from 0 to 1.'),

            ('grade_forecast', 'grade', 'The likeliest grade that is not a pass when the risk is 0.5 or more, and otherwise the likeliest pass.'),
            ('grade_forecast', 'risk', 'The risk in course_risk. The chances of the grades that are not passes add up to it.'),
            ('grade_forecast', 'explanation', 'What past students with such marks did. Empty where that does not bear the forecast out, because the risk rests on more than marks.'),

            ('term_outlook', 'average', 'The expected term average over the courses that the student finishes, as a percentage.'),
            ('term_outlook', 'failed_courses', 'The expected number of failed courses: those failed already, and each course risk less its part that is withdrawing.'),
            ('term_outlook', 'failed_courses_low', 'The low end of the 80% range for that number.'),
            ('term_outlook', 'failed_courses_range_chance', range_chance),
            ('term_outlook', 'withdrawn_courses', 'The expected number of courses that the student has yet to withdraw from. Empty without course risks.'),

            ('course_summary', 'expected_failures', 'How many of the scored students are expected to fail, and so may need a resit place.'),
            ('course_summary', 'expected_failures_low', 'The low end of the 80% range for failures.'),
            ('course_summary', 'expected_failures_high', 'The high end of that range.'),
            ('course_summary', 'failures_range_chance', range_chance),
            ('course_summary', 'expected_withdrawals', 'How many of the scored students are expected to withdraw.'),
            ('course_summary', 'expected_withdrawals_low', 'The low end of the 80% range for withdrawals.'),
            ('course_summary', 'expected_withdrawals_high', 'The high end of that range.'),
            ('course_summary', 'withdrawals_range_chance', range_chance),

            ('learning_outcomes', 'term_start_date', 'The first day of the term, by which terms can be put in order.'),
            ('learning_outcomes', 'responses', 'How many responses they gave. A figure changes only once five people''s answers have.')
        ) AS glossary (relation, name, meaning)
    LOOP
        EXECUTE format('COMMENT ON COLUMN reporting.%I.%I IS %L', described.relation, described.name, described.meaning);
    END LOOP;
END
$$;
