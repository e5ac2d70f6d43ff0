- pid_finder:
    supervised_service_name: agent
    service_pattern: '^agent$'
    parent_pattern: '^s6-supervise$'
  config:
    standard_config: /unused
    parameters:
      alternative_configs.trace.interpreter: sh -c
      alternative_configs.trace.enableCommand: echo on > /services/agent/trace
      alternative_configs.trace.disableCommand: rm -f /services/agent/trace
      alternative_configs.trace.reloadCommand: s6-svc -r /services/agent
