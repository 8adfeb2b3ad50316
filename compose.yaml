# docker compose up                                      the simulated demo
# JOULETRACE_STORE=/srv/store docker compose up          your own store
# JOULETRACE_S3_STORE=s3://lab/store docker compose up   a store in S3
# docs/deploy.md has the other variables. They may also go in a .env file beside this one.
services:
  jouletrace:
    build: .
    image: localhost/jouletrace
    ports:
      - "${JOULETRACE_PUBLISHED_ON:-127.0.0.1}:${JOULETRACE_PORT:-8050}:8050"
    environment:
      # The server refuses to start if this is not loopback and the data is not protected.
      JOULETRACE_PUBLISHED_ON: "${JOULETRACE_PUBLISHED_ON:-127.0.0.1}"
      # On the host, JOULETRACE_STORE names the folder that is mounted at /store.
      JOULETRACE_STORE: "${JOULETRACE_S3_STORE:-/store}"
      # These pass through from the shell or from .env, if they are set.
      JOULETRACE_PASSWORD:
      JOULETRACE_PUBLIC:
      JOULETRACE_ALLOWED_HOSTS:
      JOULETRACE_PREFIX:
      JOULETRACE_WORKERS:
      JOULETRACE_NO_QUERY:
      JOULETRACE_MEMORY_LIMIT_MB:
      AWS_ENDPOINT_URL:
      AWS_DEFAULT_REGION:
      AWS_ACCESS_KEY_ID:
      AWS_SECRET_ACCESS_KEY:
      AWS_SESSION_TOKEN:
      AWS_EC2_METADATA_DISABLED:
    volumes:
      - "${JOULETRACE_STORE:-no-store}:/store:ro"
    user: "${JOULETRACE_USER:-10001:10001}"
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges
    restart: unless-stopped

volumes:
  # Empty, so that the server turns to the demo.
  no-store: {}
