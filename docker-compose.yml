# `docker compose up` serves the sample town at http://127.0.0.1:8000. See docs/running.md.
name: sitekg

x-service: &service
  build: .
  init: true
  user: "1000"
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["data:/data"]

x-check: &check
  interval: 5s
  timeout: 10s
  start_period: 10m

services:
  oxigraph:
    <<: *service
    command: oxigraph serve --location /data/oxigraph --bind 0.0.0.0:7878 --timeout-s 30
    networks: [inside]
    restart: unless-stopped
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:7878/query?query=ASK%7B%7D')"]

  # Runs once at each start: fills a new store, and sends the store to Oxigraph.
  setup:
    <<: *service
    command:
      - sh
      - -c
      - >-
        { sitekg cities --format json | grep -q '"city"' || sitekg import sample; }
        && sitekg publish http://oxigraph:7878/store --include-private
    networks: [inside]
    healthcheck: {disable: true}
    depends_on:
      oxigraph: {condition: service_healthy}

  api:
    <<: *service
    command: >-
      sitekg serve --host 0.0.0.0 --port 8000 --public --include-private --allow-host localhost
      --sparql-endpoint http://oxigraph:7878/query
    networks: [inside, default]
    ports: ["127.0.0.1:8000:8000"]
    restart: unless-stopped
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
    depends_on:
      setup: {condition: service_completed_successfully}

  scheduler:
    <<: *service
    profiles: [dask]
    command: dask scheduler --host scheduler --port 8786 --dashboard-address 127.0.0.1:8787 --no-dashboard
    networks: [inside]
    restart: unless-stopped
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8787/health')"]

  worker:
    <<: *service
    profiles: [dask]
    command: dask worker tcp://scheduler:8786 --nthreads 1 --dashboard-address 127.0.0.1:8788
    # Builds download the brand index and ask Wikidata.
    networks: [inside, default]
    restart: unless-stopped
    deploy: {replicas: 2}
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8788/health')"]
    depends_on:
      scheduler: {condition: service_healthy}

networks:
  inside: {internal: true}

volumes:
  data:
