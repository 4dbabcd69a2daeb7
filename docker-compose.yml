# Airflow with Celery workers. See "Many workers" in docs/guides/campaigns.md.
#
#   python3 -m scripts.airflow_secrets    # writes .env; there are no default secrets
#   docker compose up --detach
name: lossprint

x-settings: &settings
  AIRFLOW__CORE__EXECUTOR: CeleryExecutor
  AIRFLOW__CORE__DAGS_FOLDER: /opt/lossprint/dags
  AIRFLOW__CORE__LOAD_EXAMPLES: "false"
  AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION: "false"
  AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
  AIRFLOW__API__BASE_URL: http://localhost:${LOSSPRINT_PORT:-8080}
  AIRFLOW__API__SECRET_KEY: ${LOSSPRINT_API_SECRET:?run python3 -m scripts.airflow_secrets}
  AIRFLOW__CELERY__BROKER_URL: redis://:${LOSSPRINT_REDIS_PASSWORD:?run python3 -m scripts.airflow_secrets}@redis:6379/0
  AIRFLOW__CELERY__RESULT_BACKEND: db+postgresql+psycopg2://airflow:${LOSSPRINT_POSTGRES_PASSWORD:?run python3 -m scripts.airflow_secrets}@postgres:5432/airflow
  AIRFLOW__CELERY__WORKER_CONCURRENCY: "2"
  AIRFLOW__LOGGING__BASE_LOG_FOLDER: /var/lib/lossprint/logs
  # With Airflow's defaults, tasks fail to start while analysis keeps a small machine busy.
  AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT: "300"
  AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT: "300"
  AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT: "120"
  LOSSPRINT_CAMPAIGNS: /var/lib/lossprint/campaigns
  LOSSPRINT_STORE: /var/lib/lossprint/store

# Workers reach Airflow through its API, and so get none of these.
x-control-settings: &control-settings
  <<: *settings
  AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://airflow:${LOSSPRINT_POSTGRES_PASSWORD}@postgres:5432/airflow
  AIRFLOW__CORE__FERNET_KEY: ${LOSSPRINT_FERNET_KEY:?run python3 -m scripts.airflow_secrets}
  AIRFLOW__API_AUTH__JWT_SECRET: ${LOSSPRINT_JWT_SECRET:?run python3 -m scripts.airflow_secrets}

x-airflow: &airflow
  image: lossprint-airflow
  pull_policy: never
  init: true
  restart: unless-stopped
  environment: *control-settings
  volumes:
    - store:/var/lib/lossprint/store
    - logs:/var/lib/lossprint/logs
    - &campaigns ${LOSSPRINT_CAMPAIGNS:-./campaigns}:/var/lib/lossprint/campaigns:ro
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: airflow
      POSTGRES_DB: airflow
      POSTGRES_PASSWORD: ${LOSSPRINT_POSTGRES_PASSWORD}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, airflow]
      interval: 5s
      retries: 20

  redis:
    image: redis:7.2
    restart: unless-stopped
    command: [redis-server, --requirepass, "${LOSSPRINT_REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${LOSSPRINT_REDIS_PASSWORD}
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      retries: 20

  migrate:
    <<: *airflow
    build:
      context: .
      args:
        USER_ID: ${LOSSPRINT_USER_ID:-1000}
    restart: "no"
    command: [airflow, db, migrate]
    depends_on:
      postgres: { condition: service_healthy }

  api-server:
    <<: *airflow
    environment:
      <<: *control-settings
      AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS: admin:admin
      AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: /var/lib/lossprint/passwords.json
      LOSSPRINT_ADMIN_PASSWORD: ${LOSSPRINT_ADMIN_PASSWORD:?run python3 -m scripts.airflow_secrets}
    # Without this file, Airflow would make up a password and print it in its log.
    command:
      - sh
      - -ec
      - |
        (umask 077; printf '{"admin": "%s"}' "$$LOSSPRINT_ADMIN_PASSWORD" >"$$AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE")
        exec airflow api-server
    ports:
      - 127.0.0.1:${LOSSPRINT_PORT:-8080}:8080
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://localhost:8080/api/v2/version"]
      interval: 10s
      start_period: 2m

  scheduler:
    <<: *airflow
    command: [airflow, scheduler, --skip-serve-logs]

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]

  worker:
    <<: *airflow
    command: [airflow, celery, worker, --skip-serve-logs]
    environment: *settings
    deploy:
      replicas: ${LOSSPRINT_WORKERS:-2}
    volumes:
      - store:/var/lib/lossprint/store
      - logs:/var/lib/lossprint/logs
      - *campaigns
      - ${LOSSPRINT_SSH:-./ssh}:/home/lossprint/.ssh:ro
    depends_on:
      api-server: { condition: service_healthy }
      redis: { condition: service_healthy }

volumes:
  database:
  logs:
  store:
