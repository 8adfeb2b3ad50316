# The lab-server image. docs/deploy.md describes it; compose.yaml runs it.
# The base needs `python`, 3.11 or later, with its venv module.
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
RUN python -m venv /opt/jouletrace
COPY . /source
# As constraints, the lock file fixes the versions and brings in no development tools.
RUN /opt/jouletrace/bin/pip install --no-cache-dir --constraint /source/requirements.lock \
    "/source[cluster]"
# Built here, the demo needs no writable disk and no wait.
RUN /opt/jouletrace/bin/python -c "from jouletrace.loaders.importing.demo import Store, build_demo; \
build_demo(Store('/opt/jouletrace/share/jouletrace/demo'))"

FROM ${BASE}
COPY --from=build /opt/jouletrace /opt/jouletrace
# With no user of this number in the image, any other can stand in for it.
USER 10001:10001
ENV PATH=/opt/jouletrace/bin:$PATH \
    HOME=/tmp \
    XDG_DATA_HOME=/opt/jouletrace/share \
    JOULETRACE_STORE=/store \
    JOULETRACE_DEMO_IF_ABSENT=true \
    JOULETRACE_HOST=0.0.0.0 \
    JOULETRACE_PORT=8050
EXPOSE 8050
HEALTHCHECK --interval=30s --timeout=10s --start-period=60s CMD ["python", "-c", "import os, http.client as http; server = http.HTTPConnection('127.0.0.1', os.environ['JOULETRACE_PORT']); server.request('GET', '/healthz'); exit(server.getresponse().status != 200)"]
ENTRYPOINT ["jouletrace"]
CMD ["serve"]
