# A scratch Postgres that outlives a run:
#   POSTGRES_PASSWORD=... docker compose -f env/compose.yaml up -d --wait
name: warden-example
services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: warden
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password, and put it in DATABASE_URL too}
      POSTGRES_DB: warden_scratch
    ports:
      - 127.0.0.1:54329:5432
    healthcheck:
      # Over TCP, since the image first starts a server that listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=warden, --dbname=warden_scratch]
      interval: 1s
      retries: 60
