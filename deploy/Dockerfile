# From the repository's root:  docker build --file deploy/Dockerfile --tag pipelines .
FROM python:3.14-slim

COPY pyproject.toml README.md /source/
COPY pipelines_project /source/pipelines_project
RUN pip install --no-cache-dir "/source[celery,google-drive,llm,s3,sharepoint]" && rm -r /source

RUN useradd --create-home --uid 1000 pipelines && install -d -o pipelines /project /home/pipelines/.cache \
    && install -d -o pipelines -m 700 /project/.pipelines
USER pipelines
# Otherwise HOME, and the model's cache with it, would move when the host's /etc/passwd is mounted.
ENV HOME=/home/pipelines
WORKDIR /project
COPY deploy/dagster.yaml workspace.yaml ./
# The UI and the daemon load Dagster before this project can turn its telemetry off.
ENV DAGSTER_HOME=/project PIPELINES_CONFIG=/project/agent.yaml DAGSTER_DISABLE_TELEMETRY=1

CMD ["pipelines", "serve", "--host", "0.0.0.0"]
