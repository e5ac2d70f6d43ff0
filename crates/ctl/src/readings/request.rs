//! Asks the pods to read their values anew, and waits for their reports.

use std::{
    collections::{BTreeMap, BTreeSet},
    process,
    sync::Arc,
    time::Duration,
};

use configurator_api::{
    Crowd,
    generic::PodSelector,
    reading::{ParameterNames, ReadingRequest},
    report::ServiceReport,
    status::ReportingPod,
};
use configurator_cluster::k8s::CallError;
use configurator_util::console::complain;
use kube::ResourceExt;
use tokio::{signal::ctrl_c, sync::Mutex, time::Instant};

use super::{is_readable, reading_of};
use crate::{
    cluster::Cluster,
    live_index::{Changed, LiveIndex},
    output::escape::escape_for_terminal,
};

/// For a command whose main job is another.
const SHORT_WAIT: Duration = Duration::from_secs(2);
const CALL_TIMEOUT: Duration = Duration::from_secs(5);
/// As a shell reports a program that Ctrl-C has ended.
const EXIT_INTERRUPTED: i32 = 130;

/// Whose readings were made for this command. The default is nobody's.
#[derive(Default)]
pub struct Freshness {
    /// Whether the user lacks the right to ask.
    pub is_forbidden: bool,
    /// The id of the request, if one was sent.
    pub request: Option<String>,
    /// Each is a pod and a service.
    answered: BTreeSet<(String, String)>,
    /// By pod, the services that have yet to answer.
    silent: BTreeMap<String, BTreeSet<String>>,
}

impl Freshness {
    pub fn has_answered(&self, pod: &str, service: &str) -> bool {
        self.answered
            .contains(&(pod.to_owned(), service.to_owned()))
    }

    /// Whether it was asked, and did not answer in time.
    pub fn is_silent(&self, pod: &str, service: &str) -> bool {
        self.silent
            .get(pod)
            .is_some_and(|services| services.contains(service))
    }

    /// Takes in what a service on a pod reports.
    fn observe(&mut self, pod: &str, service: &ServiceReport, request: &String) {
        let name = service.name.clone();
        let mut readings = service.readings.iter();
        if readings.any(|readings| readings.answered.contains(request)) {
            self.answered.insert((pod.to_owned(), name));
        } else if !self.has_answered(pod, &name) {
            self.silent.entry(pod.to_owned()).or_default().insert(name);
        }
    }
}

/// [`read_anew`] with a short wait, and only of the services in which one of the names can be read.
pub async fn refresh(
    cluster: &Cluster,
    live: &mut LiveIndex,
    pods: &PodSelector,
    mut names: ParameterNames,
) -> Freshness {
    let mut readable = BTreeSet::new();
    for (_pod, service) in addressees(&live.index.all_pods(), pods, &names) {
        let mut asked = names[&service.name].iter();
        if asked.any(|name| is_readable(&reading_of(service, name))) {
            readable.insert(service.name.clone());
        }
    }
    names.retain(|service, _| readable.contains(service));
    read_anew(cluster, live, pods, &names, SHORT_WAIT).await
}

/// Ends when `live` holds the answer of each pod that can give one, or the time is up. If the pods cannot be asked,
/// their last readings stand.
pub async fn read_anew(
    cluster: &Cluster,
    live: &mut LiveIndex,
    pods: &PodSelector,
    names: &ParameterNames,
    timeout: Duration,
) -> Freshness {
    let selected = live.selected_pods(pods);
    let request = ReadingRequest {
        crowd: Crowd::of(selected.len()),
        pods: pods.clone(),
        parameters: names.clone(),
        ..ReadingRequest::default()
    };
    send_and_wait(cluster, live, &request, timeout).await
}

/// [`read_anew`] for any request.
pub async fn send_and_wait(
    cluster: &Cluster,
    live: &mut LiveIndex,
    request: &ReadingRequest,
    timeout: Duration,
) -> Freshness {
    let (pods, names) = (&request.pods, &request.parameters);
    let mut freshness = Freshness::default();
    if addressees(&live.index.all_pods(), pods, names).is_empty() {
        return freshness;
    }
    let id = match send(cluster, request).await {
        Ok(id) => id,
        Err(error)
            if error.has_status(&[403]) && error.answer_contains("cannot create resource") =>
        {
            freshness.is_forbidden = true;
            return freshness;
        }
        Err(error) => {
            complain(&escape_for_terminal(&format!(
                "warning: the values are not read anew: {error}"
            )));
            return freshness;
        }
    };

    freshness.request = Some(id.clone());

    let deadline = Instant::now() + request.crowd.longest_report_delay() + timeout;
    let mut changed = Changed::All;
    loop {
        match &changed {
            Changed::All => freshness.silent.clear(),
            Changed::Only(keys) => {
                for key in keys {
                    freshness.silent.remove(&key.name);
                }
            }
        }
        for (pod, service) in addressees(&changed.pods(&live.index), pods, names) {
            freshness.observe(pod, service, &id);
        }
        if freshness.silent.is_empty() || Instant::now() >= deadline {
            return freshness;
        }
        changed = live.advance(deadline).await;
    }
}

/// The services that can answer, each with the name of its pod.
fn addressees<'a>(
    candidates: &[ReportingPod<'a>],
    pods: &PodSelector,
    names: &ParameterNames,
) -> Vec<(&'a str, &'a ServiceReport)> {
    let mut addressees = Vec::new();
    for pod in candidates {
        if !pods.matches(pod.name, pod.labels) {
            continue;
        }
        for service in pod.services() {
            let can_answer = service.readings.is_some() && !service.has_dead_agent();
            if can_answer && names.contains_key(&service.name) {
                addressees.push((pod.name, service));
            }
        }
    }
    addressees
}

/// Gives the id of the request, of which nothing is left in the cluster by then.
async fn send(cluster: &Cluster, request: &ReadingRequest) -> Result<String, CallError> {
    let sending = Arc::new(Mutex::new(()));
    let _until_deleted = sending.lock().await;
    tokio::spawn(exit_on_interrupt(Arc::clone(&sending)));

    let generics = cluster.generics().timeout(CALL_TIMEOUT);
    let created = generics.create(&request.to_object()).await?;
    let id = created.name_any();
    // If this fails, Kubernetes deletes it.
    let _ = generics
        .delete(&id, &created.uid().unwrap_or_default(), None)
        .await;
    Ok(id)
}

/// Once a signal is caught it stays so, and this has to end the program for the rest of its run.
async fn exit_on_interrupt(sending: Arc<Mutex<()>>) {
    if ctrl_c().await.is_ok() {
        let _deleted = sending.lock().await;
        process::exit(EXIT_INTERRUPTED);
    }
}
