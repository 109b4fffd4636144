# `docker compose up`, then read the key: `docker compose exec server cat /data/api-key`.
name: afterword

x-afterword: &afterword
  # Each service builds from the same layers. With no image name, none is pulled from a registry.
  build: .
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    AFTERWORD_DATABASE_URL: postgresql://afterword@postgres/afterword
    AFTERWORD_DATABASE_PASSWORD_FILE: /secrets/postgres-password
    AFTERWORD_WORKER: "false"
    AFTERWORD_WORKER_METRICS_PORT: "8766"
    AFTERWORD_LOG_FORMAT: ${AFTERWORD_LOG_FORMAT:-json}
    AFTERWORD_TIMEZONE: ${AFTERWORD_TIMEZONE:-UTC}
    # A proxy on the host reaches the published port from a gateway in Docker's address pools.
    AFTERWORD_TRUSTED_PROXIES: ${AFTERWORD_TRUSTED_PROXIES:-172.16.0.0/12,192.168.0.0/16}
    # Each is passed on if the shell, or a .env beside this file, sets it.
    AFTERWORD_PUBLIC_URL:
    AFTERWORD_API_KEYS:
    AFTERWORD_GITHUB_CLIENT_ID:
    AFTERWORD_GITHUB_CLIENT_SECRET:
    AFTERWORD_GITHUB_ALLOWLIST:
    AFTERWORD_GITHUB_URL:
    AFTERWORD_SKIP_SCHEMA_CHECK:
    AFTERWORD_LOG_LEVEL:
    AFTERWORD_OTLP_URL:
    AFTERWORD_OTLP_HEADERS:
    AFTERWORD_LOGFIRE_TOKEN:
    AFTERWORD_MULTILINGUAL:
    AFTERWORD_LLM_PROVIDER:
    AFTERWORD_LLM_MODEL:
    AFTERWORD_LLM_URL:
    AFTERWORD_LLM_KEY:
    AFTERWORD_LLM_DAILY_CALLS:
    AFTERWORD_LLM_BATCH_CHARS:
    AFTERWORD_LLM_MAX_TOKENS:
    AFTERWORD_LLM_TIMEOUT_SECONDS:
    AFTERWORD_LLM_IDLE_SECONDS:
    AFTERWORD_EMBED_PROVIDER:
    AFTERWORD_EMBED_MODEL:
    AFTERWORD_EMBED_URL:
    AFTERWORD_EMBED_KEY:
    AFTERWORD_EMBED_DIMENSIONS:
    AFTERWORD_EMBED_QUERY_PREFIX:
    AFTERWORD_EMBED_PASSAGE_PREFIX:
    AFTERWORD_RERANK_PROVIDER:
    AFTERWORD_RERANK_MODEL:
    AFTERWORD_RERANK_URL:
    AFTERWORD_RERANK_KEY:
    AFTERWORD_PROVIDER_DEADLINE_SECONDS:

services:
  secrets:
    <<: *afterword
    command: [python, -m, afterword.service.secret_files, /secrets/postgres-password]
    volumes: ["secrets:/secrets"]

  postgres:
    image: pgvector/pgvector:pg18
    # By default Postgres logs a failed statement and its row, which can hold a user's text.
    command: [postgres, -c, log_error_verbosity=terse, -c, log_min_error_statement=panic]
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: afterword
      POSTGRES_PASSWORD_FILE: /secrets/postgres-password
    volumes: ["postgres:/var/lib/postgresql", "secrets:/secrets:ro"]
    depends_on:
      secrets: { condition: service_completed_successfully }
    healthcheck:
      # Over TCP: while it initialises, the image runs a server on the socket alone.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, afterword]
      interval: 2s
      retries: 60

  migrate:
    <<: *afterword
    command: [afterword, migrate]
    volumes: ["secrets:/secrets:ro"]
    depends_on:
      postgres: { condition: service_healthy }

  server:
    <<: *afterword
    command: [afterword, serve]
    restart: unless-stopped
    ports: ["127.0.0.1:${AFTERWORD_PORT:-8765}:8765"]
    volumes: ["data:/data", "cache:/cache", "secrets:/secrets:ro"]
    depends_on:
      migrate: { condition: service_completed_successfully }
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import httpx; httpx.get("http://127.0.0.1:8765/health/ready", trust_env=False).raise_for_status()
      interval: 10s
      start_period: 3m

  worker:
    <<: *afterword
    command: [afterword, worker]
    restart: unless-stopped
    volumes: ["cache:/cache", "secrets:/secrets:ro"]
    depends_on:
      migrate: { condition: service_completed_successfully }
    healthcheck:
      test: [CMD, afterword, worker, --check]
      interval: 30s
      start_period: 3m

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  # Start it with `--env-file deploy/local-inference.env`, which also has afterword use it.
  llm:
    profiles: [local-inference]
    image: ghcr.io/ggml-org/llama.cpp:server
    restart: unless-stopped
    environment:
      LLAMA_ARG_HF_REPO: ${LOCAL_LLM:-unsloth/Qwen3-4B-Instruct-2507-GGUF:Q4_K_M}
      LLAMA_ARG_HOST: 0.0.0.0
      LLAMA_ARG_PORT: "8080"
      LLAMA_ARG_CTX_SIZE: "16384"
      LLAMA_CACHE: /models
    volumes: ["llm:/models"]

volumes:
  prometheus:
  llm:
  postgres:
  secrets:
  data:
  cache:
