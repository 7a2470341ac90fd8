"""Where rows come from: queries, Moodle and files."""
