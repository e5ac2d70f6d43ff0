//! Decides what each selected pod gets, or why the whole command is refused. It does no I/O.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use configurator_api::{agent::Choices, generic::PodSelector, status::Candidate};
use configurator_util::text::{quoted, suggest};
use k8s_openapi::api::core::v1::Pod;

use super::{
    AgentFlags, by_reason, choices,
    pods::{has_ended, name_of, phase_of},
    standing::{Standing, not_offered_by_agent},
};
use crate::{
    commands::inject::running::{NotPicked, Picked, Picker, Wish},
    targets::Reach,
};

/// What `attach` or `set --attach` was asked for.
pub struct Order<'a> {
    pub pods: &'a PodSelector,
    pub reach: Reach,
    pub flags: &'a AgentFlags,
    /// What `set` is about to change.
    pub service: Option<&'a str>,
    pub parameters: &'a [&'a str],
}

pub struct Plan {
    pub steps: Vec<(Pod, Step)>,
    /// Whether it attaches more widely than the user may have meant.
    pub is_wide: bool,
}

pub enum Step {
    /// The pod has what it needs, which this names.
    Served(&'static str),
    /// Someone has just started this agent.
    Await(u32),
    StartSuccessor,
    Attach(Box<Attachment>),
    Leave(Obstacle, String),
}

pub struct Attachment {
    pub picked: Picked,
    pub choices: Choices,
}

/// Why a pod is left as it is. Each is an error where the user has named the pod.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    /// One such pod must not keep the rest of its workload from a change.
    NotNow,
    /// Labels may well select pods of other programs too, but a workload's name does not.
    OtherProgram,
    /// The pod is meant, and can have no agent.
    Refused,
}

impl Plan {
    /// `known` is what the index has of the namespace's pods.
    pub fn new(
        selected: &[&Pod],
        known: &[Candidate],
        order: &Order,
        wish: &Wish,
        image: &str,
    ) -> Result<Self> {
        check_named_pods(selected, known, order.pods)?;
        let mut pods = selected.to_vec();
        pods.retain(|pod| !has_ended(pod));
        if pods.is_empty() && order.reach == Reach::Namespace {
            bail!("the namespace has no live pod; check -n");
        }
        if pods.is_empty() {
            bail!("no live pod matches {}", order.pods.selector);
        }

        let known: BTreeMap<&str, &Candidate> = known.iter().map(|pod| (pod.name, pod)).collect();
        let mut planner = Planner {
            order,
            wanted: match order.service {
                Some(service) => vec![service],
                None => wish.services().iter().map(String::as_str).collect(),
            },
            offer: wish.offer(),
            picker: Picker::new(wish, &pods, order.reach),
            image,
        };
        let mut steps = Vec::new();
        let mut workloads = BTreeSet::new();
        for (index, pod) in pods.into_iter().enumerate() {
            let known = known.get(name_of(pod));
            let standing = Standing::of(pod, known.and_then(|pod| pod.reporting));
            let step = planner.step(index, pod, standing);
            if matches!(step, Step::Attach(_)) {
                workloads.insert(known.and_then(|pod| pod.workload));
            }
            steps.push((pod.clone(), step));
        }

        let is_wide = match order.reach {
            Reach::Named => false,
            Reach::Labelled => workloads.len() > 1,
            Reach::Namespace => !workloads.is_empty(),
        };
        let plan = Self { steps, is_wide };
        plan.check_obstacles(order)?;
        Ok(plan)
    }

    pub fn attachments(&self) -> impl Iterator<Item = (&Pod, &Attachment)> {
        self.steps.iter().filter_map(|(pod, step)| match step {
            Step::Attach(attachment) => Some((pod, attachment.as_ref())),
            _ => None,
        })
    }

    /// The name of each pod that is left for such an obstacle, and the reason.
    pub fn left(&self, is_wanted: impl Fn(Obstacle) -> bool) -> Vec<(&str, &str)> {
        let mut left = Vec::new();
        for (pod, step) in &self.steps {
            if let Step::Leave(obstacle, reason) = step
                && is_wanted(*obstacle)
            {
                left.push((name_of(pod), reason.as_str()));
            }
        }
        left
    }

    fn check_obstacles(&self, order: &Order) -> Result<()> {
        const MAX_LINES: usize = 10;

        let leaves_all = self.left(|_| true).len() == self.steps.len();
        let fatal = self.left(|obstacle| match obstacle {
            _ if leaves_all || order.pods.pod_names.is_some() => true,
            Obstacle::NotNow => false,
            Obstacle::OtherProgram => order.reach == Reach::Named,
            Obstacle::Refused => true,
        });
        let mut lines = by_reason(fatal);
        if lines.is_empty() {
            return Ok(());
        }
        lines.truncate(MAX_LINES);
        bail!("cannot attach to {}", lines.join("\ncannot attach to "))
    }
}

