//! Finds the container that runs the sidecar, and reads its command line.

use configurator_config::Role;
use k8s_openapi::api::core::v1::Container;

use super::pod::{Pod, has_our_image, has_variable};
use crate::commands::inject::JOURNAL_PATH;

const PROGRAM: &str = "configurator";

#[derive(Clone, Debug)]
pub struct Sidecar {
    pub container: Container,
    pub role: Role,
    /// The words after the program's name, up to the child's command line.
    arguments: Vec<String>,
}

impl Sidecar {
    /// `None` also if a script starts it, since its flags are then out of sight.
    pub fn find(pod: &Pod) -> Option<Self> {
        pod.all_containers().find_map(Self::in_container)
    }

    pub fn in_container(container: &Container) -> Option<Self> {
        let command = container.command.as_deref().unwrap_or_default();
        let words = [command, container.args.as_deref().unwrap_or_default()].concat();
        let is_program = |word: &String| word.rsplit('/').next() == Some(PROGRAM);
        let is_ours = has_our_image(container) || container.name == PROGRAM;
        let arguments = if is_ours && command.is_empty() {
            &words[..]
        } else {
            // Something like tini may come first.
            &words[words.iter().position(is_program)? + 1..]
        };
        let role = match arguments.first()?.as_str() {
            "exec" => Role::Parent,
            first if first == "run" || first.starts_with('-') => Role::Sidecar,
            _ => return None,
        };
        let own_arguments = arguments.iter().take_while(|word| *word != "--");
        let sidecar = Self {
            container: container.clone(),
            role,
            arguments: own_arguments.cloned().collect(),
        };
        sidecar.has_flag("config").then_some(sidecar)
    }

    pub fn has_flag(&self, name: &str) -> bool {
        !self.values_of(name).is_empty()
    }

    /// The values of a flag, which may have one dash or two, and its value after `=` or as the next word.
    pub fn values_of(&self, name: &str) -> Vec<&str> {
        let mut values = Vec::new();
        let mut words = self.arguments.iter();
        while let Some(word) = words.next() {
            let Some(flag) = word.strip_prefix("--").or(word.strip_prefix('-')) else {
                continue;
            };
            match flag.split_once('=') {
                Some((given, value)) if given == name => values.push(value),
                None if flag == name => values.extend(words.next().map(String::as_str)),
                _ => {}
            }
        }
        values
    }

    pub fn state_dir(&self) -> &str {
        let given = self.values_of("state-dir").pop();
        given.unwrap_or(JOURNAL_PATH)
    }

    pub fn watches_its_pod(&self) -> bool {
        !self.has_flag("pod-info")
    }

    /// Whether it reaches the cluster as the pod's service account.
    pub fn uses_service_account(&self) -> bool {
        let has_kubeconfig =
            self.has_flag("kubeconfig") || has_variable(&self.container, "KUBECONFIG");
        !has_kubeconfig && !self.has_flag("generics")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_sidecar_is_known_by_its_command_line() {
        let ours = "registry.example:5000/configurator:1";
        let table = [
            (ours, "", "run --config=/a --config /b", Some("/a /b")),
            (ours, "", "-config /a -podname x", Some("/a")),
            ("redis", "/c/configurator run", "--config=/a", Some("/a")),
            (
                "app",
                "tini -- /c/configurator",
                "exec --config /a -- app --config /b",
                Some("/a"),
            ),
            (ours, "", "install /configurator", None),
            (ours, "", "check --config /a", None),
            ("app", "/c/configurator exec", "-- app --config /b", None),
            ("app", "", "run --config /a", None),
            ("app", "/c/configurator", "", None),
        ];
        for (image, command, args, expected) in table {
            let words = |text| shell_words::split(text).unwrap();
            let container = json!({"image": image, "command": words(command), "args": words(args)});
            let pod = serde_json::from_value(json!({"spec": {"containers": [container]}})).unwrap();
            let paths = Sidecar::find(&pod).map(|found| found.values_of("config").join(" "));
            assert_eq!(paths.as_deref(), expected, "{command} {args}");
        }
    }
}
