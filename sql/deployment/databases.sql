-- psql runs this once, as the superuser, when docker-compose.yml's PostgreSQL first starts.
\getenv airflow_password AIRFLOW_DATABASE_PASSWORD
\getenv warehouse_password WAREHOUSE_PASSWORD

CREATE ROLE airflow LOGIN PASSWORD :'airflow_password';
CREATE DATABASE airflow OWNER airflow;
-- Readers of the warehouse log in to this server too.
REVOKE ALL ON DATABASE airflow FROM PUBLIC;

-- It makes the readers' roles, and needs no superuser.
CREATE ROLE studpred LOGIN CREATEROLE PASSWORD :'warehouse_password';
CREATE DATABASE studpred OWNER studpred;
