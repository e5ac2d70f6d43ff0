service: dashboards
sources:
  dashboards: {kind: ConfigMap, selector: grafana_dashboard=1}
files:
  - {path: /dashboards, from: dashboards, name: '{{ object.metadata.name }}/{{ key }}'}
