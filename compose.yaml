# Tagwarden on one machine. Copy deploy/compose/example.env to .env, fill it in, and run:
#   docker compose up --build --scale worker=3
name: tagwarden

x-checks: &checks
  interval: 10s
  timeout: 5s
  retries: 6
  start_period: 30s

x-tagwarden: &tagwarden
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]
  volumes:
    - ./deploy/compose/tagwarden.yaml:/etc/tagwarden/tagwarden.yaml:ro
    - /var/lib/tagwarden # Clones and caches. Each copy has its own, and may lose it.
  environment:
    DATABASE_URL: postgresql://tagwarden:${POSTGRES_PASSWORD:?}@postgres:5432/tagwarden
    NATS_URL: nats://${NATS_TOKEN:?}@nats:4222
    HOOK_SECRET: ${HOOK_SECRET:?}
    ADMIN_TOKEN: ${ADMIN_TOKEN:?}
    FLEET_GIT: ${FLEET_GIT:?}
    FLEET_TOKEN: ${FLEET_TOKEN:?}
  depends_on:
    postgres: {condition: service_healthy}
    nats: {condition: service_healthy}

services:
  gateway:
    <<: *tagwarden
    command: worker gateway -c /etc/tagwarden/tagwarden.yaml
    ports: ["127.0.0.1:8480:8480"]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8480/healthz')"]

  worker:
    <<: *tagwarden
    command: >-
      worker scheduler indexer planner validator approver applier proposer watcher tracker notifier
      -c /etc/tagwarden/tagwarden.yaml --probes 0.0.0.0:8481
    deploy: {replicas: 2}
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8481/healthz')"]

  postgres:
    image: postgres:18-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: tagwarden
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      <<: *checks
      test: [CMD, pg_isready, --username=tagwarden, "--dbname=postgresql://127.0.0.1:5432"]

  nats:
    image: nats:2.11-alpine
    restart: unless-stopped
    command: nats-server --config /etc/nats/tagwarden.conf
    configs: [{source: nats, target: /etc/nats/tagwarden.conf}]
    volumes: ["nats:/var/lib/nats"]
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]

  registry:
    image: registry:2.8.3
    restart: unless-stopped
    command: serve /etc/docker/registry/tagwarden.yml
    configs: [{source: registry, target: /etc/docker/registry/tagwarden.yml}]
    ports: ["127.0.0.1:5000:5000"] # It has no login, so only this machine may push.
    volumes: ["registry:/var/lib/registry"]
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:5000/v2/"]

configs:
  nats:
    content: |
      listen: "0.0.0.0:4222"
      http: "127.0.0.1:8222"
      authorization { token: "${NATS_TOKEN:?}" }
      jetstream { store_dir: "/var/lib/nats" }
  registry:
    content: |
      version: 0.1
      log: {level: warn}
      http: {addr: "0.0.0.0:5000"}
      storage: {filesystem: {rootdirectory: /var/lib/registry}}
      notifications:
        endpoints:
          - name: tagwarden
            url: http://gateway:8480/hooks/main
            headers: {Authorization: ["Bearer ${HOOK_SECRET:?}"]}
            timeout: 5s
            threshold: 3
            backoff: 1s
            ignore: {actions: [pull], mediatypes: [application/octet-stream]}

volumes:
  postgres:
  nats:
  registry:
