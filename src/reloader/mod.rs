//! Rolls the workloads whose ConfigMaps or Secrets changed.
