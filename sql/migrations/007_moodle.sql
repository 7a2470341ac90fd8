-- What Moodle forgets: it overwrites a course's dates when the course is used again, and deletes an enrolment
-- when the student leaves.

-- A Moodle course serving one offering. What happens in the course from `from_date` to `until_date`, both
-- included, belongs to that offering.
CREATE TABLE core.moodle_runs (
    course_id bigint NOT NULL,
    term_code text NOT NULL,
    course_code text NOT NULL,
    start_date date NOT NULL,
    end_date date NOT NULL,
    from_date date NOT NULL,
    until_date date NOT NULL,
    title text,
    pass_mark double precision,  -- a percentage
    is_own boolean NOT NULL,  -- the offering is made from the course, since no other source has it
    is_due boolean NOT NULL,  -- the newest load read it
    PRIMARY KEY (course_id, term_code, course_code)
);

-- Each account that has been a student of a run.
CREATE TABLE core.moodle_seats (
    course_id bigint NOT NULL,
    term_code text NOT NULL,
    course_code text NOT NULL,
    user_id bigint NOT NULL,
    student_id text,  -- NULL while the account matches no student
    enrolled_date date NOT NULL,
    left_date date,  -- from this date the enrolment is suspended, over or removed
    is_removed boolean NOT NULL,
    -- Where one course serves several offerings at once, a student's work counts in only one of them.
    is_counted boolean NOT NULL DEFAULT false,
    PRIMARY KEY (term_code, course_code, course_id, user_id)
);
CREATE INDEX ON core.moodle_seats (student_id);
