//! How an operator asks the pods to run a Generic's actions again.
//!
//! The request is an annotation, so it leaves the generation, and with it the author, as they are. Each new text is a
//! new request, and a pod's report repeats the last one that it has taken up.

use configurator_util::text::head;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

pub const ANNOTATION: &str = "rtcfg.dvext.io/reapply";
/// What a service's report lists among its `features` if its sidecar takes these requests. The command line of
/// 0.1.0 looks for it.
pub const FEATURE: &str = "Reapply";

/// Every pod's journal and report hold a copy.
const MAX_REQUEST_BYTES: usize = 320;
const BEFORE_USER: &str = " by ";

/// The user is part of the text, so that no later request can leave an earlier one's user behind.
pub fn new_request(now: Timestamp, user: Option<&str>) -> String {
    let request = match user {
        Some(user) => format!("{now}{BEFORE_USER}{user}"),
        None => now.to_string(),
    };
    head(&request, MAX_REQUEST_BYTES).to_owned()
}

pub(crate) fn request_of(metadata: &ObjectMeta) -> Option<String> {
    let request = metadata.annotations.as_ref()?.get(ANNOTATION)?;
    Some(head(request, MAX_REQUEST_BYTES).to_owned())
}

pub fn requester(request: &str) -> Option<&str> {
    let (_time, user) = request.split_once(BEFORE_USER)?;
    Some(user)
}
