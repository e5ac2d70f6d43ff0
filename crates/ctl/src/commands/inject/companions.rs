//! The objects that go with an injected workload: its ConfigMap, and its rights.

use configurator_api::name::MAX_NAME_BYTES;

use super::{
    ConfigFiles,
    manifest::{Node, map},
    problem::{Refusal, Warning},
    rights,
    rights::Reach,
    workload::Workload,
};

/// Marks a companion with the name of its workload. Later releases must be able to read it.
const INJECTED_FOR: &str = "rtcfg.dvext.io/injected-for";
const RBAC: &str = "rbac.authorization.k8s.io";
pub const SIDECAR_ROLE: &str = "configurator-sidecar";
const DEFAULT_ACCOUNT: &str = "default";

pub struct Companions<'a> {
    workload: &'a Workload,
    /// The workload's own, or else the one that it will be applied to, if that is known.
    namespace: Option<&'a str>,
}

impl<'a> Companions<'a> {
    pub fn of(workload: &'a Workload, default_namespace: Option<&'a str>) -> Self {
        Self {
            workload,
            namespace: workload.namespace.as_deref().or(default_namespace),
        }
    }

    /// The name of the ConfigMap, and of the binding to the sidecar's role.
    pub fn name(&self) -> String {
        format!("{}-configurator", self.workload.name)
    }

    pub fn build(
        &self,
        pod: &Node,
        config: &ConfigFiles,
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<Node>, Refusal> {
        if self.workload.name.is_empty() {
            return Err(Refusal::NoName);
        }
        if self.name().len() > MAX_NAME_BYTES {
            return Err(Refusal::NameTooLong);
        }
        let account = service_account(pod.get("spec"));
        let rules = rights::rules(config.services(), self.namespace, warnings)?;
        if account == DEFAULT_ACCOUNT && !rules.is_empty() {
            warnings.push(Warning::DefaultAccount);
        }

        let mut objects = vec![self.config_map(config), self.sidecar_binding(account)];
        for (reach, rules) in rules {
            objects.extend(self.role_and_binding(&reach, rules, account));
        }
        Ok(objects)
    }

    /// Whether an earlier run made this object for the workload.
    pub fn contains(&self, object: &Node) -> bool {
        let metadata = object.get("metadata");
        if metadata.at(&["annotations", INJECTED_FOR]).text() != Some(&self.workload.name) {
            return false;
        }
        match (metadata.name().contains(':'), self.namespace) {
            (true, Some(_)) => metadata.name() == self.name_elsewhere(),
            (true, None) => true,
            (false, _) => metadata.get("namespace").text() == self.workload.namespace.as_deref(),
        }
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

    fn sidecar_binding(&self, account: &str) -> Node {
        let role = role_ref("ClusterRole", SIDECAR_ROLE);
        self.binding(&self.name(), &Reach::OwnNamespace, role, account)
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

fn service_account(spec: &Node) -> &str {
    let name = spec.get("serviceAccountName").text();
    let deprecated_name = spec.get("serviceAccount").text();
    name.or(deprecated_name).unwrap_or(DEFAULT_ACCOUNT)
}

fn role_ref(kind: &str, name: &str) -> Node {
    map! {"apiGroup": RBAC, "kind": kind, "name": name}
}
