# ASPECTUAL_TOKEN=... GRAFANA_PASSWORD=... docker compose -f docker/compose.yaml up
# On a GPU, add `--profile gpu` before `up` and `--scale aspectual=0` after it.
name: aspectual
services:
  aspectual: &server
    build: { context: .., dockerfile: docker/Dockerfile }
    environment:
      ASPECTUAL_TOKEN: ${ASPECTUAL_TOKEN:?choose a token}
      ASPECTUAL_METRICS_HOST: 0.0.0.0
    ports: ["127.0.0.1:50051:50051"]
    volumes: ["models:/models"]
    stop_grace_period: 70s
    restart: unless-stopped
  aspectual-gpu:
    <<: *server
    profiles: [gpu]
    build: { context: .., dockerfile: docker/Dockerfile, args: { FLAVOUR: cuda } }
    networks: { default: { aliases: [aspectual] } } # the name that Prometheus scrapes
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]
  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - metrics:/prometheus
  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password}
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/aspectual.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/aspectual.json:ro
volumes:
  models:
  metrics:
