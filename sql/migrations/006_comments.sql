-- What the reporting tables mean, in the readers' words. BI tools show these, and so does the data dictionary.

COMMENT ON VIEW reporting.student_watchlist IS
    'Whom to contact: one row for each student who has a place on an adviser''s list.';
COMMENT ON TABLE reporting.student_overview IS
    'One row for each current student, on the watchlist or not, with their predictions brought together.';
COMMENT ON TABLE reporting.course_risk IS
    'One row for each current enrolment: the risk of failing or withdrawing and why, or why it is not scored.';
COMMENT ON TABLE reporting.grade_forecast IS
    'One row for each current enrolment that has a forecast of its final grade.';
COMMENT ON TABLE reporting.term_outlook IS
    'One row for each current student and term: how the term as a whole is likely to end.';
COMMENT ON TABLE reporting.course_summary IS
    'One row for each running offering. Figures are empty where fewer than five students are scored.';
COMMENT ON TABLE reporting.learning_outcomes IS
    'One row for each offering and survey outcome. Groups of fewer than five respondents are left out.';
COMMENT ON VIEW reporting.risk_history IS
    'One row for each enrolment and night: every risk that was published.';
COMMENT ON TABLE reporting.contacts IS
    'One row for each student and day on which someone contacted them. Advisers may add, correct and delete rows.';
COMMENT ON VIEW reporting.model_performance IS
    'How published predictions proved, by model, term, group and measure. Groups under five are left out.';
COMMENT ON VIEW reporting.model_backtests IS
    'One row for each model now in use and measure: how it did, before it was chosen, on data it had not seen.';
COMMENT ON VIEW reporting.data_quality IS
    'One row for each dataset in each run of a source: whether it arrived, and how much was rejected.';

-- A name means the same wherever it appears, unless `only_in` gives it another meaning in certain tables.
DO $$
DECLARE
    described record;
