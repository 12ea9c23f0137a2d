# Four targets: web (also the plain worker), model-worker, proxy and storage. Build from the repository's root.

FROM python:3.11-slim-bookworm AS wheel
WORKDIR /source
COPY . .
RUN pip wheel --no-cache-dir --no-deps --wheel-dir /wheel .

FROM python:3.11-slim-bookworm AS web
ENV CLINSTUDY_HOME=/data PYTHONUNBUFFERED=1
RUN --mount=from=wheel,source=/wheel,target=/wheel \
    pip install --no-cache-dir /wheel/*.whl \
    && useradd --uid 10001 --home-dir /data --create-home clinstudy
USER 10001
WORKDIR /data
EXPOSE 8000
CMD ["clinstudy", "serve", "--host", "0.0.0.0", "--no-workers"]

# torch's wheels carry the CUDA libraries, and the NVIDIA Container Toolkit lends the host's driver.
FROM web AS model-worker
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 0
# Triton compiles its launchers with the system's C compiler. Debian drops old versions, so they cannot be pinned.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev \
    && rm -rf /var/lib/apt/lists/*
# hadolint ignore=DL3013
RUN --mount=from=wheel,source=/wheel,target=/wheel \
    --mount=source=requirements.txt,target=/requirements.txt \
    pip install --no-cache-dir "$(grep ^torch /requirements.txt)" "$(echo /wheel/*.whl)[models]"
USER 10001
CMD ["clinstudy", "worker", "--queue", "model"]

FROM caddy:2.11.2 AS proxy
COPY docker/Caddyfile /etc/caddy/Caddyfile
RUN chown -R 10001 /data /config
USER 10001

FROM chrislusf/seaweedfs:4.18 AS seaweedfs

# The program alone: its own image has settings that would keep the list of files outside the volume.
FROM alpine:3.21 AS storage
COPY --from=seaweedfs /usr/bin/weed /usr/bin/weed
COPY docker/storage.sh /storage.sh
WORKDIR /store
RUN chown 10001 /store
USER 10001
ENTRYPOINT ["sh", "/storage.sh"]
