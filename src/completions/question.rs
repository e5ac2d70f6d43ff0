//! Which kind of name belongs at the cursor.

use std::{env, path::PathBuf};

use configurator_api::name::namespace;
use configurator_ctl::{ClusterOptions, Question, Wanted};

use super::line::Line;

const OPERATOR_COMMANDS: [&str; 12] = [
    "attach", "get", "set", "unset", "extend", "export", "reapply", "status", "knobs", "history",
    "rollout", "doctor",
];

/// `None` where the cluster has nothing to offer.
pub fn about(line: &Line) -> Option<Question> {
    if !OPERATOR_COMMANDS.contains(&line.command.as_str()) {
        return None;
    }
    let wanted = match &line.open_flag {
        Some(flag) => vec![value_of(flag, line)?],
        None => positional(line)?,
    };
    let namespace = line.flags.get("namespace").map(|name| namespace(name));
    Some(Question {
        cluster: ClusterOptions {
            namespace: namespace.transpose().ok()?,
            context: line.flags.get("context").cloned(),
            kubeconfig: line.flags.get("kubeconfig").map(|path| expand_tilde(path)),
        },
        all_namespaces: line.flags.contains_key("all-namespaces"),
        wanted,
        typed: line.typed.clone(),
    })
}

fn value_of(flag: &str, line: &Line) -> Option<Wanted> {
    match flag {
        "namespace" => Some(Wanted::Namespace),
        "context" => Some(Wanted::Context),
        "pod" if line.command == "attach" || line.flags.contains_key("attach") => {
            Some(Wanted::AnyPod)
        }
        "pod" => Some(Wanted::Pod),
        "service" => Some(Wanted::Service),
        "name" => Some(Wanted::Generic),
        _ => None,
    }
}

fn positional(line: &Line) -> Option<Vec<Wanted>> {
    let service = line
        .flags
        .get("service")
        .cloned()
        .or_else(|| first_name(line));
    let is_first = line.positionals.is_empty();
    let wanted = match (line.command.as_str(), service) {
        ("set", None) if line.positionals.iter().any(|word| word.contains('=')) => {
            vec![Wanted::Assignment { service: None }]
        }
        ("set", None) => vec![Wanted::Service, Wanted::Assignment { service: None }],
        ("set", service) => vec![Wanted::Assignment { service }],
        ("get" | "history", None) => vec![Wanted::Service, Wanted::Parameter { service: None }],
        ("get" | "history", service) => vec![Wanted::Parameter { service }],
        ("status" | "unset" | "extend" | "export" | "reapply", service) => vec![
            Wanted::Change {
                after: service.clone(),
            },
            Wanted::Parameter { service },
        ],
        ("knobs", None) => vec![Wanted::Service, Wanted::Target],
        ("knobs" | "attach", _) => vec![Wanted::Target],
        ("rollout", _) if is_first => vec![Wanted::Rollout],
        ("doctor", _) if is_first => vec![Wanted::PodOrWorkload],
        _ => return None,
    };
    Some(wanted)
}

/// The service, if the line has one. The workload may come anywhere, also before it.
fn first_name(line: &Line) -> Option<String> {
    let mut words = line.positionals.iter();
    words.find(|word| !word.contains(['/', '='])).cloned()
}

/// The shell has not yet expanded anything.
fn expand_tilde(path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::Cli;

    fn ask(text: &str) -> Option<Question> {
        about(&Line::parse(text, Cli::command())?)
    }

    #[test]
    fn the_place_of_the_cursor_tells_what_is_wanted() {
        let assignment = || Wanted::Assignment {
            service: Some("nginx".to_owned()),
        };
        let table = [
            ("c set ", Wanted::Service, ""),
            ("c set -n shop --all ng", Wanted::Service, "ng"),
            ("c set deploy/web ", Wanted::Service, ""),
            (
                "c set --reason 'a b' nginx level=d",
                assignment(),
                "level=d",
            ),
            ("c set --priority -1 nginx ", assignment(), ""),
            ("c -n shop set nginx --dry-run ", assignment(), ""),
            (
                "c set level=debug d",
                Wanted::Assignment { service: None },
                "d",
            ),
            ("c undo deploy/web ", Wanted::Change { after: None }, ""),
            ("c set nginx --pod=a,b", Wanted::Pod, "b"),
            ("c attach --recipe redis dep", Wanted::Target, "dep"),
            ("c attach --pod ", Wanted::AnyPod, ""),
            ("c set redis --attach --pod ", Wanted::AnyPod, ""),
            ("c status -nsh", Wanted::Namespace, "sh"),
            ("c doctor deploy/", Wanted::PodOrWorkload, "deploy/"),
        ];
        for (text, wanted, typed) in table {
            let question = ask(text).unwrap();
            assert_eq!(
                (&question.wanted[0], &*question.typed),
                (&wanted, typed),
                "{text}"
            );
        }
    }

    #[test]
    fn flags_files_and_subcommands_are_left_to_the_script() {
        let lines = [
            "",
            "c",
            "c set",
            "c sta",
            "c nosuch ",
            "c set --",
            "c set --pod",
            "c set -",
            "c set --for ",
            "c set 'ng",
            "c doctor a ",
            "c status --kubeconfig ",
            "c run --namespace ",
            "c status -n $NS ",
            "c status #",
        ];
        for text in lines {
            assert!(ask(text).is_none(), "{text}");
        }
    }
}
