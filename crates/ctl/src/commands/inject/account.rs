//! Chooses the pod's service account, so that `default`, which any pod may have, never gets the rights to a source.
//!
//! A pod that leaves `default` also leaves its image pull secrets, its bindings and its identity in a cloud.

use super::{
    companions::Companions,
    manifest::{Node, ShapeError},
    neighbours::{ByNamespace, Neighbours, namespace_of},
    problem::{Refusal, Warning},
};

pub const DEFAULT_ACCOUNT: &str = "default";
/// The account that was given to the pod, and then each `field=value` that it replaced. Later releases must be able to read it.
const INJECTED_ACCOUNT: &str = "rtcfg.dvext.io/injected-account";
/// The API server fills each from the other, so `kubectl apply` can take an account back only if it has written both.
const FIELDS: [&str; 2] = ["serviceAccountName", "serviceAccount"];
const AUTOMOUNT: &str = "automountServiceAccountToken";
const PULL_SECRETS: &str = "imagePullSecrets";
/// What a pod gets from its account, whatever that is called.
pub const INHERITED_FIELDS: [&str; 2] = [PULL_SECRETS, AUTOMOUNT];

/// What decides the account of one workload.
pub struct Circumstances<'a> {
    /// By `--service-account`.
    pub given: Option<&'a str>,
    /// The one that an earlier run gave it.
    pub earlier: Option<String>,
    /// Whether the workload was read from a cluster, so that the manifests are not all that goes with it.
    pub is_running: bool,
    pub default: DefaultAccount<'a>,
}

pub enum Account {
    Existing(String),
    /// One of the workload's own, which is to be made.
    New,
}

impl Circumstances<'_> {
    /// For a pod whose config has sources.
    pub fn choose(
        &self,
        pod: &Node,
        companions: &Companions,
        warnings: &mut Vec<Warning>,
    ) -> Result<Account, Refusal> {
        let wanted = self.given.unwrap_or(of_pod(pod));
        if wanted != DEFAULT_ACCOUNT {
            return Ok(Account::Existing(wanted.to_owned()));
        }
        if self.given.is_some() {
            return Err(Refusal::DefaultAccountGiven);
        }
        if self.earlier == Some(companions.name()) {
            // To write it again would drop what it has from a `default` that is not among these manifests.
            if self.is_running {
                return Ok(Account::Existing(companions.name()));
            }
            return Ok(Account::New);
        }
        if let Some(loss) = self.default.possible_loss(pod.get("spec"), self.is_running) {
            let account = &companions.workload.name;
            return Err(Refusal::NeedsOwnAccount {
                loss,
                account: account.clone(),
                command: copy_command(&companions.kubectl(), account),
            });
        }
        warnings.push(Warning::OwnAccount(companions.name()));
        Ok(Account::New)
    }
}

/// What the manifests tell of the account `default` in a workload's namespace.
pub struct DefaultAccount<'a> {
    pub object: Option<&'a Node>,
    /// The name of a binding that gives it rights.
    binding: Option<&'a String>,
}

/// The same for all namespaces.
#[derive(Default)]
pub struct DefaultAccounts {
    objects: ByNamespace<Node>,
    bindings: ByNamespace<String>,
}

impl DefaultAccounts {
    pub fn among(neighbours: &Neighbours) -> Self {
        let mut found = Self::default();
        for account in neighbours.of_kind("ServiceAccount") {
            if account.get("metadata").name() == DEFAULT_ACCOUNT {
                found.objects.push(namespace_of(account), account.clone());
            }
        }
        let bindings = neighbours.of_kind("RoleBinding");
        for binding in bindings.chain(neighbours.of_kind("ClusterRoleBinding")) {
            for subject in binding.get("subjects").items() {
                if subject.get("kind").text() == Some("ServiceAccount")
                    && subject.name() == DEFAULT_ACCOUNT
                {
                    let home = subject.get("namespace").text().or(namespace_of(binding));
                    found
                        .bindings
                        .push(home, binding.get("metadata").name().to_owned());
                }
            }
        }
        found
    }