BEGIN
    FOR described IN
        SELECT DISTINCT ON (relname, attname) relname, attname, meaning
        FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
        JOIN (VALUES
            ('student_id', NULL, 'The student''s id in the student records.'),
            ('full_name', NULL, 'The student''s name, if a source gives it.'),
            ('programme', NULL, 'The student''s programme of study, if a source gives it.'),
            ('adviser_id', NULL, 'The id of the student''s adviser. Empty if they have none.'),
            ('adviser_name', NULL, 'The name of the student''s adviser.'),
            ('term_code', NULL, 'The term.'),
            ('course_code', NULL, 'The course.'),
            ('course_title', NULL, 'The course''s title.'),
            ('as_of', NULL, 'The prediction uses what was known by the end of this day.'),
            ('model_version', NULL, 'The version of the model that made the prediction.'),
            ('is_baseline', NULL, 'True if a simple method made the prediction, because no model had beaten it.'),
            ('risk', NULL, 'The chance of failing or withdrawing from the course, from 0 to 1: 0.3 means 3 in 10.'),
            ('band', NULL, 'The risk in a word: low, medium or high. A band is kept until the risk is clearly below it.'),
            ('week_change', NULL, 'The risk less that of a week earlier: 0.1 is ten points worse. Empty without a score from then.'),
            ('reasons', NULL, 'Up to three things that raise this student''s risk, one on each line, strongest first.'),
            ('note', NULL, 'Anything to bear in mind about the score, such as an input that was missing.'),
            ('probation_risk', NULL, 'The chance of meeting the conditions for probation this term, from 0 to 1. Empty if the data cannot tell.'),

            ('rank', 'course_risk', 'The student''s place in this offering. 1 is the most at risk.'),
            ('basis', NULL, 'What the score rests on: this course''s history, related courses, or a baseline.'),
            ('not_scored_reason', NULL, 'Why there is no risk. Empty when there is one.'),
            ('transfer_risk', NULL, 'A second opinion on the risk, from the transfer network, which looks at online activity.'),
            ('transfer_route', NULL, 'Which courses the transfer network learned from.'),
            ('transfer_as_of', NULL, 'The day of the transfer network''s estimate.'),
            ('transfer_model_version', NULL, 'The version of the model behind that estimate.'),
            ('transfer_is_baseline', NULL, 'True if a simple method stood in for the transfer network.'),

            ('rank', 'student_overview|student_watchlist', 'The place on the whole watchlist. 1 is the most urgent. Empty for a student who is not on it.'),
            ('adviser_rank', NULL, 'The place on the student''s own adviser''s list.'),
            ('risk', 'student_overview|student_watchlist', 'The highest of the student''s course risks, from 0 to 1. The probation risk if no course is scored.'),
            ('band', 'student_overview|student_watchlist', 'The highest band among the student''s courses. Medium and high count as flagged.'),
            ('course_code', 'student_overview|student_watchlist', 'The course in which the student is most at risk. The reasons, change and likely grade are for this course.'),
            ('flagged_since', NULL, 'The student has been flagged on every list since this day. A new term starts afresh.'),
            ('listed_since', NULL, 'The student has had a place on every watchlist since this day.'),
            ('is_newly_at_risk', NULL, 'True for the first seven days of being flagged.'),
            ('last_contact_date', NULL, 'The latest recorded contact when the list was published.'),
            ('status', 'student_overview', 'One of: on the watchlist, recently contacted, waiting for a place, not flagged, not scored.'),
            ('course_count', NULL, 'How many courses the student is taking now.'),
            ('flagged_course_count', NULL, 'How many of those are in the medium or high band.'),
            ('likely_grade', NULL, 'The most likely final grade. Its date and model are in grade_forecast.'),
            ('expected_average', NULL, 'The expected term average, as a percentage. Its range, date and model are in term_outlook.'),

            ('grade', NULL, 'The most likely final grade.'),
            ('probability', NULL, 'The chance of exactly that grade, from 0 to 1.'),
            ('distribution', NULL, 'The chance of each grade.'),
            ('risk', 'grade_forecast', 'The chance of failing or withdrawing by this forecast alone. Prefer the risk in course_risk.'),
            ('explanation', NULL, 'What the forecast rests on.'),

            ('average', NULL, 'The expected term average, as a percentage.'),
            ('average_low', NULL, 'The low end of the range meant to hold the average for 8 students in 10.'),
            ('average_high', NULL, 'The high end of that range for the average.'),
            ('failed_courses', NULL, 'The expected number of failed courses.'),
            ('failed_courses_low', NULL, 'The low end of the range meant to hold that number for 8 students in 10.'),
            ('failed_courses_high', NULL, 'The high end of that range for failed courses.'),
            ('loans', NULL, 'The expected number of library loans. Empty without library data.'),
            ('loans_low', NULL, 'The low end of the range meant to hold the loans for 8 students in 10.'),
            ('loans_high', NULL, 'The high end of that range for loans.'),

            ('student_count', 'course_summary', 'How many students have a score.'),
            ('high_count', NULL, 'How many of them are in the high band.'),
            ('medium_count', NULL, 'How many of them are in the medium band.'),
            ('average_risk', NULL, 'Their average risk, which is the share expected to fail or withdraw.'),
            ('week_change', 'course_summary', 'The average change in their risk over a week.'),

            ('term_code', 'learning_outcomes', 'The term. Empty for responses that name none.'),
            ('course_code', 'learning_outcomes', 'The course. Empty for responses that name none.'),
            ('outcome', NULL, 'The learning outcome that the survey asks about.'),
            ('respondents', NULL, 'How many people responded.'),
            ('responses', NULL, 'How many responses they gave. The row changes only once there are five more.'),
            ('predicted', NULL, 'The average rating expected from what they said of their experience, on the survey''s scale.'),
            ('observed', NULL, 'The average rating that they gave. Empty if too few rated this outcome.'),
            ('drivers', NULL, 'The parts of their experience that most raise or lower the prediction, one on each line.'),

            ('contact_date', NULL, 'The day of the contact.'),
            ('contact_note', NULL, 'What was said or agreed. Registry staff and the student''s adviser can read it.'),
            ('recorded_by', NULL, 'The database login that recorded the contact.'),

            ('family', NULL, 'The kind of model. early_warning makes the risks on the watchlist.'),
            ('student_group', NULL, 'One of: all, contacted, not contacted. Help that works makes predictions for contacted students look wrong.'),
            ('student_count', 'model_performance', 'How many students were in the group.'),
            ('measure', NULL, 'What was measured. AUC is 0.5 for guessing and 1 for a perfect ranking. For errors, MSE, log loss and the Brier score, lower is better.'),
            ('value', NULL, 'The result of that measure.'),
            ('as_of', 'model_performance', 'The predictions were compared with the results known on this day.'),
            ('method', NULL, 'How the model works, in a few words.'),
            ('tested_on', NULL, 'The data that was kept out of training for the test.'),
            ('baseline_value', NULL, 'The result of a simple method in the same test.'),
            ('as_of', 'model_backtests', 'The model learned from what was known by the end of this day.'),

            ('source', NULL, 'The system or file that the data came from.'),
            ('dataset', NULL, 'The kind of data, such as marks or enrolments.'),
            ('as_of', 'data_quality', 'The run fetched data up to the end of this day.'),
            ('status', 'data_quality', 'One of: loaded, held_back (it failed its checks), failed (it could not be read), running (or interrupted).'),
            ('is_latest', NULL, 'True for the newest run of this dataset from this source.'),
            ('last_good_date', NULL, 'The latest day for which this dataset had loaded, as of this run.'),
            ('rows_read', NULL, 'How many rows the source sent.'),
            ('rows_merged', NULL, 'How many rows went into the warehouse.'),
            ('rows_rejected', NULL, 'How many rows failed a check and were set aside in quarantine.'),
            ('rows_filtered', NULL, 'How many rows were left out on purpose, such as staff activity.'),
            ('message', NULL, 'What went wrong, if anything.'),
            ('is_import', NULL, 'True for a file that someone imported, which is not expected every night.'),
            ('started_at', NULL, 'When the run began. Exports give it in UTC.')
        ) AS glossary (name, only_in, meaning) ON name = attname AND (relname SIMILAR TO only_in) IS NOT FALSE
        WHERE relnamespace = 'reporting'::regnamespace AND relkind IN ('r', 'v')
        ORDER BY relname, attname, only_in NULLS LAST
    LOOP
        EXECUTE format('COMMENT ON COLUMN reporting.%I.%I IS %L', described.relname, described.attname, described.meaning);
    END LOOP;
END
$$;