fn check_named_pods(selected: &[&Pod], known: &[Candidate], target: &PodSelector) -> Result<()> {
    for name in target.pod_names.iter().flatten() {
        let Some(pod) = selected.iter().find(|pod| name_of(pod) == name) else {
            let hint = suggest(name, known.iter().map(|pod| pod.name));
            bail!("there is no pod {}; {hint}", quoted(name));
        };
        if has_ended(pod) {
            bail!("the pod {name} has ended or is terminating");
        }
        let labels = pod.metadata.labels.clone().unwrap_or_default();
        if !target.selector.matches(&labels) {
            bail!("the pod {name} does not match {}", target.selector);
        }
    }
    Ok(())
}

struct Planner<'a> {
    order: &'a Order<'a>,
    /// The services that each pod is to have. None if any will do.
    wanted: Vec<&'a str>,
    /// The words of `--offer`.
    offer: &'a [String],
    picker: Picker<'a>,
    image: &'a str,
}

impl Planner<'_> {
    fn step(&mut self, index: usize, pod: &Pod, standing: Standing) -> Step {
        match standing {
            Standing::Bare => self.attach(index, pod),
            Standing::SilentSidecar => Step::Leave(
                Obstacle::NotNow,
                "it has a sidecar, which has not reported; find out why with `configurator doctor POD`".to_owned(),
            ),
            Standing::Sidecar { services, offers_settings } => match self.lacking(&services) {
                Some(lack) => Step::Leave(
                    Obstacle::OtherProgram,
                    format!("its sidecar {lack}, and no agent can work beside it; add the service to the sidecar's config"),
                ),
                None if !offers_settings && !self.offer.is_empty() => Step::Leave(
                    Obstacle::NotNow,
                    "its sidecar offers no settings, and no agent can work beside it; add `offer` to the sidecar's config".to_owned(),
                ),
                None => Step::Served("has a sidecar"),
            },
            Standing::LiveAgent { number, services, has_reported } => match self.lacking(&services) {
                Some(lack) => Step::Leave(
                    Obstacle::OtherProgram,
                    format!("its agent {lack}, and a pod has one agent at a time; unset what that one has set, and attach again when it has left"),
                ),
                None => match not_offered_by_agent(pod, number, self.offer) {
                    Some(word) => Step::Leave(
                        Obstacle::NotNow,
                        format!("its agent does not offer {}, and keeps its config; unset what it has set, and attach again when it has been idle and left", quoted(word)),
                    ),
                    None if has_reported => Step::Served("has an agent, which keeps its config"),
                    None => Step::Await(number),
                },
            },
            // Only the config that made a change is sure to undo it.
            Standing::Owing => Step::StartSuccessor,
        }
    }

    fn attach(&mut self, index: usize, pod: &Pod) -> Step {
        let picked = match self.picker.pick(index) {
            Ok(picked) => picked,
            Err(NotPicked::OtherProgram(why)) => return Step::Leave(Obstacle::OtherProgram, why),
            Err(NotPicked::Refused(why)) => return Step::Leave(Obstacle::Refused, why),
        };
        let services = picked.config.services().iter();
        let services: Vec<&str> = services.map(|service| service.name.as_str()).collect();
        if let Some(service) = self.order.service
            && !services.contains(&service)
        {
            let why = format!(
                "{} has no service {}; {}",
                picked.description,
                quoted(service),
                suggest(service, services)
            );
            return Step::Leave(Obstacle::OtherProgram, why);
        }
        if let Some(why) = why_not_running(pod, &picked.app) {
            return Step::Leave(Obstacle::NotNow, why);
        }
        match choices::choose(pod, &picked, self.order, self.image) {
            Ok(choices) => Step::Attach(Box::new(Attachment { picked, choices })),
            Err(why) => Step::Leave(Obstacle::Refused, why.to_string()),
        }
    }

    /// Such as `has nginx and not redis`.
    fn lacking(&self, services: &[String]) -> Option<String> {
        let mut wanted = self.wanted.iter();
        let missing = wanted.find(|wanted| !services.iter().any(|name| name == *wanted))?;
        if services.is_empty() {
            return Some(format!("does not have {missing}"));
        }
        Some(format!("has {} and not {missing}", services.join(", ")))
    }
}

fn why_not_running(pod: &Pod, app: &str) -> Option<String> {
    let phase = phase_of(pod);
    if phase != "Running" {
        return Some(format!("it is {phase}; try again when it is Running"));
    }
    let mut statuses = pod.status.as_ref()?.container_statuses.iter().flatten();
    let state = statuses.find(|status| status.name == app)?.state.as_ref()?;
    let reason = match (&state.waiting, &state.terminated) {
        (Some(waiting), _) => waiting.reason.as_deref(),
        (None, Some(end)) => end.reason.as_deref(),
        (None, None) => return None,
    };
    Some(format!(
        "its container {app} is not running ({}); try again when it is",
        reason.unwrap_or("no reason given")
    ))
}
