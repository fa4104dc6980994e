# A whole stack to try on one machine, with a simulated feed. In the unpacked archive, or in a
# checkout after ./dev package:
#   docker compose -f deploy/compose.yaml up --build
# Nothing here is authenticated, so every port is published on loopback only.
name: tickgate

x-tickgate: &tickgate
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  kafka:
    image: apache/kafka:4.2.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_RETENTION_HOURS: 2
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      timeout: 30s
      retries: 12

  topics:
    <<: *tickgate
    command: [topics, create, --brokers, "kafka:19092", --replication-factor, "1"]
    depends_on:
      kafka: {condition: service_healthy}

  simulate:
    <<: *tickgate
    command: [simulate, --brokers, "kafka:19092"]
    depends_on:
      topics: {condition: service_completed_successfully}

  gateway:
    <<: *tickgate
    hostname: gateway
    environment:
      TICKGATE_BROKERS: kafka:19092
      TICKGATE_STATE_DIR: /var/lib/tickgate
      TICKGATE_HISTORY_BYTES: 2GiB
      TICKGATE_INSECURE: "true"
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:9464:9464"]
    volumes: ["state:/var/lib/tickgate"]
    restart: unless-stopped
    stop_grace_period: 15s
    healthcheck:
      test:
        - CMD
        - bash
        - -c
        - exec 3<>/dev/tcp/127.0.0.1/9464 && printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3 && grep -q ' 200 OK' <&3
      interval: 10s
      start_period: 60s
    depends_on:
      topics: {condition: service_completed_successfully}

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/tickgate/dashboard.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/dashboard.json:/etc/tickgate/dashboard.json:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/tickgate.yaml:ro
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/tickgate.yaml:ro

volumes:
  kafka:
  state:
