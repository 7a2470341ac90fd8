SELECT term AS term_code, course AS course_code, title, credits, pass_mark FROM course_run
