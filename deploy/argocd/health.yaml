# Teaches Argo CD the health of Generics and ConfigRollouts. It is a patch, not a whole ConfigMap:
#   kubectl -n argocd patch configmap argocd-cm --patch-file deploy/argocd/health.yaml
# With Kustomize, use this folder as a component.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.rtcfg.dvext.io_Generic: |
    ---@type table<string, string>
    local health_when_true = {Ready = "Healthy", Reconciling = "Progressing", Stalled = "Degraded"}

    if obj.status ~= nil and obj.status.observedGeneration == obj.metadata.generation then
      for _, condition in ipairs(obj.status.conditions or {}) do
        if condition.status == "True" and health_when_true[condition.type] ~= nil then
          return {status = health_when_true[condition.type], message = condition.message}
        end
      end
    end
    return {status = "Progressing", message = "Waiting for `configurator controller`"}
  resource.customizations.health.rtcfg.dvext.io_ConfigRollout: |
    ---@type table<string, string>
    local health_in_phase = {
      Complete = "Healthy",
      AwaitingApproval = "Suspended",
      AwaitingWindow = "Suspended",
      Held = "Degraded",
      RolledBack = "Degraded",
    }

    if obj.status ~= nil and obj.status.observedGeneration == obj.metadata.generation then
      return {status = health_in_phase[obj.status.phase] or "Progressing", message = obj.status.message}
    end
    return {status = "Progressing", message = "Waiting for `configurator controller --rollouts`"}
