# Airflow with lossprint's DAGs, for docker-compose.yml.
FROM rust:1-bookworm AS build
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3 python3-venv \
    && python3 -m venv /opt/tools \
    && /opt/tools/bin/pip install uv
WORKDIR /source
COPY . .
RUN UV_PROJECT_ENVIRONMENT=/opt/lossprint/venv UV_PYTHON_DOWNLOADS=never \
    /opt/tools/bin/uv sync --locked --no-dev --no-editable --extra celery --compile-bytecode --python /usr/bin/python3

FROM debian:bookworm-slim
# Workers drive other hosts over SSH, and replay models in ns-2.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends curl ns2 openssh-client python3 \
    && rm -rf /var/lib/apt/lists/*
# ssh reads only keys and settings that its user owns, so this is the owner of the mounted ssh folder.
ARG USER_ID=1000
RUN useradd --non-unique --uid "$USER_ID" --create-home lossprint \
    && install -d -o lossprint /var/lib/lossprint /var/lib/lossprint/store /var/lib/lossprint/logs
COPY --from=build /opt/lossprint/venv /opt/lossprint/venv
COPY dags/lossprint_dags.py /opt/lossprint/dags/
ENV PATH=/opt/lossprint/venv/bin:$PATH
USER lossprint
WORKDIR /home/lossprint
