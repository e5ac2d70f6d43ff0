//! The steps of one run of `attach`, which `set --attach` takes too.

use std::{io, time::Duration};

use anyhow::{Result, bail};
use configurator_api::{
    Generic,
    agent::{self, AgentState},
};
use configurator_config::Service;
use configurator_util::{
    console::{complain, print},
    text::pod_count,
};
use futures::{StreamExt, stream};
use jiff::SignedDuration;
use k8s_openapi::api::core::v1::Pod;

use super::{
    MAX_CONCURRENT_PODS, by_reason,
    grant::Grant,
    installation::Installation,
    launch::launch,
    plan::{Attachment, Obstacle, Order, Plan, Step},
    pods::{WatchedPods, name_of},
    preflight, wait,
    wait::{Stage, Start},
};
use crate::{
    clock,
    cluster::Cluster,
    commands::inject::MINIMAL_ROLE,
    consent::{Consent, ask},
    live_cluster::LiveCluster,
    output::escape::escape_for_terminal,
    targets::Reach,
};

const LIMITS: &str = "An idle agent leaves by itself, but Kubernetes keeps its ended container in the pod's spec. New pods get no agent.";
/// A token that ends sooner than this may end before its agent does.
const SHORT_TOKEN_LIFE: SignedDuration = SignedDuration::from_hours(30 * 24);

pub struct Session {
    watched: WatchedPods,
    plan: Plan,
    reach: Reach,
}

impl Session {
    pub async fn plan(connected: &LiveCluster, order: &Order<'_>) -> Result<Self> {
        let cluster = &connected.cluster;
        let wish = order.flags.wish(order.service)?;
        let (watched, installation) = tokio::join!(
            WatchedPods::start(cluster, order.pods),
            Installation::read(cluster),
        );
        let watched = watched?;
        let known = connected.live.index.candidates(None);
        let image = installation.image(order.flags.image.as_deref());
        let plan = Plan::new(&watched.all(), &known, order, &wish, image)?;
        if installation.lacks_role && plan.attachments().next().is_some() {
            bail!(
                "the ClusterRole {MINIMAL_ROLE}, which gives an agent its rights, is not installed; install Configurator's chart or manifests"
            );
        }
        Ok(Self {
            watched,
            plan,
            reach: order.reach,
        })
    }

    /// How many pods would get an agent, or have one that has not reported yet.
    pub fn agents_to_start(&self) -> usize {
        let steps = self.plan.steps.iter();
        let starts =
            steps.filter(|(_pod, step)| !matches!(step, Step::Served(_) | Step::Leave(..)));
        starts.count()
    }

    /// The services of each new agent.
    pub fn new_services(&self) -> impl Iterator<Item = &Service> {
        let attachments = self.plan.attachments();
        let services = attachments.flat_map(|(_pod, it)| it.picked.config.services());
        services.map(AsRef::as_ref)
    }

    /// For `set --require-all`, which would refuse only once the other pods have their agents.
    pub fn require_all(&self) -> Result<()> {
        match by_reason(self.plan.left(|obstacle| obstacle == Obstacle::NotNow)).first() {
            Some(line) => bail!("cannot attach to {line}"),
            None => Ok(()),
        }
    }

    /// Finds each reason for which the API server would refuse the plan.
    pub async fn check(&mut self, cluster: &Cluster) -> Result<()> {
        preflight::check(cluster, &mut self.plan).await
    }

    pub fn show_served(&self) -> io::Result<()> {
        let served = self.plan.steps.iter().filter_map(|(pod, step)| match step {
            Step::Served(what) => Some((name_of(pod), *what)),
            _ => None,
        });
        print_lines("Nothing to do for", served)
    }

    pub fn show_plan(&self, connected: &LiveCluster, is_preview: bool) -> io::Result<()> {
        let mut changes = Vec::new();
        let mut warnings = Vec::new();
        let generics = connected.live.index.all_generics();
        for (pod, step) in &self.plan.steps {
            let name = name_of(pod);
            match step {
                Step::Attach(attachment) => {
                    changes.push((name, describe(attachment, is_preview)));
                    let of_config = attachment.picked.warnings.iter().cloned();
                    let all = of_config.chain(waiting_generics(pod, attachment, &generics));
                    warnings.extend(all.map(|warning| (name, warning)));
                }
                Step::StartSuccessor => {
                    changes.push((name, "a successor of its dead agent".to_owned()));
                }
                Step::Served(_) | Step::Await(_) | Step::Leave(..) => {}
            }
        }
        let verb = if is_preview {
            "Would attach to"
        } else {
            "Attaching to"
        };
        print_lines(
            verb,
            changes.iter().map(|(pod, text)| (*pod, text.as_str())),
        )?;

        warn(
            "warning:",
            warnings.iter().map(|(pod, text)| (*pod, text.as_str())),
        );
        // Most of a namespace's pods run other programs.
        let is_notable = |obstacle| obstacle == Obstacle::NotNow || self.reach != Reach::Namespace;
        warn("warning: not attaching to", self.plan.left(is_notable));
        Ok(())
    }

    /// Asks before a container goes, for good, into more pods than the user may have meant.
    pub fn confirm_if_wide(&self, consent: &Consent, assume_yes: bool) -> Result<()> {
        if !self.plan.is_wide || assume_yes {
            return Ok(());
        }
        if !consent.should_ask() {
            bail!(
                "the pods are not one workload's, and an agent's container stays in a pod for good; name a workload, or add --yes"
            );
        }
        if !self.offer()? {
            bail!("cancelled");
        }
        Ok(())
    }

