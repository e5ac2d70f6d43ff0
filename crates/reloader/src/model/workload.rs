//! What is kept of a workload.

use std::{collections::BTreeMap, time::Duration};

use configurator_api::{
    WorkloadKind,
    window::{Freeze, Schedule},
};
use configurator_util::{
    text::{quoted, suggest},
    time::parse_duration,
};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;

use super::{
    pod_template::{PodTemplate, annotations_of},
    record::{RECORD_ANNOTATION, REPLACES_ANNOTATION, SeenRecord, StoredFormatError, parse_stored},
    rollout::{RolloutLimit, RolloutSpec, WorkloadStatus},
    rule::ReloadRule,
};
use crate::{
    kind::{SourceId, SourceType, WorkloadId},
    options::ReloaderOptions,
};

const ROLLOUT_STRATEGY_ANNOTATION: &str = "reloader.stakater.com/rollout-strategy";
const WINDOW_ANNOTATION: &str = "rtcfg.dvext.io/reload-window";
/// Kubernetes' default for `progressDeadlineSeconds`. It also serves for the kinds that have no such field.
const DEFAULT_PROGRESS_DEADLINE: Duration = Duration::from_secs(600);

pub struct Workload {
    pub id: WorkloadId,
    pub uid: String,
    pub resource_version: String,
    /// To the second, rounded down.
    pub created: Timestamp,
    pub handling: Handling,
    pub rules: BTreeMap<SourceType, ReloadRule>,
    /// The record in its annotation.
    pub record: Option<SeenRecord>,
    pub pause: PauseState,
    /// For how long a change pauses it, so that more changes can join the same rollout.
    pub pause_period: Option<Duration>,
    /// When it may be rolled. `None` if its annotation cannot be read: a typo must not roll it at noon.
    pub schedule: Option<Schedule>,
    /// Whether its controller is still replacing pods.
    pub is_rolling_out: bool,
    /// Why its controller would not replace all pods for a new template.
    pub rollout_limit: Option<RolloutLimit>,
    /// For how long a rollout may count against `--max-concurrent`.
    pub progress_deadline: Duration,
    /// What is wrong with its annotations, each after the name of the annotation. The rest still counts.
    pub problems: Vec<String>,
}

/// What the reloader does with a workload when one of its sources changes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Handling {
    /// Marks the pod template. The workload's controller does the rest.
    MarkTemplate,
    /// Restarts the pods of an Argo Rollout without a new revision.
    RestartPods,
    /// Starts a Job from a CronJob.
    StartJob,
    /// Lets the change pass, since the CronJob is suspended.
    SkipSuspended,
    /// Waits, since the CronJob may not run beside the Job that it is running now.
    WaitForRunningJob,
    /// Deletes a Job and creates it again.
    RecreateJob,
    /// This is the backup of a Job that is being recreated. It is restored without waiting for a change.
    RestoreJob,
    /// Nothing, since a newer version of this program wrote the record.
    LeaveAlone,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PauseState {
    NotPaused,
    /// Somebody else paused it, and only they may resume it.
    PausedByUser,
    PausedByReloader {
        since: Timestamp,
    },
    /// Somebody ended our pause early. The annotation that is left would make their next pause look like ours.
    ResumedEarly,
}

impl PauseState {
    pub fn is_paused(self) -> bool {
        matches!(self, Self::PausedByUser | Self::PausedByReloader { .. })
    }
}

