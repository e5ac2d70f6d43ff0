//! The objects that go with an injected workload: its ConfigMap, its rights, and perhaps an account.

use configurator_api::name::MAX_NAME_BYTES;

use super::{
    ConfigFiles, account,
    account::{Account, Circumstances, DefaultAccount},
    manifest::{Node, map},
    problem::{Refusal, Warning},
    rights,
    rights::Reach,
    sidecar, workload,
    workload::Workload,
};

/// Marks a companion with the name of its workload. Later releases must be able to read it.
pub const INJECTED_FOR: &str = "rtcfg.dvext.io/injected-for";
const RBAC: &str = "rbac.authorization.k8s.io";
pub const MINIMAL_ROLE: &str = "configurator-sidecar-minimal";
/// For a sidecar without `--pod-info`. It also allows reading the namespace's Pods.
pub const POD_WATCHING_ROLE: &str = "configurator-sidecar";

pub struct Companions<'a> {
    pub workload: &'a Workload,
    /// The workload's own, or else the one that it will be applied to, if that is known.
    pub namespace: Option<&'a str>,
}

/// What ties a companion to its workload. Each starts with the workload's name.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    /// With the namespace that both name.
    Beside(String, Option<String>),
    /// With the companion's name, which holds the workload's namespace, or `None` for any.
    Elsewhere(String, Option<String>),
}

impl Mark {
    /// Empty unless an earlier run made the object.
    pub fn all_of(object: &Node) -> Vec<Self> {
        let metadata = object.get("metadata");
        let Some(workload) = metadata.at(&["annotations", INJECTED_FOR]).text() else {
            return Vec::new();
        };
        if metadata.name().contains(':') {
            let names = [Some(metadata.name().to_owned()), None];
            return names
                .map(|name| Self::Elsewhere(workload.to_owned(), name))
                .into();
        }
        let namespace = metadata.get("namespace").text().map(str::to_owned);
        vec![Self::Beside(workload.to_owned(), namespace)]
    }
}

impl<'a> Companions<'a> {
    pub fn of(workload: &'a Workload, default_namespace: Option<&'a str>) -> Self {
        Self {
            workload,
            namespace: workload.namespace.as_deref().or(default_namespace),
        }
    }

    /// The name of the ConfigMap, and of the workload's own account.
    pub fn name(&self) -> String {
        format!("{}-configurator", self.workload.name)
    }

    /// The start of a command for the workload's namespace.
    pub fn kubectl(&self) -> String {
        match self.namespace {
            Some(namespace) => shell_words::join(["kubectl", "-n", namespace]),
            None => "kubectl".to_owned(),
        }
    }

    /// The command that deletes the binding to [`POD_WATCHING_ROLE`], which an earlier release made. The role of a
    /// binding cannot change, so today's has another name.
    pub fn delete_old_binding(&self) -> String {
        let name = self.name();
        format!(
            "{} delete rolebinding {}",
            self.kubectl(),
            shell_words::quote(&name)
        )
    }

