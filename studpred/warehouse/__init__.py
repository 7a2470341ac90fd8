"""PostgreSQL: connections, COPY, migrations and the model store."""