    pub fn of(&self, namespace: Option<&str>) -> DefaultAccount<'_> {
        DefaultAccount {
            object: self.objects.first_in(namespace),
            binding: self.bindings.first_in(namespace),
        }
    }
}

impl DefaultAccount<'_> {
    /// What the pod could lose on another account, if anything.
    fn possible_loss(&self, spec: &Node, is_running: bool) -> Option<String> {
        let uses_token = self.app_has_token(spec);
        if uses_token && let Some(name) = self.binding {
            return Some(format!("the rights of the binding `{name}`"));
        }
        if let Some(annotation) = self.foreign_annotation() {
            return Some(format!("what the annotation {annotation} gives it"));
        }
        let knows_pull_secrets =
            self.object.is_some() || !spec.get(PULL_SECRETS).items().is_empty();
        if is_running && (uses_token || !knows_pull_secrets) {
            return Some(
                "any rights and image pull secrets that `default` has in the cluster".to_owned(),
            );
        }
        None
    }

    fn app_has_token(&self, spec: &Node) -> bool {
        let is_turned_off = match self.object {
            Some(account) if spec.get(AUTOMOUNT).is_null() => account.get(AUTOMOUNT).is_false(),
            _ => spec.get(AUTOMOUNT).is_false(),
        };
        let mut volumes = spec.get("volumes").items().iter();
        !is_turned_off || volumes.any(projects_token)
    }

    /// Clouds tie an identity to an account by an annotation, and trust it only under that account's name.
    fn foreign_annotation(&self) -> Option<&str> {
        let annotations = self.object?.at(&["metadata", "annotations"]).entries();
        let mut keys = annotations.iter().filter_map(|(key, _)| key.text());
        keys.find(|key| !key.starts_with("kubectl.kubernetes.io/"))
    }
}

fn projects_token(volume: &Node) -> bool {
    let mut sources = volume.at(&["projected", "sources"]).items().iter();
    sources.any(|source| source.has("serviceAccountToken"))
}

pub fn of_pod(pod: &Node) -> &str {
    let mut names = FIELDS
        .iter()
        .filter_map(|field| pod.get("spec").get(field).text());
    names.next().unwrap_or(DEFAULT_ACCOUNT)
}

/// A line for a shell that makes an account with the settings of `default`, though not with its bindings.
pub fn copy_command(kubectl: &str, name: &str) -> String {
    let rename = format!("s/^  name: default$/  name: {name}/");
    let rename = shell_words::quote(&rename);
    format!("{kubectl} get serviceaccount default -o yaml | sed {rename} | {kubectl} create -f -")
}

/// Has the pod run as `account`, in a way that [`restore`] can undo.
pub fn assign(pod: &mut Node, account: &str) -> Result<(), ShapeError> {
    if of_pod(pod) == account {
        return Ok(());
    }
    let mut record = vec![account.to_owned()];
    let spec = pod.ensure_map("spec")?;
    for field in FIELDS {
        if let Some(original) = spec.get(field).text() {
            record.push(format!("{field}={original}"));
        }
        spec.set(field, account);
    }
    let annotations = pod.ensure_map("metadata")?.ensure_map("annotations")?;
    annotations.set(INJECTED_ACCOUNT, record.join(","));
    Ok(())
}

/// Gives the pod its original account back, and tells which one it leaves. One that its owner has chosen since stays.
pub fn restore(pod: &mut Node) -> Option<String> {
    let annotations = pod.at_mut(&["metadata", "annotations"])?;
    let record = annotations.get(INJECTED_ACCOUNT).text()?.to_owned();
    annotations.remove(INJECTED_ACCOUNT);

    let mut parts = record.split(',');
    let assigned = parts.next()?;
    if of_pod(pod) != assigned {
        return None;
    }
    let originals: Vec<_> = parts.filter_map(|part| part.split_once('=')).collect();
    let spec = pod.get_mut("spec")?;
    for field in FIELDS {
        match originals.iter().find(|(name, _)| *name == field) {
            Some((_, original)) => spec.set(field, *original),
            None => spec.remove(field),
        }
    }
    Some(assigned.to_owned())
}
