# A Prometheus rule file. It expects the labels `namespace` and `pod`, as a PodMonitor adds them.
groups:
  - name: configurator
    rules:
      - alert: GenericNotInEffect
        expr: configurator_generics{state=~"Failed|Rejected"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A Generic is {{ $labels.state }} on {{ $labels.pod }}; run `configurator status -n {{ $labels.namespace }}`"
      - alert: ConfiguratorKeepsFailing
        expr: increase(configurator_changes_total{result="failure"}[15m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Changes to {{ $labels.service }} fail on {{ $labels.pod }}; run `configurator status -n {{ $labels.namespace }}`"
      - alert: ConfiguratorCutOff
        expr: configurator_watch_up == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} cannot see new {{ $labels.kind }} objects or deletes; its log says why"
      - alert: ConfiguratorFindsNoProcess
        expr: configurator_process_up == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Changes to {{ $labels.service }} wait for its process on {{ $labels.pod }}"
      - alert: ConfiguratorDrift
        expr: configurator_drifted > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Something else has changed what was set for {{ $labels.service }} on {{ $labels.pod }}; see its Drifted Events"
      - alert: ConfiguratorCannotRead
        expr: configurator_parameters_unreadable > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The values of {{ $labels.service }} cannot be read on {{ $labels.pod }}, so a change may fail too; run `configurator doctor`"
      - alert: ConfiguratorSourceLeftOut
        expr: configurator_source_objects_left_out > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} leaves out source objects of {{ $labels.service }}; see their LeftOut Events"
      - alert: ConfiguratorAgentDied
        expr: max by (pod_namespace) (configurator_controller_dead_agents) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "An agent has died, so its changes will not expire; run `configurator status -n {{ $labels.pod_namespace }}`"
      - alert: ConfiguratorControllerHasNoLeader
        expr: max by (namespace) (configurator_controller_leader) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "No controller in {{ $labels.namespace }} holds the Lease, so no status is written; its log says why"
      - alert: ConfiguratorReloaderKeepsFailing
        expr: increase(reloader_reload_executed_total{success="false"}[15m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} cannot roll a workload; see the ReloadFail Events"
      - alert: ConfigRolloutStopped
        expr: max by (rollout_namespace, rollout, phase) (configurator_rollout_phase{phase=~"RolledBack|Held"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The rollout is {{ $labels.phase }}; run `configurator rollout status {{ $labels.rollout }} -n {{ $labels.rollout_namespace }}`"
      - alert: ConfigRolloutsCutOff
        expr: configurator_rollout_watches_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} can neither advance rollouts nor roll them back; its /readyz says why"
