# docs/operate/deployment.md has the steps to build and push this image.
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
RUN python -m venv /opt/venv
# The pins come first, so that a change to the code reuses their layer.
COPY requirements.txt ./
RUN /opt/venv/bin/pip install --requirement requirements.txt
COPY pyproject.toml README.md ./
COPY docs docs
COPY static static
COPY templates templates
COPY greetings greetings
COPY dashboard dashboard
RUN /opt/venv/bin/pip install --no-deps . && /opt/venv/bin/pip check

FROM ${BASE}
RUN groupadd --gid 65532 dashboard \
    && useradd --uid 65532 --gid 65532 --home-dir /tmp --no-create-home --shell /usr/sbin/nologin dashboard \
    && install --directory --owner 65532 --group 65532 /data
COPY --from=build /opt/venv /opt/venv
# Only /data and /tmp are written. The cache holds the programs that `demo` fetches.
ENV PATH=/opt/venv/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    HOME=/tmp \
    XDG_CACHE_HOME=/data/cache \
    DASHBOARD_DATA_DIR=/data
# A number, because Kubernetes cannot check runAsNonRoot against a name.
USER 65532:65532
WORKDIR /data
EXPOSE 8000
ENTRYPOINT ["greetings-dashboard"]
CMD ["serve", "--bind", "0.0.0.0:8000"]
