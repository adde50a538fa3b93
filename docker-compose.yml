# The demo on PostgreSQL: `docker compose up --build`, then open the link that it prints.
name: greetings-dashboard

services:
  dashboard:
    build: .
    command: [demo, --bind, "0.0.0.0:8000"]
    environment:
      DATABASE_URL: postgres://dashboard:${DEMO_PASSWORD:-demo}@database:5432/dashboard
      DASHBOARD_URL: http://localhost:${DEMO_PORT:-8000}
    ports:
      - "127.0.0.1:${DEMO_PORT:-8000}:8000"
    volumes:
      - data:/data
    tmpfs:
      - /tmp
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    init: true
    stop_grace_period: 1m
    depends_on:
      database:
        condition: service_healthy

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: dashboard
      POSTGRES_PASSWORD: ${DEMO_PASSWORD:-demo}
      POSTGRES_DB: dashboard
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that sets up a new volume answers on the Unix socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=dashboard]
      interval: 2s
      retries: 30

volumes:
  data:
  database:
