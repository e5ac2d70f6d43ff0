//! Judges a pod by what new pods do. It knows nothing of which inputs are good, and changes none.

use std::sync::Arc;

use configurator_api::{
    Generic,
    generic::PodSelector,
    report::{GenericState, ServiceState},
};
use configurator_core::Status;
use serde_json::json;

use crate::{cluster::Cluster, pod::ModelPod};

/// Says how the pod fails to be where a new pod would start, or to report what keeps it from that.
pub fn judge(old: &ModelPod, status: &Status) -> Result<(), String> {
    for report in &status.generics {
        let exists = old
            .cluster
            .generics
            .values()
            .any(|generic| generic.uid == report.uid);
        if !exists
            || report.state == GenericState::Waiting
            || report.message.starts_with("not undone")
        {
            return Err(format!("{} is not settled", report.name));
        }
    }

    let (new, new_status) = new_pod(&old.cluster, old);
    if takes_everything(&new_status) {
        if !takes_everything(status) {
            return Err("a new pod takes every input, and this one does not".into());
        }
        return same_values(old, &new, "a new pod");
    }
    if takes_everything(status) {
        return Err(format!(
            "it reports no failure, though a new pod does: {}",
            summary(&new_status)
        ));
    }

    // Some input is refused, and an old pod then keeps the last version of it that was good.
    let last_good = last_good_inputs(old);
    let (like_old, _) = new_pod(&last_good, old);
    same_values(old, &like_old, "a new pod given the last good inputs")?;

    // What it reports as refused must be what a new pod refuses on top of those.
    for (name, with_input) in with_each_refused_input(old, status, &last_good) {
        let (_, status_with_input) = new_pod(&with_input, old);
        if takes_everything(&status_with_input) {
            return Err(format!("it refuses {name}, which a new pod takes"));
        }
    }
    Ok(())
}

/// What a status says, a line for the service and one for each Generic.
pub fn summary(status: &Status) -> String {
    let mut lines = vec![format!(
        "service: {} {}",
        status.service.state, status.service.message
    )];
    for report in &status.generics {
        lines.push(format!(
            "{}: {} {}",
            report.name, report.state, report.message
        ));
    }
    lines.join("\n")
}

/// A pod that starts now, its sidecar before its app.
fn new_pod(cluster: &Cluster, like: &ModelPod) -> (ModelPod, Status) {
    let mut pod = ModelPod::new(cluster.clone());
    pod.app.now = like.app.now;
    pod.app.own_size = like.app.own_size;
    pod.run();
    pod.app.start_process();
    let status = pod.run();
    (pod, status)
}

fn is_refused(state: GenericState) -> bool {
    matches!(state, GenericState::Failed | GenericState::Rejected)
}

fn takes_everything(status: &Status) -> bool {
    status.service.state == ServiceState::Ready
        && !status
            .generics
            .iter()
            .any(|report| is_refused(report.state))
}

fn same_values(old: &ModelPod, new: &ModelPod, which: &str) -> Result<(), String> {
    if old.values() == new.values() {
        return Ok(());
    }
    Err(format!(
        "it has {:?},\nand {which} has {:?}",
        old.values(),
        new.values()
    ))
}

/// The versions that the pod says it has applied.
fn last_good_inputs(pod: &ModelPod) -> Cluster {
    let applied = &pod.state.applied;
    let mut cluster = pod.cluster.clone();
    cluster.service = Arc::clone(&applied.base.service);
    cluster.pod = Arc::clone(&applied.base.pod);
    let on_disk = pod.app.on_disk();
    for name in applied.base.service.sources.keys() {
        match (applied.base.sources.get(name), on_disk.get(name)) {
            // A restarted sidecar knows the last good version only as the file that it left.
            (None, Some(text)) => {
                cluster.put_source(name, json!({"v": text, "old": text, "new": text}))
            }
            (objects, _) => {
                let objects = objects.cloned().unwrap_or_default();
                cluster
                    .sources
                    .insert(name.clone(), Arc::unwrap_or_clone(objects));
            }
        }
    }
    cluster.generics.clear();
    for generic in pod.cluster.generics.values() {
        let mut confirmed = applied.confirmed_generics();
        if let Some((_, version)) = confirmed.find(|(uid, _)| **uid == generic.uid) {
            let last_good = Generic {
                priority: Ok(version.priority),
                parameters: Ok(version.values.clone().into_iter().collect()),
                ..on_every_pod(generic)
            };
            cluster
                .generics
                .insert(generic.name.clone(), Arc::new(last_good));
        }
    }
    cluster
}

/// The last good labels may not be those that the Generic selects.
fn on_every_pod(generic: &Generic) -> Generic {
    Generic {
        selector: Ok(PodSelector::default()),
        ..generic.clone()
    }
}

/// The last good inputs, each time with the latest version of one input that the pod has not taken.
fn with_each_refused_input(
    pod: &ModelPod,
    status: &Status,
    last_good: &Cluster,
) -> Vec<(String, Cluster)> {
    let latest = &pod.cluster;
    let mut clusters = Vec::new();
    let mut add = |name: &str, take_latest: &dyn Fn(&mut Cluster)| {
        let mut cluster = last_good.clone();
        take_latest(&mut cluster);
        clusters.push((name.to_owned(), cluster));
    };
    for report in status
        .generics
        .iter()
        .filter(|report| is_refused(report.state))
    {
        let generic = Arc::new(on_every_pod(&latest.generics[&report.name]));
        add(&report.name, &|cluster| {
            cluster
                .generics
                .insert(report.name.clone(), Arc::clone(&generic));
        });
    }
    for (name, objects) in &latest.sources {
        let versions = |cluster: &Cluster| -> Vec<_> {
            cluster.sources[name]
                .values()
                .map(|object| object.version)
                .collect()
        };
        if versions(last_good) != versions(latest) {
            add(name, &|cluster| {
                cluster.sources.insert(name.clone(), objects.clone());
            });
        }
    }
    if last_good.service != latest.service {
        add("the config", &|cluster| {
            cluster.service = Arc::clone(&latest.service)
        });
    }
    if last_good.pod != latest.pod {
        add("the labels", &|cluster| {
            cluster.pod = Arc::clone(&latest.pod)
        });
    }
    clusters
}
