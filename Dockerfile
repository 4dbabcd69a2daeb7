# Airflow with lossprint's DAGs, for docker-compose.yml. What changes least comes first, so that an edit of Python
# source neither compiles Rust nor installs libraries.
ARG RUST_IMAGE=rust:1-bookworm
ARG DEBIAN_IMAGE=debian:bookworm-slim

FROM $DEBIAN_IMAGE AS libraries
ENV PATH=/opt/lossprint/venv/bin:$PATH
WORKDIR /home/lossprint
# Workers drive other hosts over SSH, probe from `local`, and replay models in ns-2.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
       ca-certificates curl iproute2 iputils-ping mtr-tiny ns2 openssh-client python3-venv \
    && rm -rf /var/lib/apt/lists/*
COPY pyproject.toml uv.lock /opt/lossprint/
RUN python3 -m venv /tmp/tools && /tmp/tools/bin/pip install --no-cache-dir uv \
    && UV_PROJECT_ENVIRONMENT=/opt/lossprint/venv /tmp/tools/bin/uv sync --directory /opt/lossprint --no-cache \
       --locked --no-dev --no-install-project --extra celery --compile-bytecode --python /usr/bin/python3 \
    && rm -rf /tmp/*

# A wheel with the Rust module and the entry points. The Python source joins it in the last stage.
FROM $RUST_IMAGE AS native
RUN apt-get update && apt-get install --yes --no-install-recommends python3-venv
COPY native /source/native
COPY pyproject.toml /source/
RUN cd /source && mkdir -p src/lossprint && touch LICENSE README.md src/lossprint/__init__.py \
    && python3 -m venv /tmp/tools \
    && MATURIN_PEP517_ARGS=--locked CARGO_HOME=/tmp/cargo CARGO_TARGET_DIR=/tmp/target \
       /tmp/tools/bin/pip wheel --no-cache-dir --no-deps --wheel-dir /wheel . \
    && rm -rf /tmp/*

FROM libraries
COPY --from=native /wheel /opt/lossprint/wheel
COPY . /opt/lossprint/source
# ssh reads only keys and settings that its user owns, so this is the owner of the mounted ssh folder. It finds the
# home by number, which for 0 leads to root's.
ARG USER_ID=1000
RUN cd /opt/lossprint \
    && PYTHONPATH=$(echo /usr/share/python-wheels/pip-*.whl) python -m pip install --no-index --no-deps wheel/*.whl \
    && cp -rL --no-preserve=mode source/src/lossprint venv/lib/python3*/site-packages/ \
    && python -m compileall -q venv/lib/python3*/site-packages/lossprint \
    && install -D -m 644 -t dags source/dags/lossprint_dags.py \
    && useradd --non-unique --uid "$USER_ID" --no-log-init lossprint \
    && install -d -o lossprint /home/lossprint /var/lib/lossprint /var/lib/lossprint/store /var/lib/lossprint/logs \
    && ln -s /home/lossprint/.ssh /root/.ssh
USER lossprint
