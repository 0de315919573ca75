apiVersion: 1
providers:
  - { name: aspectual, type: file, options: { path: /etc/grafana/dashboards } }
