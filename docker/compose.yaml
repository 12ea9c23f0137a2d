# Run `python3 docker/configure.py DOMAIN` first. docs/deployment.md has the rest.
name: clinstudy

x-service: &service
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # it rotates

x-checked: &checked
  interval: 15s
  timeout: 12s
  retries: 4
  start_period: 2m

x-clinstudy: &clinstudy
  <<: *service
  build: {context: .., dockerfile: docker/Dockerfile, target: web}
  networks: [inside, outside] # outside for mail, sign-in providers and downloads
  env_file: .env # any other setting, such as EMAIL_HOST
  environment:
    CLINSTUDY_URL: https://${DOMAIN:?run docker/configure.py}
    CLINSTUDY_SECRET_KEY: ${CLINSTUDY_SECRET_KEY:?run docker/configure.py}
    DATABASE_URL: postgres://clinstudy:${DATABASE_PASSWORD:?run docker/configure.py}@database:5432/clinstudy
    CELERY_BROKER_URL: redis://:${BROKER_PASSWORD:?run docker/configure.py}@broker:6379/0
    CLINSTUDY_S3: >-
      {"bucket_name": "clinstudy", "endpoint_url": "http://storage:8333", "region_name": "us-east-1",
      "access_key": "clinstudy", "secret_key": "${STORAGE_PASSWORD:?run docker/configure.py}"}
  depends_on:
    database: {condition: service_healthy}
    broker: {condition: service_healthy}
    storage: {condition: service_healthy}

x-worker: &worker
  <<: *clinstudy
  healthcheck:
    <<: *checked
    interval: 1m
    test: [CMD, clinstudy, doctor, --worker]

services:
  proxy:
    <<: *service
    build: {context: .., dockerfile: docker/Dockerfile, target: proxy}
    cap_add: [NET_BIND_SERVICE]
    networks: [outside]
    ports: ["80:80", "443:443", "443:443/udp"]
    environment:
      DOMAIN: ${DOMAIN:?run docker/configure.py}
      TLS: ${TLS:-}
    volumes: ["proxy:/data", "./certificates:/certificates:ro"]
    depends_on: [web]
    healthcheck:
      <<: *checked
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:2020"]

  web:
    <<: *clinstudy
    command: [clinstudy, serve, --host, 0.0.0.0, --port, "8000", --no-workers]
    volumes: ["web:/data"]
    healthcheck:
      <<: *checked
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/health')"]

  worker:
    <<: *worker
    command: [clinstudy, worker, --queue, plain]

  model-worker:
    <<: *worker
    profiles: [gpu]
    build: {context: .., dockerfile: docker/Dockerfile, target: model-worker}
    command: [clinstudy, worker, --queue, model]
    volumes: ["models:/data"] # downloaded models and dictionaries
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  database:
    <<: *service
    image: postgres:15-bookworm
    user: postgres
    networks: [inside]
    shm_size: 256m
    environment:
      POSTGRES_USER: clinstudy
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?run docker/configure.py}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      <<: *checked
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, clinstudy]

  # It keeps nothing on disk, because the database holds every job.
  broker:
    <<: *service
    image: redis:7.2-bookworm
    user: redis
    networks: [inside]
    command: [redis-server, --bind, 0.0.0.0, --port, "6379", --save, "", --requirepass, "${BROKER_PASSWORD:?}"]
    environment:
      REDISCLI_AUTH: ${BROKER_PASSWORD:?run docker/configure.py}
    healthcheck:
      <<: *checked
      test: [CMD, redis-cli, -e, -p, "6379", ping]

  storage:
    <<: *service
    build: {context: .., dockerfile: docker/Dockerfile, target: storage}
    networks: [inside]
    environment:
      AWS_ACCESS_KEY_ID: clinstudy
      AWS_SECRET_ACCESS_KEY: ${STORAGE_PASSWORD:?run docker/configure.py}
    volumes: ["storage:/store"]
    healthcheck:
      <<: *checked
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8888/buckets/clinstudy/"]

networks:
  outside: {}
  inside: {internal: true}

volumes:
  proxy: {}
  web: {}
  models: {}
  database: {}
  storage: {}
