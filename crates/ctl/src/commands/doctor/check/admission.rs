//! Whether the API server admits the workload's pods, and what to change if it does not.

use std::collections::BTreeMap;

use configurator_config::Role;
use configurator_util::text::{abridged, pod_count};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Container;
use serde_json::{Value as Json, json};

use crate::commands::{
    doctor::{
        commands::Commands,
        facts::{Rejection, Subject},
        finding::{Check, Finding, Remedy},
        pod::restarts_always,
        sizing,
    },
    inject::amount,
};

/// Words of the LimitRanger's messages.
const LIMIT_RANGE_WORDS: [&str; 2] = [" usage per ", " limit to request ratio per "];

/// What to do, in words and as a command.
type Advice = (String, Remedy);

struct Refused<'a> {
    subject: &'a Subject,
    rejection: &'a Rejection,
    commands: &'a Commands<'a>,
    /// The API server's own words.
    cause: &'a str,
}

/// `None` if no pod is refused.
pub fn check(subject: &Subject, now: Timestamp, commands: &Commands) -> Option<Finding> {
    let rejection = match &subject.rejection {
        Ok(rejection) => rejection.as_ref()?,
        Err(reason) => return Some(Check::Admission.unknown(reason)),
    };
    let message = rejection.message.as_str();
    let cause = message
        .split_once("is forbidden: ")
        .map_or(message, |(_, cause)| cause);
    let refused = Refused {
        subject,
        rejection,
        commands,
        cause,
    };
    let (advice, remedy) = if cause.starts_with("exceeded quota: ") {
        refused.full_quota(now)
    } else if cause.starts_with("failed quota: ") {
        refused.unmet_quota()
    } else if LIMIT_RANGE_WORDS.iter().any(|words| cause.contains(words)) {
        refused.limit_range()
    } else if cause.starts_with("violates PodSecurity") {
        refused.pod_security()
    } else {
        let events = ["get", "events", "--field-selector", "reason=FailedCreate"];
        refused.see("Change the pods to meet that", &events)
    };
    let message = format!(
        "the API server refuses the pods of {}: {}. {advice}",
        subject.owner.name,
        abridged(cause).trim_end_matches('.')
    );
    Some(Check::Admission.problem(message, remedy))
}

