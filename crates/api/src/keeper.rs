//! The program that manages a Generic, such as Flux, and so reverts what people change in it by hand.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

/// Flux puts one of these labels on all that it applies.
const FLUX_LABELS: [&str; 2] = [
    "kustomize.toolkit.fluxcd.io/name",
    "helm.toolkit.fluxcd.io/name",
];
const ARGO_CD_ANNOTATION: &str = "argocd.argoproj.io/tracking-id";
/// Argo CD may instead track by a label of the user's choice, by default one that Helm charts also set.
const ARGO_CD_MANAGER: &str = "argocd-controller";

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Keeper {
    Flux,
    #[strum(to_string = "Argo CD")]
    ArgoCd,
    #[strum(to_string = "a ConfigRollout")]
    Rollout,
}

impl Keeper {
    pub fn of(metadata: &ObjectMeta) -> Option<Self> {
        let mut owners = metadata.owner_references.iter().flatten();
        if owners.any(|owner| owner.kind == "ConfigRollout") {
            return Some(Self::Rollout);
        }
        let mut labels = metadata.labels.iter().flatten();
        if labels.any(|(key, _value)| FLUX_LABELS.contains(&key.as_str())) {
            return Some(Self::Flux);
        }
        let mut annotations = metadata.annotations.iter().flatten();
        let mut managers = metadata.managed_fields.iter().flatten();
        if annotations.any(|(key, _value)| key == ARGO_CD_ANNOTATION)
            || managers.any(|entry| entry.manager.as_deref() == Some(ARGO_CD_MANAGER))
        {
            return Some(Self::ArgoCd);
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::{Keeper::*, *};

    #[test]
    fn each_keeper_is_known_by_its_marks() {
        let owner = json!({"apiVersion": "v", "kind": "ConfigRollout", "name": "r", "uid": "u"});
        #[rustfmt::skip]
        let table = [
            (json!({"labels": {"kustomize.toolkit.fluxcd.io/name": "shop"}}), Some(Flux)),
            (json!({"labels": {"helm.toolkit.fluxcd.io/name": "shop"}}), Some(Flux)),
            (json!({"annotations": {"argocd.argoproj.io/tracking-id": "shop"}}), Some(ArgoCd)),
            (json!({"managedFields": [{"manager": "argocd-controller"}]}), Some(ArgoCd)),
            (json!({"ownerReferences": [owner]}), Some(Rollout)),
            (json!({"labels": {"app.kubernetes.io/instance": "shop"}}), None),
        ];
        for (metadata, keeper) in table {
            assert_eq!(Keeper::of(&from_value(metadata).unwrap()), keeper);
        }
    }
}
