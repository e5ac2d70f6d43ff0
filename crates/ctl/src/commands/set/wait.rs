//! Waits until each pod has applied a Generic that was just written, and says how that ended.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Result, bail};
use configurator_api::{
    Generic, Key,
    status::{OverallState, Summary, UnreportedPod},
};
use configurator_cluster::index::Index;
use configurator_util::text::pod_count;

use crate::{
    commands::reapply,
    live_index::LiveIndex,
    output::{format::Width, progress::gave_up},
};

/// Shows the pods until none is Waiting or the time is up, and gives the time that it took.
pub async fn for_pods(
    live: &mut LiveIndex,
    key: &Key,
    written: &mut Generic,
    timeout: Duration,
) -> Result<String> {
    // Until the watch brings our own write, a Generic that is missing has not been deleted.
    let mut has_seen_write = false;
    let mut has_seen_request = false;
    live.wait_for_pods("Applied", Duration::ZERO, timeout, |index, changed| {
        match index.generic(key) {
            Some(stored) if stored.generic.uid == written.uid => {
                if stored.generic.generation > written.generation {
                    bail!("someone else has changed {} meanwhile", key.name);
                }
                has_seen_write = true;
                // Pods answer only the latest request to reapply it, and that does for ours too.
                has_seen_request |= stored.generic.reapply == written.reapply;
                if has_seen_request {
                    written.reapply.clone_from(&stored.generic.reapply);
                }
            }
            _ if has_seen_write => bail!("someone else has deleted {} meanwhile", key.name),
            _ => {}
        }
        Ok(reapply::results(&changed.pods(index), written))
    })
    .await
}

/// `Applied on 3 pods in 148ms`, if every pod that reports has applied it. If not, the error says why and what becomes
/// of the Generic.
pub fn conclude(
    index: &Index,
    key: &Key,
    written: &Generic,
    elapsed: &str,
    undo_command: &str,
) -> Result<String> {
    let name = &key.name;
    let results = reapply::results(&index.all_pods(), written);
    let summary = Summary::of(written, &results);
    let outlook = match summary.state {
        OverallState::Applied => {
            let pods = pod_count(results.len());
            return Ok(format!("Applied on {pods} in {elapsed}"));
        }
        OverallState::Waiting => {
            let gave_up = gave_up(elapsed, index.stale_reason());
            format!("{gave_up}. {name} still exists, and pods will apply it when they can.")
        }
        OverallState::Overridden => {
            format!(
                "{name} still exists, and applies once nothing overrides it. To make it win, raise --priority."
            )
        }
        OverallState::Failed => format!("{name} still exists, and pods may retry it."),
        OverallState::Rejected | OverallState::Expired | OverallState::NoPods => {
            format!("{name} still exists.")
        }
    };
    let message = summary.message.trim_end();
    bail!("{message}\n{outlook} To remove it: {undo_command}")
}

/// `2 selected pods have not reported`, and a line for each cause with its pods. `None` if there are none.
pub fn describe_unreported(unreported: &[UnreportedPod], width: Width) -> Option<String> {
    let mut text = match unreported.len() {
        0 => return None,
        1 => "1 selected pod has not reported".to_owned(),
        count => format!("{count} selected pods have not reported"),
    };
    let mut pods_by_cause = BTreeMap::<_, Vec<&str>>::new();
    for silent in unreported {
        let pods = pods_by_cause.entry(silent.message).or_default();
        pods.push(silent.pod);
    }
    for (cause, pods) in pods_by_cause {
        text += &format!("\n  {}: {cause}", width.list(&pods));
    }
    Some(text)
}