impl Workload {
    /// Returns `None` for a workload that is of no concern to the reloader.
    pub fn parse(
        id: WorkloadId,
        json: &str,
        options: &ReloaderOptions,
    ) -> serde_json::Result<Option<Self>> {
        let object: WorkloadObject = serde_json::from_str(json)?;
        let mut owners = object.metadata.owner_references.iter().flatten();
        // A CronJob's Jobs inherit its pod template, and a change must not run its whole history again.
        if object.metadata.deletion_timestamp.is_some()
            || owners.any(|owner| owner.kind == "CronJob")
        {
            return Ok(None);
        }
        let mut problems = Vec::new();
        let rules = object.rules(options, &mut problems);
        let mut handling = object.handling(id.kind, &mut problems);
        let record = object.record().unwrap_or_else(|error| {
            let consequence = match error {
                StoredFormatError::Newer(_) => {
                    handling = Handling::LeaveAlone;
                    ", so this workload is left alone"
                }
                StoredFormatError::Damaged(_) => "; it will be written anew",
            };
            problems.push(format!("{RECORD_ANNOTATION}: {error}{consequence}"));
            None
        });
        let mut pause_period = None;
        let mut pause = PauseState::NotPaused;
        if id.kind == WorkloadKind::Deployment {
            pause_period = object.pause_period(&options.annotations.pause_period, &mut problems);
            pause = object.pause_state(&options.annotations.paused_at, &mut problems);
        }

        let has_unfinished_work = handling == Handling::RestoreJob
            || matches!(pause, PauseState::PausedByReloader { .. });
        if rules.is_empty() && record.is_none() && !has_unfinished_work {
            return Ok(None);
        }
        Ok(Some(Self {
            schedule: object.schedule(&mut problems),
            is_rolling_out: object.is_rolling_out(id.kind),
            rollout_limit: object.rollout_limit(pause),
            progress_deadline: object.progress_deadline(),
            id,
            created: object
                .metadata
                .creation_timestamp
                .map(|time| time.0)
                .unwrap_or_default(),
            uid: object.metadata.uid.unwrap_or_default(),
            resource_version: object.metadata.resource_version.unwrap_or_default(),
            handling,
            rules,
            record,
            pause,
            pause_period,
            problems,
        }))
    }

    /// The first moment from `time` on at which its windows allow a roll, if there is one.
    pub fn next_roll_time(&self, time: Timestamp) -> Option<Timestamp> {
        Some(self.schedule.as_ref()?.next_open(time))
    }

    pub fn awaited_freeze(&self, time: Timestamp) -> Option<&Freeze> {
        self.schedule.as_ref()?.awaited_freeze(time)
    }

    pub fn may_roll_at(&self, time: Timestamp) -> bool {
        let schedule = self.schedule.as_ref();
        schedule.is_some_and(|schedule| schedule.is_open(time))
    }

    pub fn follows(&self, source: &SourceId) -> bool {
        if self.id.key.namespace != source.key.namespace {
            return false;
        }
        let rule = self.rules.get(&source.source_type);
        rule.is_some_and(|rule| rule.covers(&source.key.name))
    }
}

#[derive(Deserialize)]
struct WorkloadObject {
    metadata: ObjectMeta,
    spec: WorkloadSpec,
    #[serde(default)]
    status: WorkloadStatus,
}

/// Has the fields of all the kinds.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WorkloadSpec {
    template: PodTemplate,
    job_template: Option<JobTemplate>,
    paused: bool,
    suspend: bool,
    concurrency_policy: String,
    progress_deadline_seconds: Option<u32>,
    #[serde(flatten)]
    rollout: RolloutSpec,
}

#[derive(Deserialize)]
struct JobTemplate {
    spec: Box<WorkloadSpec>,
}

impl WorkloadObject {
    fn annotation(&self, name: &str) -> Option<&str> {
        annotations_of(&self.metadata).get(name).map(String::as_str)
    }

    fn pod_template(&self) -> &PodTemplate {
        match &self.spec.job_template {
            Some(job) => &job.spec.template,
            None => &self.spec.template,
        }
    }

    fn rules(
        &self,
        options: &ReloaderOptions,
        problems: &mut Vec<String>,
    ) -> BTreeMap<SourceType, ReloadRule> {
        let annotations = annotations_of(&self.metadata);
        let template = self.pod_template();
        let mut rules = BTreeMap::new();
        for &source_type in &options.scope.source_types {
            if let Some(rule) =
                ReloadRule::parse(source_type, annotations, template, options, problems)
            {
                rules.insert(source_type, rule);
            }
        }
        rules
    }

    fn record(&self) -> Result<Option<SeenRecord>, StoredFormatError> {
        let Some(text) = self.annotation(RECORD_ANNOTATION) else {
            return Ok(None);
        };
        let record: SeenRecord = parse_stored(text)?;
        if Some(&record.uid) != self.metadata.uid.as_ref() {
            return Ok(None);
        }
        Ok(Some(record))
    }

    fn handling(&self, kind: WorkloadKind, problems: &mut Vec<String>) -> Handling {
        match kind {
            WorkloadKind::CronJob => self.cron_job_handling(),
            WorkloadKind::Job if self.annotation(REPLACES_ANNOTATION).is_some() => {
                Handling::RestoreJob
            }
            WorkloadKind::Job => Handling::RecreateJob,
            WorkloadKind::Rollout => self.argo_rollout_handling(problems),
            _ => Handling::MarkTemplate,
        }
    }

    fn cron_job_handling(&self) -> Handling {
        if self.spec.suspend {
            Handling::SkipSuspended
        } else if self.spec.concurrency_policy == "Forbid" && self.status.has_running_jobs() {
            Handling::WaitForRunningJob
        } else {
            Handling::StartJob
        }
    }

    fn argo_rollout_handling(&self, problems: &mut Vec<String>) -> Handling {
        // A Rollout with `workloadRef` has no template of its own to mark.
        if !self.spec.template.has_containers() {
            return Handling::RestartPods;
        }
        match self.annotation(ROLLOUT_STRATEGY_ANNOTATION) {
            Some("restart") => Handling::RestartPods,
            Some("rollout") | None => Handling::MarkTemplate,
            Some(unknown) => {
                let hint = suggest(unknown, ["rollout", "restart"]);
                let message = format!("{} is unknown; {hint}", quoted(unknown));
                problems.push(format!("{ROLLOUT_STRATEGY_ANNOTATION}: {message}"));
                Handling::MarkTemplate
            }
        }
    }

    fn schedule(&self, problems: &mut Vec<String>) -> Option<Schedule> {
        let on_template = self.pod_template().annotations().get(WINDOW_ANNOTATION);
        let text = self
            .annotation(WINDOW_ANNOTATION)
            .or(on_template.map(String::as_str));
        match text.unwrap_or_default().parse() {
            Ok(schedule) => Some(schedule),
            Err(error) => {
                let message = format!("{error}. Nothing is rolled until that is corrected");
                problems.push(format!("{WINDOW_ANNOTATION}: {message}"));
                None
            }
        }
    }

    fn pause_period(&self, annotation: &str, problems: &mut Vec<String>) -> Option<Duration> {
        match parse_duration(self.annotation(annotation)?) {
            Ok(Duration::ZERO) => None,
            Ok(period) => Some(period),
            Err(error) => {
                problems.push(format!("{annotation}: {error}"));
                None
            }
        }
    }

    fn pause_state(&self, annotation: &str, problems: &mut Vec<String>) -> PauseState {
        match (self.spec.paused, self.annotation(annotation)) {
            (false, None) => PauseState::NotPaused,
            (false, Some(_)) => PauseState::ResumedEarly,
            (true, None | Some("")) => PauseState::PausedByUser,
            (true, Some(paused_at)) => {
                let since = paused_at.parse().unwrap_or_else(|_| {
                    let message =
                        format!("{} is not a time, so the pause ends now", quoted(paused_at));
                    problems.push(format!("{annotation}: {message}"));
                    Timestamp::UNIX_EPOCH
                });
                PauseState::PausedByReloader { since }
            }
        }
    }

    fn is_rolling_out(&self, kind: WorkloadKind) -> bool {
        let generation = self.metadata.generation.unwrap_or_default();
        !self.spec.paused
            && !self
                .status
                .is_rolled_out(kind, &self.spec.rollout, generation)
    }

    fn rollout_limit(&self, pause: PauseState) -> Option<RolloutLimit> {
        match pause {
            PauseState::PausedByReloader { .. } => Some(RolloutLimit::PausedByReloader),
            _ if self.spec.paused => Some(RolloutLimit::PausedByUser),
            _ => self.spec.rollout.limit(),
        }
    }

    fn progress_deadline(&self) -> Duration {
        match self.spec.progress_deadline_seconds {
            Some(seconds) => Duration::from_secs(seconds.into()),
            None => DEFAULT_PROGRESS_DEADLINE,
        }
    }
}
