//! Spells the commands that findings offer, so that pasting one reaches the same cluster and namespace.

use std::collections::BTreeMap;

use configurator_api::{Key, WorkloadKind};
use serde_json::{Value as Json, json};

use super::{facts::Owner, finding::Remedy, json_patch};
use crate::cluster::ClusterOptions;

pub struct Commands<'a> {
    pub options: &'a ClusterOptions,
    pub namespace: &'a str,
}

impl<'a> Commands<'a> {
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        self.kubectl_in(Some(self.namespace), arguments)
    }

    pub fn kubectl_in(&self, namespace: Option<&str>, arguments: &[&str]) -> String {
        self.line("kubectl", "--context", namespace, arguments)
    }

    /// Upgrades the release from a checkout's chart, keeping the values that it was given.
    pub fn helm_upgrade(&self, release: &Key, extra: &[&str]) -> String {
        let upgrade = [
            "upgrade",
            &release.name,
            "deploy/chart",
            "--reset-then-reuse-values",
        ];
        let arguments = [&upgrade, extra].concat();
        self.line(
            "helm",
            "--kube-context",
            Some(&release.namespace),
            &arguments,
        )
    }

    /// A subcommand that reaches the cluster.
    pub fn configurator(&self, arguments: &[&str]) -> String {
        self.options.command_line(arguments)
    }

    /// A subcommand that needs no cluster.
    pub fn configurator_offline(&self, arguments: &[&str]) -> String {
        ClusterOptions::default().command_line(arguments)
    }

    pub fn edit_config_maps(&self, names: &[&str]) -> Remedy {
        Remedy::Fix(self.kubectl(&[&["edit", "configmap"], names].concat()))
    }

    /// Changes the pods' spec by a strategic merge patch. Where the label adds the sidecar, only `annotations` with
    /// the same effect can.
    pub fn change_spec(&self, owner: &Owner, patch: Json, annotations: &[(&str, &str)]) -> Remedy {
        let template = if !owner.injects_by_label {
            json!({"spec": patch})
        } else if annotations.is_empty() {
            return Remedy::See(self.manifest_of(owner));
        } else {
            let annotations: BTreeMap<&str, &str> = annotations.iter().copied().collect();
            json!({"metadata": {"annotations": annotations}})
        };
        self.change_template(owner, template)
    }

    /// Changes the pod template by a strategic merge patch.
    pub fn change_template(&self, owner: &Owner, template: Json) -> Remedy {
        let takes_patch = |kind: &WorkloadKind| kind.is_patchable() || kind.is_extension();
        let Some(kind) = owner.kind.filter(takes_patch) else {
            let patch = template.to_string();
            let filter = [
                "kubectl", "patch", "--local", "-f", "-", "-o", "yaml", "-p", &patch,
            ];
            return self.filter_manifest(owner, &shell_words::join(filter));
        };
        let mut patch = template;
        for &key in kind.template_path().iter().rev() {
            patch = json!({key: patch});
        }
        if kind.is_extension() {
            let patch = json_patch::from_strategic(&patch, &owner.manifest).to_string();
            return Remedy::Fix(self.kubectl(&[
                "patch",
                &owner.name,
                "--type",
                "json",
                "-p",
                &patch,
            ]));
        }
        Remedy::Fix(self.kubectl(&["patch", &owner.name, "-p", &patch.to_string()]))
    }

    /// Passes the owner's manifest through a command, and back into the cluster.
    pub fn filter_manifest(&self, owner: &Owner, filter: &str) -> Remedy {
        let get = self.manifest_of(owner);
        let put = match owner.kind {
            Some(kind) if kind.is_patchable() || kind.is_extension() => {
                self.kubectl(&["apply", "-f", "-"])
            }
            // A pod's spec cannot change, so the pod is deleted and made anew.
            Some(WorkloadKind::Pod) => self.kubectl(&["replace", "--force", "-f", "-"]),
            _ => return Remedy::See(get),
        };
        Remedy::Fix(format!("{get} | {filter} | {put}"))
    }

    pub fn replace_pods(&self, owner: &Owner) -> Remedy {
        match owner.kind {
            Some(kind) if kind.is_rolling() => {
                Remedy::Fix(self.kubectl(&["rollout", "restart", &owner.name]))
            }
            _ => Remedy::See(self.manifest_of(owner)),
        }
    }

    pub fn manifest_of(&self, owner: &Owner) -> String {
        self.kubectl(&["get", &owner.name, "-o", "yaml"])
    }

    fn line(
        &self,
        program: &str,
        context_flag: &str,
        namespace: Option<&str>,
        arguments: &[&str],
    ) -> String {
        let kubeconfig = self.options.kubeconfig.as_deref();
        let kubeconfig = kubeconfig.map(|path| path.to_string_lossy());
        let flags = [
            ("--kubeconfig", kubeconfig.as_deref()),
            (context_flag, self.options.context.as_deref()),
            ("-n", namespace),
        ];
        let mut words = vec![program];
        for (flag, value) in flags {
            if let Some(value) = value {
                words.extend([flag, value]);
            }
        }
        words.extend(arguments);
        shell_words::join(words)
    }
}
