-- Two nights' means would give away the few who answered between them, so a row waits for five more responses.
WITH tonight AS (
    SELECT
        term_code, course_code, title AS course_title, model.output(outputs, 'outcome') AS outcome,
        %(run_date)s::date AS as_of,
        model.output(outputs, 'respondents')::integer AS respondents,
        model.output(outputs, 'responses')::integer AS responses,
        model.output(outputs, 'predicted')::double precision AS predicted,
        model.output(outputs, 'observed')::double precision AS observed,
        model.output_lines(outputs, 'drivers') AS drivers,
        %(version_id)s::int AS model_version, %(is_baseline)s::boolean AS is_baseline
    FROM model.scores LEFT JOIN core.offerings USING (term_code, course_code)
    WHERE run_id = %(run_id)s AND model.output(outputs, 'respondents')::integer >= %(fewest_people)s
), shown AS (
    DELETE FROM reporting.learning_outcomes
    RETURNING term_code, course_code, course_title, outcome, as_of, respondents, responses, predicted, observed, drivers,
        model_version, is_baseline
), paired AS (
    SELECT tonight, shown, abs(tonight.responses - shown.responses) BETWEEN 1 AND %(fewest_people)s - 1 AS is_waiting
    FROM tonight LEFT JOIN shown
        ON (coalesce(tonight.term_code, ''), coalesce(tonight.course_code, ''), tonight.outcome)
            = (coalesce(shown.term_code, ''), coalesce(shown.course_code, ''), shown.outcome)
)
INSERT INTO reporting.learning_outcomes (
    term_code, course_code, course_title, outcome, as_of, respondents, responses, predicted, observed, drivers,
    model_version, is_baseline
)
SELECT (shown).* FROM paired WHERE is_waiting
UNION ALL
SELECT (tonight).* FROM paired WHERE is_waiting IS NOT TRUE
