# studpred on Airflow's CeleryExecutor. docs/deployment.md shows how to write .env, sources.env and settings/.
name: studpred

x-healthcheck: &healthcheck
  interval: 30s
  timeout: 30s
  retries: 5
  start_period: 2m

x-airflow-environment: &airflow-environment
  AIRFLOW__CORE__EXECUTOR: CeleryExecutor
  AIRFLOW__CORE__FERNET_KEY: ${FERNET_KEY:?}
  AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION: "false"
  AIRFLOW__CORE__LOAD_EXAMPLES: "false"
  AIRFLOW__CORE__MP_START_METHOD: fork # or each helper process imports Airflow again
  AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS: admin:admin
  AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://airflow:${AIRFLOW_DATABASE_PASSWORD:?}@postgres:5432/airflow
  AIRFLOW__CELERY__RESULT_BACKEND: db+postgresql+psycopg2://airflow:${AIRFLOW_DATABASE_PASSWORD:?}@postgres:5432/airflow
  AIRFLOW__CELERY__BROKER_URL: redis://:${REDIS_PASSWORD:?}@redis:6379/0
  # Each task computes on one core, so keep this at or below a worker's number of them.
  AIRFLOW__CELERY__WORKER_CONCURRENCY: ${WORKER_CONCURRENCY:-2}
  AIRFLOW__API__BASE_URL: ${BASE_URL:-http://localhost:${UI_PORT:-8080}}
  AIRFLOW__API__ENABLE_SWAGGER_UI: "false" # it loads scripts from another host
  AIRFLOW__API__SECRET_KEY: ${API_SECRET:?}
  AIRFLOW__API_AUTH__JWT_SECRET: ${JWT_SECRET:?}
  # Training keeps every core busy, and the API server must not seem dead meanwhile.
  AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT: "60"
  DO_NOT_TRACK: "1"
  STUDPRED_CONFIG: /settings/studpred.toml
  STUDPRED_DATABASE_URL: postgresql://studpred:${WAREHOUSE_PASSWORD:?}@postgres:5432/studpred

x-airflow: &airflow
  build: .
  init: true
  restart: unless-stopped
  environment: *airflow-environment
  env_file:
    - path: sources.env
      required: false
  volumes:
    - type: bind
      source: ./settings
      target: /settings
      read_only: true
      bind:
        create_host_path: false
    # Only so that the UI can show logs. No task reads a file that another wrote.
    - logs:/home/studpred/airflow/logs
  depends_on:
    prepare:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 1gb
    # Detail lines and failed statements quote students' rows, so they stay out of the log.
    command: >-
      postgres -c shared_buffers=1GB -c maintenance_work_mem=256MB -c max_wal_size=4GB
      -c log_error_verbosity=terse -c log_min_error_statement=panic
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
      AIRFLOW_DATABASE_PASSWORD: ${AIRFLOW_DATABASE_PASSWORD:?}
      WAREHOUSE_PASSWORD: ${WAREHOUSE_PASSWORD:?}
    ports:
      # Not 5432, which a PostgreSQL on the host will have taken.
      - 127.0.0.1:${WAREHOUSE_PORT:-15432}:5432
    volumes:
      - databases:/var/lib/postgresql/data
      - ./sql/deployment/databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      <<: *healthcheck
      # Over TCP, which opens only once the databases have been made.
      test: pg_isready --host 127.0.0.1

  redis:
    image: redis:7
    restart: unless-stopped
    user: redis
    command: sh -c 'exec redis-server --appendonly yes --requirepass "$$REDISCLI_AUTH"'
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?}
    volumes:
      - queue:/data
    healthcheck:
      <<: *healthcheck
      test: redis-cli ping | grep -q PONG

  prepare:
    <<: *airflow
    restart: "no"
    # With missing or mistaken settings there would be no DAGs, yet every service would be healthy.
    command: >-
      sh -c 'test -r "$$STUDPRED_CONFIG"
      || { echo "Put studpred.toml in settings/, beside docker-compose.yml, readable by all." >&2; exit 1; };
      airflow db migrate && airflow dags list-import-errors --local
      && airflow pools set studpred_sources ${SOURCE_SLOTS:-2} "Tasks that read the source databases"'
    depends_on:
      postgres:
        condition: service_healthy

  api-server:
    <<: *airflow
    # Left to itself, Airflow would make up a password and log it.
    command: >-
      sh -c 'umask 077 && printf "{\"admin\": \"%s\"}" "$$ADMIN_PASSWORD"
      > "$$AIRFLOW_HOME/simple_auth_manager_passwords.json.generated" && exec airflow api-server --proxy-headers'
    environment:
      <<: *airflow-environment
      ADMIN_PASSWORD: ${ADMIN_PASSWORD:?}
      # A proxy on the host arrives from Docker's gateway, whose address varies. Nothing further off can reach the port.
      FORWARDED_ALLOW_IPS: "*"
    ports:
      - 127.0.0.1:${UI_PORT:-8080}:8080
    healthcheck:
      <<: *healthcheck
      # The address that workers use.
      test: >-
        python -c 'import sys, urllib.request; urllib.request.urlopen(sys.argv[1] + "health")'
        "$$(python -m studpred.local.execution_url http://api-server:8080)"

  scheduler:
    <<: *airflow
    command: airflow scheduler --skip-serve-logs
    healthcheck:
      <<: *healthcheck
      test: airflow jobs check --job-type SchedulerJob --local

  dag-processor:
    <<: *airflow
    command: airflow dag-processor
    healthcheck:
      <<: *healthcheck
      test: airflow jobs check --job-type DagProcessorJob --local

  worker:
    <<: *airflow
    # A new PID file each time, since one left by a killed worker would stop the restarted container.
    command: >-
      sh -c 'export AIRFLOW__CORE__EXECUTION_API_SERVER_URL="$$(python -m studpred.local.execution_url http://api-server:8080)"
      && exec airflow celery worker --skip-serve-logs --celery-hostname "$$HOSTNAME" --pid "$$(mktemp -u)"'
    deploy:
      replicas: ${WORKERS:-2}
    # A task that is cut short all the same is retried.
    stop_grace_period: 5m
    healthcheck:
      <<: *healthcheck
      test: celery --broker "$$AIRFLOW__CELERY__BROKER_URL" inspect ping --timeout 20 --destination "celery@$$HOSTNAME"

volumes:
  databases:
  queue:
  logs:
