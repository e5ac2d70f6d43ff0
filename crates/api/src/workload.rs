//! The kinds of object that run pods. `set`, `doctor`, `inject` and the reloader all know them from here.

use kube_core::{ApiResource, GroupVersionKind};
use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

const KRUISE: &str = "apps.kruise.io";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumIter, IntoStaticStr)]
pub enum WorkloadKind {
    Deployment,
    StatefulSet,
    DaemonSet,
    ReplicaSet,
    Job,
    CronJob,
    ReplicationController,
    /// Of Argo Rollouts.
    Rollout,
    /// Of OpenKruise, like the next two.
    CloneSet,
    #[strum(serialize = "StatefulSet")]
    KruiseStatefulSet,
    #[strum(serialize = "DaemonSet")]
    KruiseDaemonSet,
    /// Of OpenShift.
    DeploymentConfig,
    /// Of KEDA.
    ScaledJob,
    Pod,
}

struct Names {
    /// kubectl's short name, or else its usual one.
    short: &'static str,
    group: &'static str,
    version: &'static str,
}

impl WorkloadKind {
    fn names(self) -> Names {
        let (short, group, version) = match self {
            Self::Deployment => ("deploy", "apps", "v1"),
            Self::StatefulSet => ("sts", "apps", "v1"),
            Self::DaemonSet => ("ds", "apps", "v1"),
            Self::ReplicaSet => ("rs", "apps", "v1"),
            Self::Job => ("job", "batch", "v1"),
            Self::CronJob => ("cj", "batch", "v1"),
            Self::ReplicationController => ("rc", "", "v1"),
            Self::Rollout => ("ro", "argoproj.io", "v1alpha1"),
            Self::CloneSet => ("clone", KRUISE, "v1alpha1"),
            Self::KruiseStatefulSet => ("asts", KRUISE, "v1beta1"),
            Self::KruiseDaemonSet => ("ads", KRUISE, "v1alpha1"),
            Self::DeploymentConfig => ("dc", "apps.openshift.io", "v1"),
            Self::ScaledJob => ("sj", "keda.sh", "v1alpha1"),
            Self::Pod => ("po", "", "v1"),
        };
        Names {
            short,
            group,
            version,
        }
    }

    /// The keys that lead to the mapping with the pod's `metadata` and `spec`.
    pub fn template_path(self) -> &'static [&'static str] {
        match self {
            Self::Pod => &[],
            Self::CronJob => &["spec", "jobTemplate", "spec", "template"],
            Self::ScaledJob => &["spec", "jobTargetRef", "template"],
            _ => &["spec", "template"],
        }
    }

    /// Whether it replaces its pods when its template changes, and `kubectl rollout` works on it.
    pub fn is_rolling(self) -> bool {
        matches!(self, Self::Deployment | Self::StatefulSet | Self::DaemonSet)
    }

    /// Whether `kubectl patch` of its template reaches its pods, now or at its next run.
    pub fn is_patchable(self) -> bool {
        self.is_rolling() || self == Self::CronJob
    }

    /// Whether it is an addition to Kubernetes. Each of those takes a changed template, but no strategic merge patch.
    pub fn is_extension(self) -> bool {
        self.names().group.contains('.')
    }

    /// The kind of a manifest with this `apiVersion` and `kind`, in any version.
    pub fn of_manifest(api_version: &str, kind: &str) -> Option<Self> {
        let group = api_version
            .split_once('/')
            .map_or("", |(group, _version)| group);
        Self::iter().find(|known| known.names().group == group && known.name() == kind)
    }

    /// The kind that kubectl takes `word` for: `deploy`, `Deployment`, `deployments.apps`, `deployment.v1.apps`.
    pub fn called(word: &str) -> Option<Self> {
        let word = word.to_ascii_lowercase();
        Self::iter().find(|kind| kind.is_called(&word))
    }

    fn is_called(self, word: &str) -> bool {
        let Names {
            short,
            group,
            version,
            ..
        } = self.names();
        let name = match word.split_once('.') {
            None => word,
            Some((name, rest)) if rest == group || rest == format!("{version}.{group}") => name,
            Some(_) => return false,
        };
        name.eq_ignore_ascii_case(self.name()) || name == self.plural() || name == short
    }

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The word by which kubectl finds it.
    pub fn singular(self) -> String {
        let word = self.name().to_ascii_lowercase();
        match self {
            Self::KruiseStatefulSet | Self::KruiseDaemonSet => format!("{word}.{KRUISE}"),
            _ => word,
        }
    }

    pub fn plural(self) -> String {
        format!("{}s", self.name().to_ascii_lowercase())
    }

    pub fn resource(self) -> ApiResource {
        let names = self.names();
        let kind = GroupVersionKind::gvk(names.group, names.version, self.name());
        ApiResource::from_gvk_with_plural(&kind, &self.plural())
    }
}
