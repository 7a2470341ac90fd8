-- From when to when each imported log runs, in campus time. Events are kept as daily or hourly counts, so only
-- this tells a file that repeats another's events from one that goes on where the other stopped.
CREATE TABLE core.imported_periods (
    source text NOT NULL,
    dataset text NOT NULL,
    first_at timestamp NOT NULL,
    last_at timestamp NOT NULL,
    PRIMARY KEY (source, dataset, first_at, last_at)
);
CALL core.keep_journal('imported_periods');
