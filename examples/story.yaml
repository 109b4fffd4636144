# What `afterword demo --dashboard` adds to session.jsonl. It is made up and model-written.
# `ago` is in days, so that some of it has faded whenever it is shown.
sessions:
  - project: github.com/acme/shop
    ago: 52
    branch: main
    turns:
      - user: Our cache is Redis. The API runs on port 8080.
        assistant: Noted. I will point the product listing at the cache first.
      - user: Our queue is RabbitMQ. Why do order emails arrive twice?
        assistant: The consumer acknowledges after it sends, so a restart in between sends again.
        files: [src/emails/consumer.ts]
  - project: github.com/acme/shop
    ago: 19
    branch: chore/cache
    turns:
      - user: We switched the cache to Valkey. Update the Compose file.
        assistant: The Compose file now starts Valkey 8. The client library needs no change.
        files: [docker-compose.yml]
        commands: [docker compose up -d cache, pnpm test cache]
      - user: Yesterday we released version 2.15.0. Never run migrations on a Friday.
        assistant: Understood. The next migration waits until Monday.
  - project: github.com/acme/shop
    ago: 0.1
    branch: fix/checkout-timeout
    source: codex
    turns:
      - user: Checkout times out when the basket has more than fifty items.
        assistant: Each item's price is read by a query of its own. One query for the basket takes 40 ms.
        files: [src/checkout/prices.ts]
        commands: [pnpm test checkout]
        errors: ["Error: ETIMEDOUT after 30000 ms"]
      - user: Good. The API now runs on port 9090. Leave the tax rounding for later.
        assistant: The prices are read in one query, and the tests pass. Tax rounding is still open.
        files: [src/checkout/prices.ts]
  - project: github.com/acme/infra
    ago: 9
    branch: main
    turns:
      - user: We use Terraform for the staging cluster. Staging runs Postgres 16.
        assistant: The plan shows no drift.
        commands: [terraform plan]
  - project: github.com/acme/infra
    ago: 2
    branch: main
    turns:
      - user: We upgraded staging to Postgres 17. Does the backup job still work?
        assistant: It failed, since its image had the older pg_dump. I raised the image's tag.
        files: [jobs/backup.yaml]
        errors: ["pg_dump: error: aborting because of server version mismatch"]
  - &release
    project: github.com/acme/shop
    ago: 34
    branch: main
    turns:
      - user: Cut a release.
        assistant: The release is tagged, and its image is pushed.
        commands:
          - pnpm test
          - pnpm version minor
          - docker build -t acme/shop .
          - docker push acme/shop
  - { <<: *release, ago: 20 }
  - { <<: *release, ago: 5 }

notes:
  - content: Idempotency keys live in Postgres, in the same transaction as the order.
    project: github.com/acme/shop
    memory_type: Decision
    tags: [payments]
    pinned: true
    ago: 40
  - content: The payment provider retries a webhook for three days.
    project: github.com/acme/shop
    memory_type: Learning
    tags: [payments]
    ago: 12
  - content: Staging is reset every Monday at 06:00.
    project: github.com/acme/infra
    ago: 26
  - content: The staging database is wiped each Monday morning.
    project: github.com/acme/infra
    ago: 3
  - content: Keep commit subjects under 60 characters.
    type: user
    ago: 70

# The first two notes helped together.
helped: [0, 1]

events:
  - { text: Read a basket's prices in one query, commit: 4be91c07d2, ago: 0.05 }
  - { text: Start Valkey in place of Redis, commit: 9a03f6e1b8, ago: 19 }
  - { text: Record each webhook's event id, commit: c71d20aa54, ago: 41 }

loops:
  - text: Round tax on the basket's total, and not on each item.
    cues: ["event:file_open:src/checkout/tax.ts"]
  - text: Check that the backup of staging can be restored.
    cues: ["cron:0 9 * * 1"]
