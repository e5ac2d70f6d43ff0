# For `promtool test rules`. Each alert has a series that fires it, and series that are well or recover in time.
rule_files: [../deploy/chart/files/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'configurator_generics{namespace="shop", pod="web-0", state="Failed"}', values: 1x10}
      - {series: 'configurator_generics{namespace="shop", pod="web-1", state="Rejected"}', values: 2x10}
      - {series: 'configurator_generics{namespace="shop", pod="web-2", state="Failed"}', values: 1x3 0x6}
      - {series: 'configurator_generics{namespace="shop", pod="web-2", state="Applied"}', values: 1x10}
    alert_rule_test:
      - {alertname: GenericNotInEffect, eval_time: 4m}
      - alertname: GenericNotInEffect
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, pod: web-0, state: Failed}
            exp_annotations: {summary: "A Generic is Failed on web-0; run `configurator status -n shop`"}
          - exp_labels: {severity: warning, namespace: shop, pod: web-1, state: Rejected}
            exp_annotations: {summary: "A Generic is Rejected on web-1; run `configurator status -n shop`"}

  - interval: 1m
    input_series:
      - {series: 'configurator_changes_total{namespace="shop", pod="web-0", service="nginx", result="failure"}', values: 0+1x40}
      - {series: 'configurator_changes_total{namespace="shop", pod="web-1", service="nginx", result="failure"}', values: 0 1x39}
      - {series: 'configurator_changes_total{namespace="shop", pod="web-1", service="nginx", result="success"}', values: 0+1x40}
    alert_rule_test:
      - {alertname: ConfiguratorKeepsFailing, eval_time: 29m}
      - alertname: ConfiguratorKeepsFailing
        eval_time: 32m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, pod: web-0, service: nginx, result: failure}
            exp_annotations: {summary: "Changes to nginx fail on web-0; run `configurator status -n shop`"}

  - interval: 1m
    input_series:
      - {series: 'configurator_watch_up{pod="web-0", kind="Generic"}', values: 0x10}
      - {series: 'configurator_watch_up{pod="web-1", kind="Generic"}', values: 0x8 1x1}
    alert_rule_test:
      - {alertname: ConfiguratorCutOff, eval_time: 9m}
      - alertname: ConfiguratorCutOff
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, pod: web-0, kind: Generic}
            exp_annotations: {summary: web-0 cannot see new Generic objects or deletes; its log says why}

  - interval: 1m
    input_series:
      - {series: 'configurator_process_up{pod="web-0", service="nginx"}', values: 0x10}
      - {series: 'configurator_process_up{pod="web-1", service="nginx"}', values: 0x8 1x1}
    alert_rule_test:
      - {alertname: ConfiguratorFindsNoProcess, eval_time: 9m}
      - alertname: ConfiguratorFindsNoProcess
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, pod: web-0, service: nginx}
            exp_annotations: {summary: Changes to nginx wait for its process on web-0}

  - interval: 1m
    input_series:
      - {series: 'configurator_drifted{pod="db-0", service="redis"}', values: 1x15}
      - {series: 'configurator_drifted{pod="db-1", service="redis"}', values: 1 0x14}
    alert_rule_test:
      - {alertname: ConfiguratorDrift, eval_time: 14m}
      - alertname: ConfiguratorDrift
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, pod: db-0, service: redis}
            exp_annotations: {summary: Something else has changed what was set for redis on db-0; see its Drifted Events}

  - interval: 1m
    input_series:
      - {series: 'configurator_source_objects_left_out{pod="web-0", service="nginx"}', values: 2x15}
      - {series: 'configurator_source_objects_left_out{pod="web-1", service="nginx"}', values: 0x15}
    alert_rule_test:
      - {alertname: ConfiguratorSourceLeftOut, eval_time: 14m}
      - alertname: ConfiguratorSourceLeftOut
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, pod: web-0, service: nginx}
            exp_annotations: {summary: web-0 leaves out source objects of nginx; see their LeftOut Events}

  - interval: 1m
    input_series:
      - {series: 'configurator_parameters_unreadable{pod="db-0", service="redis"}', values: 3x15}
      - {series: 'configurator_parameters_unreadable{pod="db-1", service="redis"}', values: 3 0x14}
    alert_rule_test:
      - {alertname: ConfiguratorCannotRead, eval_time: 14m}
      - alertname: ConfiguratorCannotRead
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, pod: db-0, service: redis}
            exp_annotations:
              summary: The values of redis cannot be read on db-0, so a change may fail too; run `configurator doctor`

  # A standby beside a leader is well.
  - interval: 1m
    input_series:
      - {series: 'configurator_controller_leader{namespace="configurator", pod="a"}', values: 1x9 0x10}
      - {series: 'configurator_controller_leader{namespace="configurator", pod="b"}', values: 0x20}
    alert_rule_test:
      - {alertname: ConfiguratorControllerHasNoLeader, eval_time: 14m}
      - alertname: ConfiguratorControllerHasNoLeader
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: configurator}
            exp_annotations:
              summary: No controller in configurator holds the Lease, so no status is written; its log says why

  - interval: 1m
    input_series:
      - {series: 'reloader_reload_executed_total{pod="a", success="false"}', values: 0+1x40}
      - {series: 'reloader_reload_executed_total{pod="b", success="false"}', values: 0 1x39}
      - {series: 'reloader_reload_executed_total{pod="b", success="true"}', values: 0+1x40}
    alert_rule_test:
      - {alertname: ConfiguratorReloaderKeepsFailing, eval_time: 29m}
      - alertname: ConfiguratorReloaderKeepsFailing
        eval_time: 32m
        exp_alerts:
          - exp_labels: {severity: warning, pod: a, success: "false"}
            exp_annotations: {summary: a cannot roll a workload; see the ReloadFail Events}

  # A new leader does not start the wait again.
  - interval: 1m
    input_series:
      - {series: 'configurator_rollout_phase{pod="a", rollout_namespace="shop", rollout="pool", phase="RolledBack"}', values: 1x2 stale}
      - {series: 'configurator_rollout_phase{pod="b", rollout_namespace="shop", rollout="pool", phase="RolledBack"}', values: _x3 1x5}
      - {series: 'configurator_rollout_phase{pod="b", rollout_namespace="shop", rollout="pool", phase="Held"}', values: 0x8}
      - {series: 'configurator_rollout_phase{pod="b", rollout_namespace="shop", rollout="slow", phase="AwaitingWindow"}', values: 1x8}
    alert_rule_test:
      - {alertname: ConfigRolloutStopped, eval_time: 4m}
      - alertname: ConfigRolloutStopped
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, rollout_namespace: shop, rollout: pool, phase: RolledBack}
            exp_annotations: {summary: "The rollout is RolledBack; run `configurator rollout status pool -n shop`"}

  - interval: 1m
    input_series:
      - {series: 'configurator_rollout_watches_up{pod="a"}', values: 0x5}
      - {series: 'configurator_rollout_watches_up{pod="b"}', values: 0 1x4}
    alert_rule_test:
      - {alertname: ConfigRolloutsCutOff, eval_time: 4m}
      - alertname: ConfigRolloutsCutOff
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, pod: a}
            exp_annotations: {summary: a can neither advance rollouts nor roll them back; its /readyz says why}

  - interval: 1m
    input_series:
      - {series: 'configurator_controller_dead_agents{pod="controller-0", pod_namespace="shop"}', values: 1x5}
      - {series: 'configurator_controller_dead_agents{pod="controller-1", pod_namespace="shop"}', values: 1x5}
      - {series: 'configurator_controller_dead_agents{pod="controller-0", pod_namespace="revived"}', values: 1 stale}
    alert_rule_test:
      - {alertname: ConfiguratorAgentDied, eval_time: 1m}
      - alertname: ConfiguratorAgentDied
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, pod_namespace: shop}
            exp_annotations: {summary: "An agent has died, so its changes will not expire; run `configurator status -n shop`"}
