-- Work is called missed only where that is known, and more of what Moodle forgets is kept.

-- 'overdue': only once the student's own due date has passed. 'never': hand-ins cannot be seen, or it is not known
-- who could open the work. NULL: also, where it has no due date, once most of the class has done it.
ALTER TABLE core.assessments ADD missed_when text CHECK (missed_when IN ('overdue', 'never'));

ALTER TABLE core.moodle_runs
    ADD is_set_aside boolean NOT NULL DEFAULT false,  -- its offering has gone, so it is kept but not read
    ADD busy_date date,  -- the last day on which the class was about, kept where the course's end date is in doubt
    ADD closed_date date;  -- the day on which the class left together

-- Moodle empties a student's groups when it unenrols them. NULL is unknown.
ALTER TABLE core.moodle_seats ADD group_ids bigint[];
