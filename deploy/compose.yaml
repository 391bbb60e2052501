# A fleet on one machine: docker compose -f deploy/compose.yaml up --build
# The router is then at http://127.0.0.1:7450, and its traces at http://127.0.0.1:16686.
name: skillet

x-skillet: &skillet
  image: skillet:0.1.0
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  depends_on:
    nats: {condition: service_healthy}
    key: {condition: service_completed_successfully}

x-environment: &environment
  SKILLET_NATS: nats://nats:4222
  SKILLET_GROUP_COMMIT: "true"
  SKILLET_OTLP: http://traces:4317
  SKILLET_METRICS: 0.0.0.0:9464
  SKILLET_CREDENTIAL_KEY_FILE: /keys/credential.key
  TMPDIR: /cache

services:
  router:
    <<: *skillet
    build: {context: .., dockerfile: deploy/Dockerfile}
    # Only this machine can reach the port below. Before you expose the port, give the router --callers.
    command: [router, --listen, "0.0.0.0:7450", --allow-unauthenticated, --allow-host, router, --qdrant, "http://qdrant:6334"]
    environment:
      <<: *environment
      SKILLET_NATS_MONITOR: http://nats:8222
    ports: ["127.0.0.1:7450:7450"]
    volumes: ["models:/cache", "keys:/keys:ro"]

  worker:
    <<: *skillet
    pull_policy: never
    # Grants go here, such as: --allow-http, "https://api.open-meteo.com"
    command: [worker, --drain-timeout, 3630s]
    environment: *environment
    deploy: {replicas: 2}
    # This period covers a skill's longest timeout. A worker exits earlier, as soon as its calls have ended.
    stop_grace_period: 3640s
    volumes: [/cache, "keys:/keys:ro"]

  # Makes the key that encrypts end users' tokens, unless an earlier start has. NATS does not mount its volume.
  key:
    <<: *skillet
    pull_policy: never
    restart: "no"
    depends_on: {}
    network_mode: none
    working_dir: /keys
    entrypoint: [sh, -c, "umask 077; test -s credential.key || head -c 32 /dev/urandom | base64 > credential.key"]
    volumes: ["keys:/keys"]

  nats:
    image: nats:2.15-alpine
    command: [nats-server, --config, /etc/nats/nats.conf]
    restart: unless-stopped
    volumes: ["./nats.conf:/etc/nats/nats.conf:ro", "nats:/data"]
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:8222/healthz"]
      interval: 2s
      retries: 30

  qdrant:
    image: qdrant/qdrant:v1.18.0-unprivileged
    restart: unless-stopped
    environment: {QDRANT__TELEMETRY_DISABLED: "true"}

  traces:
    image: jaegertracing/jaeger:2.10.0
    restart: unless-stopped
    environment: {JAEGER_LISTEN_HOST: 0.0.0.0}
    ports: ["127.0.0.1:16686:16686"]

volumes:
  keys:
  models:
  nats:
