# Made from the chart by `make manifests`.
---
# Sidecars share no label. They are found by the name of their port or, if they name none, of their container.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: configurator-sidecars
  namespace: "configurator"
  labels: {"app.kubernetes.io/name":"configurator"}
spec:
  namespaceSelector: {any: true}
  selector: {}
  podMetricsEndpoints:
    - path: /metrics
      relabelings:
        - action: keep
          sourceLabels: [__meta_kubernetes_pod_container_port_name, __meta_kubernetes_pod_container_name]
          regex: configurator;.*|;configurator
        # An injected sidecar that names no port has none.
        - action: drop
          sourceLabels: [__meta_kubernetes_pod_annotationpresent_rtcfg_dvext_io_injected, __meta_kubernetes_pod_container_port_name]
          regex: true;
        - {action: replace, targetLabel: __tmp_port, replacement: "9797"}
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_container_port_name, __meta_kubernetes_pod_container_port_number]
          regex: configurator;(.+)
          targetLabel: __tmp_port
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_ip, __tmp_port]
          regex: ([^:]+);(.+)
          targetLabel: __address__
          replacement: ${1}:${2}
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_ip, __tmp_port]
          regex: (.*:.*);(.+)
          targetLabel: __address__
          replacement: "[${1}]:${2}"
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: configurator
  namespace: "configurator"
  labels: {"app.kubernetes.io/name":"configurator"}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: configurator}
  podMetricsEndpoints:
    - port: metrics
