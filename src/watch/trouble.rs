//! Says why the API server refused a call, and what to do about it.

use super::Kind;
use crate::{
    api,
    text::{causes, head},
};

/// Explains the failure of a call on `kind` that needs `verbs`, such as `list, watch`.
pub fn explain(error: &kube::Error, kind: &Kind, verbs: &str) -> String {
    let kube::Error::Api(status) = error else {
        return format!("the API server is unreachable ({}); check its address and the network", causes(error));
    };
    let said = head(&status.message, 512);
    match status.code {
        401 => "the API server refused the credentials; renew the token or the kubeconfig".to_owned(),
        403 if said.contains(" cannot ") => format!(
            "{said}; grant the rule {{apiGroups: [\"{}\"], resources: [{}], verbs: [{verbs}]}}",
            kind.group(),
            kind.plural.as_deref().unwrap_or(&kind.name)
        ),
        // Where an object is missing and not its kind, the answer names it.
        404 if status.details.as_ref().is_none_or(|details| details.name.is_empty()) => not_installed(kind),
        code => format!("the API server answered {code}: {said}"),
    }
}

pub(super) fn not_installed(kind: &Kind) -> String {
    if kind.group() == api::GROUP {
        format!("the {} CRD is not installed; run `configurator crd | kubectl apply -f -`", kind.name)
    } else {
        format!("the cluster has no kind {} in {}; check its spelling or install its CRD", kind.name, kind.api_version)
    }
}
