SELECT student_id, flag AS name, 1 AS value, raised_on AS valid_from, ends_on AS valid_until FROM student_flag
