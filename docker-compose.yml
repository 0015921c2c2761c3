# The three roles on Kafka, Redis and PostgreSQL, fed by the demo's ledger. docs/guides/deploying.md says how to start it.

x-understudy: &understudy
  build:
    context: .
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 60s

x-role: &role
  <<: *understudy
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:8081/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
    interval: 10s
    timeout: 5s
    start_period: 60s

x-demo: &demo
  <<: *understudy
  entrypoint: [tini, --, node, dist/services/demo/standalone.js]

x-postgres: &postgres
  image: postgres:17
  restart: unless-stopped
  healthcheck:
    # Over TCP, since the server that sets up a new volume listens only on a socket.
    test: [CMD, pg_isready, --host, 127.0.0.1]
    interval: 2s
    retries: 60

x-settings:
  - &secret "${UNDERSTUDY_SECRET:?see docs/guides/deploying.md}"
  - &other-secret "${UNDERSTUDY_OTHER_SECRET:-}"
  - &redis "redis://:${REDIS_PASSWORD:?see docs/guides/deploying.md}@redis:6379"
  - &store "postgres://understudy:${STORE_PASSWORD:?see docs/guides/deploying.md}@store:5432/understudy"
  - &ledger "postgres://ledger:${LEDGER_PASSWORD:?see docs/guides/deploying.md}@ledger:5432/ledger"

services:
  gateway:
    <<: *role
    command: [gateway]
    environment:
      UNDERSTUDY_SECRET: *secret
      UNDERSTUDY_OTHER_SECRET: *other-secret
      UNDERSTUDY_KAFKA: kafka:9092
      UNDERSTUDY_REDIS: *redis
      UNDERSTUDY_LEGACY: http://legacy:3000
      UNDERSTUDY_STATUS_PORT: "8081"
      UNDERSTUDY_CANDIDATE: http://candidate:3000
      # Rehearsals are for development and staging. Leave these two out in front of production.
      UNDERSTUDY_REHEARSE: "true"
      UNDERSTUDY_REHEARSAL_CANDIDATE: http://rehearsing:3000
    ports: ["127.0.0.1:8080:8080"]
    depends_on: [kafka, redis, legacy]

  verifier:
    <<: *role
    command: [verifier]
    environment:
      UNDERSTUDY_SECRET: *secret
      UNDERSTUDY_OTHER_SECRET: *other-secret
      UNDERSTUDY_KAFKA: kafka:9092
      UNDERSTUDY_REDIS: *redis
      UNDERSTUDY_STORE: *store
      UNDERSTUDY_LEGACY: http://legacy:3000
      UNDERSTUDY_CANDIDATE: http://candidate:3000
      UNDERSTUDY_DATABASE: *ledger
      UNDERSTUDY_STATUS_PORT: "8081"
    depends_on: [kafka, redis, store, candidate]

  admin:
    <<: *role
    command: [admin]
    environment:
      UNDERSTUDY_SECRET: *secret
      UNDERSTUDY_OTHER_SECRET: *other-secret
      UNDERSTUDY_ADMIN_TOKEN: "${UNDERSTUDY_ADMIN_TOKEN:?see docs/guides/deploying.md}"
      UNDERSTUDY_REDIS: *redis
      UNDERSTUDY_STORE: *store
      UNDERSTUDY_CONFIG: deploy/compose/understudy.yaml
    volumes: ["./deploy/compose:/app/deploy/compose:ro"]
    ports: ["127.0.0.1:8081:8081"]
    depends_on: [redis, store]

  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]

  redis:
    image: redis:7
    restart: unless-stopped
    user: redis
    # The password reaches the server on standard input, since a command line is public on its machine.
    command: [sh, -c, "exec redis-server - --save '' <<END\nrequirepass $$REDIS_PASSWORD\nEND"]
    environment:
      REDIS_PASSWORD: "${REDIS_PASSWORD:?see docs/guides/deploying.md}"

  store:
    <<: *postgres
    environment:
      POSTGRES_USER: understudy
      POSTGRES_PASSWORD: "${STORE_PASSWORD:?see docs/guides/deploying.md}"
    volumes: ["store:/var/lib/postgresql/data"]

  # The demo, from here down: put your own systems in its place.
  ledger:
    <<: *postgres
    environment:
      POSTGRES_USER: ledger
      POSTGRES_PASSWORD: "${LEDGER_PASSWORD:?see docs/guides/deploying.md}"
    volumes: ["ledger:/var/lib/postgresql/data"]

  legacy:
    <<: *demo
    command: [legacy]
    environment:
      DEMO_DATABASE: *ledger
    depends_on:
      ledger: { condition: service_healthy }

  candidate: &candidate
    <<: *demo
    command: [candidate]
    environment:
      DEMO_DATABASE: *ledger
      UNDERSTUDY_SECRET: *secret
      UNDERSTUDY_OTHER_SECRET: *other-secret
    depends_on: [legacy]

  # A process that rehearses serves no clients, so rehearsals have an instance of their own.
  rehearsing: *candidate

  traffic:
    <<: *demo
    command: [traffic]
    environment:
      DEMO_GATEWAY: http://gateway:8080
    depends_on:
      gateway: { condition: service_healthy }
      verifier: { condition: service_healthy }

volumes:
  kafka:
  store:
  ledger:
