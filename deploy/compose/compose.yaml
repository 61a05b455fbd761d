# PostgreSQL, Debezium, Kafka and Tideline on one machine, to try them out. See docs/deploy.md.
name: tideline

services:
  postgres:
    image: postgres:17
    command: [postgres, -c, wal_level=logical]
    environment:
      POSTGRES_DB: shop
      POSTGRES_USER: shop
      POSTGRES_PASSWORD: shop
    ports: ["127.0.0.1:5432:5432"]
    volumes:
      - ./seed.sql:/docker-entrypoint-initdb.d/seed.sql:ro
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which the image opens only after the seed is in.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, shop]
      interval: 2s
      retries: 60

  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:29093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:29092,OUTSIDE://:9092,CONTROLLER://:29093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:29092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
    ports: ["127.0.0.1:9092:9092"]
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:29092", --list]
      interval: 10s
      timeout: 30s
      retries: 20

  debezium:
    image: &debezium quay.io/debezium/connect:3.7.1.Final
    environment:
      BOOTSTRAP_SERVERS: kafka:29092
      GROUP_ID: debezium
      CONFIG_STORAGE_TOPIC: debezium.configs
      OFFSET_STORAGE_TOPIC: debezium.offsets
      STATUS_STORAGE_TOPIC: debezium.statuses
      CONNECT_CONFIG_STORAGE_REPLICATION_FACTOR: "1"
      CONNECT_OFFSET_STORAGE_REPLICATION_FACTOR: "1"
      CONNECT_STATUS_STORAGE_REPLICATION_FACTOR: "1"
    depends_on:
      kafka: {condition: service_healthy}
      postgres: {condition: service_healthy}

  # Registers the connector, and ends once its topic is there: Tideline does not start without a source.
  connector:
    image: *debezium
    entrypoint: [timeout, "600", sh, -ec]
    command:
      - |
        curl -fsS -o /dev/null --retry-all-errors --retry 100 --retry-delay 3 \
          -H 'Content-Type: application/json' -T /connector.json http://debezium:8083/connectors/shop/config
        until curl -fs http://debezium:8083/connectors/shop/topics | grep -q shop.public.orders; do sleep 1; done
    volumes:
      - ./connector.json:/connector.json:ro
    depends_on: [debezium]

  tideline:
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
    command: [run, /etc/tideline/orders.sql]
    environment:
      TIDELINE_BROKERS: kafka:29092
      TIDELINE_NAME: shop
      TIDELINE_HTTP: 0.0.0.0:8080
      # Without one, the page shows no rows.
      TIDELINE_HTTP_TOKEN: ${TIDELINE_HTTP_TOKEN:-}
    # The host name is part of a member's identity, and a new container would get another.
    hostname: tideline
    ports: ["127.0.0.1:8080:8080"]
    volumes:
      - ./orders.sql:/etc/tideline/orders.sql:ro
      - tideline:/var/lib/tideline
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: on-failure:5
    stop_grace_period: 60s
    depends_on:
      connector: {condition: service_completed_successfully}

volumes:
  postgres:
  kafka:
  tideline:
