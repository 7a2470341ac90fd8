-- Every current enrolment, with the early warning's risk or why it has none, and the activity network's opinion.

DELETE FROM publishing.course_risk;
INSERT INTO publishing.course_risk (
    student_id, full_name, programme, adviser_id, adviser_name, term_code, course_code, course_title, as_of,
    risk, band, rank, week_change, reasons, own_reasons, basis, note, not_scored_reason, model_version, is_baseline,
    is_provisional, withdrawal_risk, transfer_risk, transfer_route, transfer_as_of, transfer_model_version, transfer_is_baseline
)
WITH warning AS (
    SELECT term_code, course_code, student_id, outputs, model.output(outputs, 'risk')::double precision AS risk,
        -- The first release stored none of these three.
        CASE WHEN outputs ?| '{own_reasons, is_provisional, withdrawal_risk}' THEN outputs END AS later_outputs
    FROM model.scores WHERE run_id = %(run_id)s
), transfer AS (
    SELECT term_code, course_code, student_id,
        model.output(outputs, 'risk')::double precision AS risk, model.output(outputs, 'route') AS route,
        %(transfer_run_date)s::date AS as_of, %(transfer_version_id)s::int AS version_id,
        %(transfer_is_baseline)s::boolean AS is_baseline
    FROM model.scores WHERE run_id = %(transfer_run_id)s
), last_night AS (
    SELECT term_code, course_code, student_id, band FROM publishing.risks
    WHERE as_of = (SELECT max(as_of) FROM publishing.risks WHERE as_of < %(run_date)s)
), last_week AS (
    -- After missed nights, "a week ago" may be up to two.
    SELECT term_code, course_code, student_id, risk FROM publishing.risks
    WHERE as_of = (SELECT max(as_of) FROM publishing.risks WHERE as_of BETWEEN %(run_date)s::date - 14 AND %(run_date)s::date - 7)
), ranked AS (
    SELECT term_code, course_code, student_id, risk,
        CASE WHEN risk IS NOT NULL THEN
            row_number() OVER (PARTITION BY term_code, course_code ORDER BY risk DESC NULLS LAST, student_id)
        END AS rank,
        outputs, later_outputs
    FROM cohort LEFT JOIN warning USING (term_code, course_code, student_id)
)
SELECT
    student_id, full_name, programme, adviser_id, adviser_name, term_code, course_code, offering.title,
    CASE WHEN outputs IS NULL THEN %(as_of)s ELSE %(run_date)s END,
    ranked.risk,
    publishing.choose_band(ranked.risk, last_night.band, %(medium_risk)s, %(high_risk)s, %(band_margin)s),
    rank,
    round((ranked.risk - last_week.risk) * 1e6) / 1e6,
    model.output_lines(outputs, 'reasons'),
    model.output_lines(later_outputs, 'own_reasons'),
    model.output(outputs, 'basis'),
    model.output(outputs, 'note'),
    CASE WHEN ranked.risk IS NULL THEN coalesce(
        model.output(outputs, 'not_scored_reason'),
        'This enrolment was not among those scored on ' || %(run_date)s::date || '.',
        'There is no early-warning model yet.'
    ) END,
    CASE WHEN outputs IS NOT NULL THEN %(version_id)s::int END,
    CASE WHEN outputs IS NOT NULL THEN %(is_baseline)s::boolean END,
    CASE WHEN outputs IS NOT NULL THEN model.output(later_outputs, 'is_provisional')::boolean IS TRUE END,
    model.output(later_outputs, 'withdrawal_risk')::double precision,
    transfer.risk, transfer.route, transfer.as_of, transfer.version_id, transfer.is_baseline
FROM ranked
JOIN studying USING (student_id)
JOIN core.offerings AS offering USING (term_code, course_code)
LEFT JOIN transfer USING (term_code, course_code, student_id)
LEFT JOIN last_night USING (term_code, course_code, student_id)
LEFT JOIN last_week USING (term_code, course_code, student_id);