    /// Also has the pod run as the account that gets the rights.
    pub fn build(
        &self,
        pod: &mut Node,
        config: &ConfigFiles,
        circumstances: &Circumstances,
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<Node>, Refusal> {
        if self.workload.name.is_empty() {
            return Err(Refusal::NoName);
        }
        if self.name().len() > MAX_NAME_BYTES {
            return Err(Refusal::NameTooLong);
        }
        let rules = rights::rules(config.services(), self.namespace, warnings)?;
        let mut objects = vec![self.config_map(config)];
        if !rules.is_empty() {
            match circumstances.choose(pod, self, warnings)? {
                Account::Existing(name) => account::assign(pod, &name)?,
                Account::New => {
                    objects.push(self.account_like(&circumstances.default));
                    account::assign(pod, &self.name())?;
                }
            }
        } else if let Some(given) = circumstances.given {
            account::assign(pod, given)?;
        }

        let account = account::of_pod(pod);
        objects.push(self.sidecar_binding(account));
        for (reach, rules) in rules {
            objects.extend(self.role_and_binding(&reach, rules, account));
        }
        Ok(objects)
    }

    /// An earlier run made an object for the workload if [`Mark::all_of`] gives one of these.
    pub fn marks(&self) -> [Mark; 2] {
        let name = &self.workload.name;
        let elsewhere = self.namespace.map(|_| self.name_elsewhere());
        [
            Mark::Beside(name.clone(), self.workload.namespace.clone()),
            Mark::Elsewhere(name.clone(), elsewhere),
        ]
    }

    fn config_map(&self, config: &ConfigFiles) -> Node {
        let files = config.files().iter();
        let data = files.map(|(key, text)| (key.as_str().into(), text.as_str().into()));
        map! {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": self.metadata(&self.name(), &Reach::OwnNamespace),
            "data": Node::Map(data.collect()),
        }
    }

    fn account_like(&self, default: &DefaultAccount) -> Node {
        let mut own = map! {
            "apiVersion": "v1",
            "kind": "ServiceAccount",
            "metadata": self.metadata(&self.name(), &Reach::OwnNamespace),
        };
        for field in account::INHERITED_FIELDS {
            if let Some(original) = default.object
                && original.has(field)
            {
                own.set(field, original.get(field).clone());
            }
        }
        own
    }

    fn sidecar_binding(&self, account: &str) -> Node {
        let role = role_ref("ClusterRole", MINIMAL_ROLE);
        let name = format!("{}-sidecar", self.name());
        self.binding(&name, &Reach::OwnNamespace, role, account)
    }

    fn role_and_binding(&self, reach: &Reach, rules: Vec<Node>, account: &str) -> [Node; 2] {
        let (kind, name) = match reach {
            Reach::OwnNamespace => ("Role", format!("{}-sources", self.name())),
            Reach::OtherNamespace(_) => ("Role", self.name_elsewhere()),
            Reach::Cluster => ("ClusterRole", self.name_elsewhere()),
        };
        let role = map! {
            "apiVersion": format!("{RBAC}/v1"),
            "kind": kind,
            "metadata": self.metadata(&name, reach),
            "rules": rules,
        };
        [
            role,
            self.binding(&name, reach, role_ref(kind, &name), account),
        ]
    }

    fn binding(&self, name: &str, reach: &Reach, role: Node, account: &str) -> Node {
        let kind = match reach {
            Reach::Cluster => "ClusterRoleBinding",
            Reach::OwnNamespace | Reach::OtherNamespace(_) => "RoleBinding",
        };
        // Without a namespace, a subject is in that of its binding, wherever that is applied.
        let mut subject = map! {"kind": "ServiceAccount", "name": account};
        if *reach != Reach::OwnNamespace
            && let Some(namespace) = self.namespace
        {
            subject.set("namespace", namespace);
        }
        map! {
            "apiVersion": format!("{RBAC}/v1"),
            "kind": kind,
            "metadata": self.metadata(name, reach),
            "roleRef": role,
            "subjects": vec![subject],
        }
    }

    fn metadata(&self, name: &str, reach: &Reach) -> Node {
        let namespace = match reach {
            Reach::OwnNamespace => self.workload.namespace.as_ref(),
            Reach::OtherNamespace(namespace) => Some(namespace),
            Reach::Cluster => None,
        };
        let mut metadata = map! {"name": name};
        if let Some(namespace) = namespace {
            metadata.set("namespace", namespace.as_str());
        }
        let mut annotations = map! {};
        annotations.set(INJECTED_FOR, self.workload.name.as_str());
        metadata.set("annotations", annotations);
        metadata
    }

    /// Outside its namespace, the workload's name alone could be another's.
    fn name_elsewhere(&self) -> String {
        let namespace = self.namespace.unwrap_or_default();
        format!("configurator:{namespace}:{}", self.workload.name)
    }
}

/// Whether an earlier run made this object, for any workload.
pub fn is_companion(object: &Node) -> bool {
    object.at(&["metadata", "annotations"]).has(INJECTED_FOR)
}

/// Whether the pod has a sidecar of an earlier release, which watches its Pod.
pub fn has_pod_watching_sidecar(pod: &Node) -> bool {
    let containers = workload::all_containers(pod.get("spec"));
    let own = containers.filter(|container| sidecar::is_own_container(container));
    let mut flags = own.flat_map(|container| container.get("args").items());
    let is_pod_info = |flag: &Node| {
        flag.text()
            .is_some_and(|flag| flag.starts_with("--pod-info"))
    };
    sidecar::is_injected(pod) && !flags.any(is_pod_info)
}

fn role_ref(kind: &str, name: &str) -> Node {
    map! {"apiGroup": RBAC, "kind": kind, "name": name}
}