    /// Asks on the terminal whether to go on.
    pub fn offer(&self) -> io::Result<bool> {
        complain(LIMITS);
        let pods = pod_count(self.agents_to_start());
        ask(&format!("Attach an agent to {pods}?"))
    }

    /// Starts the agents, and waits until each has reported.
    pub async fn carry_out(mut self, connected: &mut LiveCluster, timeout: Duration) -> Result<()> {
        let launches = stream::iter(&self.plan.steps)
            .map(|(pod, step)| take_step(&connected.cluster, pod, step))
            .buffered(MAX_CONCURRENT_PODS);
        let launched: Vec<_> = launches.collect().await;
        let (mut starts, grants): (Vec<Start>, Vec<Grant>) = launched.into_iter().flatten().unzip();
        if starts.is_empty() {
            return Ok(());
        }

        let waited = wait::for_agents(connected, &mut self.watched, &mut starts, timeout).await;
        stream::iter(starts.iter().zip(&grants))
            .for_each_concurrent(MAX_CONCURRENT_PODS, |(start, grant)| {
                take_back_if_unused(&connected.cluster, start, grant)
            })
            .await;
        let elapsed = waited?;
        if let Err(error) = wait::conclude(&starts) {
            bail!(
                "{error}\nKubernetes keeps each added container in the pod's spec. An agent that did start leaves when it is idle."
            );
        }

        let pods = pod_count(starts.len());
        print(&format!("Attached to {pods} in {elapsed}. {LIMITS}\n"))?;
        warn_of_short_token(&grants);
        Ok(())
    }
}

/// `None` for a pod in which nothing is to start.
async fn take_step(cluster: &Cluster, pod: &Pod, step: &Step) -> Option<(Start, Grant)> {
    let mut grant = Grant::default();
    let start = match step {
        Step::Served(_) | Step::Leave(..) => return None,
        Step::Await(number) => Start::new(pod, Ok(*number)),
        Step::StartSuccessor => Start::successor(pod),
        Step::Attach(attachment) => {
            let choices = &attachment.choices;
            let needs_token = choices.token_secret.is_some();
            let launched = match grant.make(cluster, pod, needs_token, false).await {
                Ok(()) => launch(cluster, pod, |pod| agent::first(pod, choices), false)
                    .await
                    .map_err(|error| error.explain()),
                Err(error) => Err(error.to_string()),
            };
            Start::new(pod, launched)
        }
    };
    Some((start, grant))
}

/// The kubelet keeps trying to start an agent that was given up. Without its rights, that one refuses to work.
async fn take_back_if_unused(cluster: &Cluster, start: &Start, grant: &Grant) {
    let agents = agent::agents(&start.pod);
    let is_needed = agents.iter().any(|agent| match agent.state {
        AgentState::Died { owes, .. } => owes && agent::current(&agents) == Some(agent),
        _ => agent.state.is_live() && Some(agent.number) != start.number,
    });
    if matches!(start.stage, Stage::Up(_)) || is_needed {
        return;
    }
    if let Err(error) = grant.take_back(cluster, &start.pod).await {
        let pod = name_of(&start.pod);
        let warning = format!("warning: {error}. It will be deleted with the pod {pod}");
        complain(&escape_for_terminal(&warning));
    }
}

/// A preview also tells what is seldom of interest otherwise.
fn describe(attachment: &Attachment, is_preview: bool) -> String {
    let Attachment { picked, choices } = attachment;
    let mut text = picked.description.clone();
    if !is_preview {
        return text;
    }
    if choices.from_app_image {
        text += &format!(
            "; from the app's image, with the program from {}",
            choices.image
        );
    } else {
        text += &format!("; from the image {}", choices.image);
    }
    if choices.target {
        text += "; it sees the app's process and files";
    }
    if choices.token_secret.is_some() {
        text += "; it gets a token in a Secret";
    }
    text
}

/// An agent applies what is already set for its pod, which the user may not expect of `attach`.
fn waiting_generics(pod: &Pod, attachment: &Attachment, generics: &[&Generic]) -> Vec<String> {
    let labels = pod.metadata.labels.clone().unwrap_or_default();
    let services = attachment.picked.config.services();
    let mut warnings = Vec::new();
    for generic in generics {
        if let (Ok(service), Ok(selection)) = (&generic.service, &generic.selector)
            && services.iter().any(|known| known.name == *service)
            && selection.matches(name_of(pod), &labels)
            && !generic.has_expired(clock::now())
        {
            let name = &generic.name;
            warnings.push(format!(
                "the agent will also apply generic/{name}, which selects it"
            ));
        }
    }
    warnings
}

/// Some clusters cap a token's life, as EKS does at a day.
fn warn_of_short_token(grants: &[Grant]) {
    let ends = grants.iter().filter_map(|it| it.token.as_ref()?.expires_at);
    if let Some(end) = ends.min()
        && end.duration_since(clock::now()) < SHORT_TOKEN_LIFE
    {
        complain(&format!(
            "warning: the agent's token ends at {end}. After that no command reaches it, but a change still expires on time"
        ));
    }
}

fn print_lines<'a>(
    start: &str,
    texts: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> io::Result<()> {
    for line in by_reason(texts) {
        print(&format!("{start} {}\n", escape_for_terminal(&line)))?;
    }
    Ok(())
}

fn warn<'a>(start: &str, texts: impl IntoIterator<Item = (&'a str, &'a str)>) {
    for line in by_reason(texts) {
        complain(&format!("{start} {}", escape_for_terminal(&line)));
    }
}
