//! Says why a call to the API server failed, and what to do about it.

use std::{error::Error, time::Duration};

use configurator_api as api;
use configurator_util::text::{abridged, causes, error_chain, head};
use kube::{client::AuthError, config::KubeconfigError, core::Status};

use super::{kind::ApiKind, timeout::is_timeout};

const MAX_SERVER_MESSAGE_BYTES: usize = 512;

/// A call, as its error speaks of it.
#[derive(Debug)]
pub(super) struct Call {
    /// As RBAC names it.
    pub verb: &'static str,
    /// Such as `Secret shop/db`.
    pub target: String,
    pub kind: ApiKind,
    pub needed_verbs: &'static str,
}

impl Call {
    pub fn failed(self, error: kube::Error) -> CallError {
        CallError {
            call: Box::new(self),
            error: Box::new(error),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot {} {}: {}", .call.verb, .call.target, self.reason())]
pub struct CallError {
    call: Box<Call>,
    error: Box<kube::Error>,
}

impl CallError {
    /// The cause and the remedy, for a message that names the step itself.
    pub fn reason(&self) -> String {
        let mut reason = explain_error(&self.error, &self.call.kind, self.call.needed_verbs);
        let is_write = !matches!(self.call.verb, "get" | "list");
        if is_write && is_timeout(&self.error) {
            reason += ". It may or may not have been done";
        }
        reason
    }

    pub fn has_status(&self, codes: &[u16]) -> bool {
        has_status(&self.error, codes)
    }

    /// Whether the API server refused the call with these words.
    pub fn answer_contains(&self, words: &str) -> bool {
        matches!(&*self.error, kube::Error::Api(status) if status.message.contains(words))
    }

    /// Whether the caller's view was out of date: the object has changed or gone, or exists already.
    pub fn is_stale(&self) -> bool {
        match &*self.error {
            // The code alone does not tell, since a contended quota answers 409 too.
            kube::Error::Api(status) if self.call.verb == "create" => status.is_already_exists(),
            error => has_status(error, &[404, 409]),
        }
    }

    pub fn retry_after(&self) -> Option<Duration> {
        retry_after(&self.error)
    }
}

/// Whether the API server answered with one of these HTTP status codes.
pub(super) fn has_status(error: &kube::Error, codes: &[u16]) -> bool {
    matches!(error, kube::Error::Api(status) if codes.contains(&status.code))
}

/// How long the API server asked us to wait before the next try, if it did.
pub(super) fn retry_after(error: &kube::Error) -> Option<Duration> {
    let kube::Error::Api(status) = error else {
        return None;
    };
    match status.details.as_ref()?.retry_after_seconds {
        0 => None,
        seconds => Some(Duration::from_secs(seconds.into())),
    }
}

/// Explains the failure of a call on `kind` that needs the RBAC `verbs`, such as `list, watch`.
pub(super) fn explain_error(error: &kube::Error, kind: &ApiKind, verbs: &str) -> String {
    match error {
        kube::Error::Api(status) => explain_status(status, kind, verbs),
        kube::Error::SerdeError(_) | kube::Error::FromUtf8(_) => {
            "the answer is not what an API server sends; check its address, and any proxy before it"
                .to_owned()
        }
        kube::Error::BuildRequest(cause) => cause.to_string(),
        _ if is_timeout(error) => {
            "the API server does not answer; check the network to it".to_owned()
        }
        _ => format!(
            "the API server is unreachable ({}); check its address and the network",
            without_secrets(error)
        ),
    }
}

/// Like [`causes`]. kube's own messages quote a broken kubeconfig and an exec plugin's output, tokens included.
pub(super) fn without_secrets(error: &(dyn Error + 'static)) -> String {
    for cause in error_chain(error) {
        if let Some(KubeconfigError::Parse(yaml)) = cause.downcast_ref() {
            return match yaml.location() {
                Some(place) => format!("its YAML is not valid at line {}", place.line()),
                None => "its YAML is not valid".to_owned(),
            };
        }
        match cause.downcast_ref() {
            Some(AuthError::AuthExecRun { cmd, out }) => {
                let stderr = abridged(String::from_utf8_lossy(&out.stderr).trim());
                return format!("the exec plugin {cmd} failed ({}): {stderr}", out.status);
            }
            Some(AuthError::AuthExecParse(_)) => {
                return "the exec plugin printed something other than an ExecCredential".to_owned();
            }
            _ => {}
        }
    }
    causes(error)
}

fn explain_status(status: &Status, kind: &ApiKind, verbs: &str) -> String {
    // Callers go on with the sentence.
    let message = head(&status.message, MAX_SERVER_MESSAGE_BYTES).trim_end_matches('.');
    match status.code {
        401 => {
            "the API server refused the credentials; renew the token or the kubeconfig, whose server must be https://".to_owned()
        }
        // RBAC says "cannot list resource". Admission also answers 403, and no rule helps against that.
        403 if message.contains(" cannot ") => {
            let group = kind.group();
            let resource = kind.plural.as_deref().unwrap_or(&kind.name);
            format!(
                "{message}; grant the rule {{apiGroups: [\"{group}\"], resources: [{resource}], verbs: [{verbs}]}}"
            )
        }
        404 if !names_an_object(status) => explain_missing_kind(kind),
        code => format!("the API server answered {code}: {message}"),
    }
}

/// A 404 for a missing object names it. One for a missing kind names nothing.
fn names_an_object(status: &Status) -> bool {
    match &status.details {
        Some(details) => !details.name.is_empty(),
        None => false,
    }
}

pub(super) fn explain_missing_kind(kind: &ApiKind) -> String {
    let ApiKind {
        name, api_version, ..
    } = kind;
    if kind.group() == api::GROUP {
        format!("the {name} CRD is not installed; run `configurator crd | kubectl apply -f -`")
    } else {
        format!(
            "the cluster has no kind {name} in {api_version}; check its spelling or install its CRD"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_page_in_place_of_an_answer_is_not_called_unreachable() {
        let not_json = serde_json::from_str::<Status>("<html>").unwrap_err();
        let error = kube::Error::SerdeError(not_json);

        let explanation = explain_error(&error, &api::generics().into(), "get");

        assert!(explanation.starts_with("the answer is not what an API server sends"));
    }
}
