-- Two nights' means would give away the few who answered between them. So a figure is released again only when
-- nobody's answers have changed, or those of five people or more. One person counts once, however often they answer.
WITH tonight AS (
    SELECT
        coalesce(term_code, '') AS term_code, coalesce(course_code, '') AS course_code,
        model.output(outputs, 'outcome') AS outcome, %(run_date)s::date AS as_of,
        model.output(outputs, 'respondents')::integer AS respondents,
        model.output(outputs, 'responses')::integer AS responses,
        model.output(outputs, 'predicted')::double precision AS predicted,
        model.output(outputs, 'observed')::double precision AS observed,
        model.output_lines(outputs, 'drivers') AS drivers,
        %(version_id)s::int AS model_version, %(is_baseline)s::boolean AS is_baseline,
        translate(outputs ->> 'experience_digests', '[]', '{}')::bigint[] AS experience_digests,
        translate(outputs ->> 'outcome_digests', '[]', '{}')::bigint[] AS outcome_digests
    FROM model.scores
    WHERE run_id = %(run_id)s AND model.output(outputs, 'respondents')::integer >= %(fewest_people)s
), paired AS (
    SELECT tonight, released,
        -- With no digests to compare, only a change in the number of people is known to be by that many.
        coalesce(publishing.count_changed(released.experience_digests, tonight.experience_digests), headcount_change)
            BETWEEN 1 AND %(fewest_people)s - 1 AS is_experience_waiting,
        released.observed IS NOT NULL
            AND coalesce(publishing.count_changed(released.outcome_digests, tonight.outcome_digests), headcount_change)
            BETWEEN 1 AND %(fewest_people)s - 1 AS is_outcome_waiting
    FROM tonight LEFT JOIN publishing.survey_releases AS released USING (term_code, course_code, outcome),
    LATERAL (
        SELECT greatest(abs(tonight.respondents - released.respondents), (tonight.responses <> released.responses)::int)
    ) AS counted (headcount_change)
), chosen AS (
    SELECT experience.term_code, experience.course_code, experience.outcome,
        CASE WHEN rated.outcome_digests IS DISTINCT FROM (released).outcome_digests THEN (tonight).as_of
            ELSE experience.as_of END AS as_of,
        experience.respondents, experience.responses, experience.predicted, rated.observed, experience.drivers,
        experience.model_version, experience.is_baseline, experience.experience_digests, rated.outcome_digests
    FROM paired,
    LATERAL (SELECT (released).* WHERE is_experience_waiting UNION ALL SELECT (tonight).* WHERE is_experience_waiting IS NOT TRUE) AS experience,
    LATERAL (SELECT (released).* WHERE is_outcome_waiting UNION ALL SELECT (tonight).* WHERE is_outcome_waiting IS NOT TRUE) AS rated
), remembered AS (
    INSERT INTO publishing.survey_releases SELECT * FROM chosen
    ON CONFLICT (term_code, course_code, outcome) DO UPDATE SET
        as_of = excluded.as_of, respondents = excluded.respondents, responses = excluded.responses,
        predicted = excluded.predicted, observed = excluded.observed, drivers = excluded.drivers,
        model_version = excluded.model_version, is_baseline = excluded.is_baseline,
        experience_digests = excluded.experience_digests, outcome_digests = excluded.outcome_digests
), cleared AS (
    DELETE FROM reporting.learning_outcomes
)
INSERT INTO reporting.learning_outcomes (
    term_code, course_code, course_title, outcome, as_of, respondents, responses, predicted, observed, drivers,
    model_version, is_baseline, term_start_date
)
SELECT nullif(term_code, ''), nullif(course_code, ''), title, outcome, as_of, respondents, responses, predicted, observed,
    drivers, model_version, is_baseline, terms.start_date
FROM chosen LEFT JOIN core.offerings USING (term_code, course_code) LEFT JOIN core.terms USING (term_code)
