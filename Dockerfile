FROM python:3.15-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY bot bot
COPY cogs cogs
RUN python -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir -c constraints.txt .

FROM python:3.15-slim
RUN useradd --uid 10001 --no-create-home mynah && install -d -o mynah -m 700 /data
COPY --from=build /opt/venv /opt/venv
# SQLite's temporary files can be as large as the database, so they go on the volume.
ENV PATH=/opt/venv/bin:$PATH DATABASE_PATH=/data/mynah.db SQLITE_TMPDIR=/data PYTHONUNBUFFERED=1 MPLCONFIGDIR=/tmp/matplotlib
USER 10001
WORKDIR /data
VOLUME /data
HEALTHCHECK --interval=30s --timeout=10s --start-period=2m CMD ["python", "-m", "bot.health"]
ENTRYPOINT ["mynah"]
