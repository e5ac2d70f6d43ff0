//! Takes parameters out of a Generic that also sets others, and follows their undoing.

use anyhow::Result;
use configurator_api::{
    Generic, Signature,
    author::sign_trim,
    report::GenericState,
    status::{PodResult, ReportingPod},
};
use kube::api::DynamicObject;

use super::FIELD_MANAGER;
use crate::{cluster::Cluster, edit::edit};

/// The user stays the author of their own Generic. Another's has now been edited, and names nobody.
pub async fn trim(
    cluster: &Cluster,
    generic: &Generic,
    parameters: &[String],
    user: Option<&str>,
    dry_run: bool,
) -> Result<Generic> {
    let author = &generic.author;
    let signature = Signature {
        set_by: author.user.clone(),
        reason: author.reason.clone(),
    };
    let is_author = user.is_some() && author.user.as_deref() == user;
    let take_out = |object: &mut DynamicObject| {
        sign_trim(&mut object.metadata, user);
        if is_author {
            signature.write_to(&mut object.metadata, true);
        }
        let values = object.data.pointer_mut("/spec/config/parameters");
        if let Some(values) = values.and_then(|values| values.as_object_mut()) {
            values.retain(|name, _value| !parameters.contains(name));
        }
    };
    edit(cluster, generic, FIELD_MANAGER, dry_run, take_out).await
}

/// The state of the undo on a pod. It is done, and so Applied, once the pod has taken the trimmed version.
pub fn result<'a>(trimmed: &Generic, pod: ReportingPod<'a>) -> Option<PodResult<'a>> {
    let result = pod.result(trimmed)?;
    let (state, message) = match result.state {
        GenericState::Waiting => return Some(result),
        GenericState::Failed | GenericState::Rejected => (GenericState::Failed, result.message),
        GenericState::Applied | GenericState::Overridden | GenericState::Expired => {
            (GenericState::Applied, "")
        }
    };
    Some(PodResult {
        state,
        message,
        ..result
    })
}