impl Refused<'_> {
    /// `exceeded quota: NAME, requested: cpu=1,pods=1, used: cpu=2,pods=2, limited: cpu=2,pods=2`
    fn full_quota(&self, now: Timestamp) -> Advice {
        let parts: BTreeMap<&str, &str> = self
            .cause
            .split(", ")
            .filter_map(|part| part.split_once(": "))
            .collect();
        let amounts = |key: &str| -> BTreeMap<&str, f64> {
            let pairs = parts.get(key).into_iter().flat_map(|list| list.split(','));
            let pairs = pairs.filter_map(|pair| pair.split_once('='));
            pairs
                .filter_map(|(name, text)| Some((name, amount(text)?)))
                .collect()
        };
        let missing = self.missing_pods();
        let used = amounts("used");
        let mut hard = BTreeMap::new();
        for (name, requested) in amounts("requested") {
            let needed = used.get(name).unwrap_or(&0.0) + requested * missing as f64;
            hard.insert(name, quantity(name, needed));
        }
        let Some(quota) = parts.get("exceeded quota").filter(|_| !hard.is_empty()) else {
            return self.see("Raise the quota", &["describe", "resourcequota"]);
        };

        let patch = json!({"spec": {"hard": hard}}).to_string();
        let raise =
            self.commands
                .kubectl(&["patch", &format!("resourcequota/{quota}"), "-p", &patch]);
        // By now the controller may wait for minutes between tries, unless its object changes.
        let mark = format!("rtcfg.dvext.io/retried-at={now}");
        let retry =
            self.commands
                .kubectl(&["annotate", "--overwrite", &self.subject.owner.name, &mark]);
        (
            format!(
                "Free some of the quota, or raise it by {}",
                pod_count(missing)
            ),
            Remedy::Fix(format!("{raise} && {retry}")),
        )
    }

    /// `failed quota: NAME: must specify limits.cpu for: a,b; limits.memory for: a`
    fn unmet_quota(&self) -> Advice {
        let lists = self
            .cause
            .split("; ")
            .filter_map(|part| part.split_once(" for: "));
        let mut names = lists.flat_map(|(_, names)| names.split(','));
        let advice = match names.find(|name| !self.is_ours(name)) {
            Some(name) => format!("Give the container {name} those resources"),
            None => match self.resize() {
                Some(advice) => return advice,
                None => "Give every container those resources".to_owned(),
            },
        };
        self.see(&advice, &["describe", "resourcequota"])
    }

    fn limit_range(&self) -> Advice {
        let advice = match &self.rejection.limits {
            Ok(_) => "Change the app's resources, or the LimitRange".to_owned(),
            Err(reason) => format!("The LimitRanges cannot be read: {reason}"),
        };
        let resized = self.resize().filter(|_| self.rejection.limits.is_ok());
        resized.unwrap_or_else(|| self.see(&advice, &["describe", "limitrange"]))
    }

    /// The message has the name of each container that breaks a rule, in quotes.
    fn pod_security(&self) -> Advice {
        let is_named =
            |container: &&Container| self.cause.contains(&format!("{:?}", container.name));
        let (ours, others) = self.containers();
        let broken: Vec<&Container> = ours.into_iter().filter(is_named).collect();
        let app = others.iter().find(|app| app.security_context.is_some());
        let Some(app) = app.filter(|_| !broken.is_empty() && !others.iter().any(is_named)) else {
            let advice = "The app's own pod breaks the namespace's Pod Security level";
            let labels = ["get", "namespace", self.commands.namespace, "--show-labels"];
            return self.see(advice, &labels);
        };
        let mut context = json!(app.security_context);
        // A patch merges, so what the sidecar has beyond the app must be taken out by name.
        for container in &broken {
            add_removals(&mut context, &json!(container.security_context));
        }
        let patch = self
            .subject
            .template
            .set_in(&broken, "securityContext", &context);
        (
            format!("Give the sidecar the securityContext of {}", app.name),
            self.commands.change_spec(&self.subject.owner, patch, &[]),
        )
    }

    /// `None` if there is no sidecar, or no other size for it would help.
    fn resize(&self) -> Option<Advice> {
        let owner = &self.subject.owner;
        let pod = &self.subject.template;
        let (ours, mut others) = self.containers();
        others.retain(|other| pod.list_of(other) == "containers" || restarts_always(other));
        let sidecar = self
            .subject
            .setup
            .as_ref()
            .map(|setup| &setup.sidecar.container);
        if sidecar.is_none() && !owner.injects_by_label {
            return None;
        }
        let limits = self.rejection.limits.as_deref().unwrap_or_default();
        let size = sizing::fit(sidecar, &others, limits)?;
        let (requests, limits) = (
            sizing::as_list(&size.requests),
            sizing::as_list(&size.limits),
        );
        let annotations = [
            ("rtcfg.dvext.io/inject-requests", requests.as_str()),
            ("rtcfg.dvext.io/inject-limits", limits.as_str()),
        ];
        let has_it = if owner.injects_by_label {
            annotations
                .iter()
                .all(|(key, value)| pod.annotation(key) == Some(value))
        } else {
            ours.iter().all(|container| size.is_that_of(container))
        };
        if has_it {
            return None;
        }
        let patch = pod.set_in(&ours, "resources", &json!(size));
        Some((
            format!("Size the sidecar as `inject --requests {requests} --limits {limits}` does"),
            self.commands.change_spec(owner, patch, &annotations),
        ))
    }

    /// The sidecar and its init containers, then the others.
    fn containers(&self) -> (Vec<&Container>, Vec<&Container>) {
        let all = self.subject.template.all_containers();
        all.partition(|container| self.is_ours(&container.name))
    }

    fn is_ours(&self, container: &str) -> bool {
        let sidecar = self.subject.setup.as_ref().map(|setup| &setup.sidecar);
        // Under `exec`, the container is the app's.
        sidecar.is_some_and(|it| it.container.name == container && it.role == Role::Sidecar)
            || container.split('-').next() == Some("configurator")
    }

    /// How many pods of its current template the workload still has to create.
    fn missing_pods(&self) -> usize {
        let workload = &self.subject.owner.manifest;
        let count = |paths: [&str; 3]| {
            paths
                .iter()
                .find_map(|path| workload.pointer(path)?.as_u64())
        };
        let wanted = count([
            "/spec/replicas",
            "/status/desiredNumberScheduled",
            "/spec/parallelism",
        ]);
        let made = count([
            "/status/updatedReplicas",
            "/status/updatedNumberScheduled",
            "/status/active",
        ]);
        wanted.unwrap_or(1).saturating_sub(made.unwrap_or(0)).max(1) as usize
    }

    fn see(&self, advice: &str, kubectl: &[&str]) -> Advice {
        (
            advice.to_owned(),
            Remedy::See(self.commands.kubectl(kubectl)),
        )
    }
}

/// Sets to null each key that `current` has and `patch` lacks.
fn add_removals(patch: &mut Json, current: &Json) {
    for (key, value) in current.as_object().into_iter().flatten() {
        // Indexing adds a missing key, as null.
        let wanted = &mut patch[key];
        if wanted.is_object() {
            add_removals(wanted, value);
        }
    }
}

/// The amount of a quota's resource, rounded up.
fn quantity(resource: &str, amount: f64) -> String {
    const MEBIBYTE: f64 = 1024.0 * 1024.0;

    if resource.ends_with("cpu") {
        format!("{}m", (amount * 1000.0).round())
    } else if resource.ends_with("memory") || resource.ends_with("storage") {
        format!("{}Mi", (amount / MEBIBYTE).ceil())
    } else {
        amount.ceil().to_string()
    }
}
