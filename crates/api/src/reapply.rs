//! How an operator asks the pods to run a Generic's actions again.
//!
//! The request is an annotation, so it leaves the generation, and with it the author, as they are. Each new text is a
//! new request, and a pod's report repeats the last one that it has taken up.

use configurator_util::text::head;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use crate::mark;

pub const ANNOTATION: &str = "rtcfg.dvext.io/reapply";
/// What a service's report lists among its `features` if its sidecar takes these requests. The command line of
/// 0.1.0 looks for it.
pub const FEATURE: &str = "Reapply";

/// Every pod's journal and report hold a copy.
const MAX_REQUEST_BYTES: usize = 320;
/// Follows the time. Earlier releases do not look for it, and run the actions in any case.
const IF_LOST: &str = " if lost";

/// Which of a Generic's values a request is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    All,
    /// Those that the program no longer has. This is what a repeated `set` asks.
    IfLost,
}

pub fn new_request(extent: Extent, now: Timestamp, user: Option<&str>) -> String {
    let mut request = now.to_string();
    if extent == Extent::IfLost {
        request.push_str(IF_LOST);
    }
    head(&mark::with_user(&request, user), MAX_REQUEST_BYTES).to_owned()
}

pub fn is_only_if_lost(request: &str) -> bool {
    let (what, _user) = mark::split(request);
    what.ends_with(IF_LOST)
}

pub(crate) fn request_of(metadata: &ObjectMeta) -> Option<String> {
    let request = metadata.annotations.as_ref()?.get(ANNOTATION)?;
    Some(head(request, MAX_REQUEST_BYTES).to_owned())
}

pub fn requester(request: &str) -> Option<&str> {
    let (_what, user) = mark::split(request);
    user
}
