apiVersion: v1
kind: ConfigMap
metadata:
  name: latency
  labels: {grafana_dashboard: "1"}
data:
  latency.json: '{"title": "Latency", "panels": []}'
