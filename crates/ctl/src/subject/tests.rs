use configurator_api::{
    Labels,
    report::Report,
    status::{Candidate, ReportingPod},
};
use serde_json::{Value, json};

use super::{words::tests::split, *};
use crate::cluster::NamespaceScope;

/// `web-0` and `web-1` run nginx and an exporter, `cache-0` runs Redis, and the sidecar of `web-2` is down.
fn with_cluster(test: impl FnOnce(&Known)) {
    let service = |name: &str, parameters: &[&str]| {
        let schemas = parameters
            .iter()
            .map(|name| json!({"name": name, "type": "string"}));
        json!({"name": name, "state": "Ready", "parameters": Vec::from_iter(schemas)})
    };
    let report = |services: Value| -> Report {
        serde_json::from_value(json!({"services": services})).unwrap()
    };
    let web = report(json!([
        service("nginx", &["log_level", "workers", "trace"]),
        service("exporter", &["log_level", "logger.*", "nginx"]),
    ]));
    let cache = report(json!([service("redis", &["maxmemory", "workers"])]));
    let labels = |app: &str| Labels::from([("app".to_owned(), app.to_owned())]);
    let (web_labels, cache_labels) = (labels("web"), labels("cache"));
    let pods = [
        ("cache-0", &cache_labels, Some(&cache)),
        ("web-0", &web_labels, Some(&web)),
        ("web-1", &web_labels, Some(&web)),
        ("web-2", &web_labels, None),
    ];
    let candidates = pods.map(|(name, labels, report)| Candidate {
        name,
        labels,
        workload: None,
        is_pending: false,
        reporting: report.map(|report| ReportingPod {
            name,
            labels,
            report: Some(report),
        }),
    });

    let generic = |name: &str, labels: Value, pods: Value, service: &str, parameter: &str| {
        let metadata = json!({"name": name, "uid": name, "generation": 1, "creationTimestamp": "2027-01-05T09:00:00Z"});
        let config = json!({"parameters": {parameter: "1"}});
        let spec = json!({"service": service, "podNames": pods, "config": config});
        let object =
            json!({"metadata": metadata, "selector": {"matchLabels": labels}, "spec": spec});
        Generic::from_json(&object.to_string()).unwrap()
    };
    let generics = [
        generic(
            "base",
            json!({"app": "web"}),
            json!(null),
            "nginx",
            "workers",
        ),
        generic("canary", json!({}), json!(["web-0"]), "nginx", "workers"),
        generic(
            "trace",
            json!({"app": "web"}),
            json!(null),
            "nginx",
            "trace",
        ),
        generic("more", json!({}), json!(null), "redis", "maxmemory"),
        generic(
            "idle",
            json!({"app": "idle"}),
            json!(null),
            "redis",
            "maxmemory",
        ),
    ];
    test(&Known {
        generics: generics.iter().collect(),
        rollouts: Vec::new(),
        pods: candidates.iter().filter_map(|pod| pod.reporting).collect(),
        candidates: candidates.to_vec(),
        scope: NamespaceScope::One("shop".to_owned()),
    });
}

/// `all`, a selector, or the names of pods.
fn target(text: &str) -> Option<PodSelector> {
    let mut pods = PodSelector::default();
    match text {
        "" => return None,
        "all" => {}
        _ if text.contains('=') => pods.selector = text.parse().unwrap(),
        _ => pods.pod_names = Some(split(text).into()),
    }
    Some(pods)
}

fn subject(line: &str, pods: &str, purpose: Purpose, known: &Known) -> Result<Subject> {
    let words = Words::parse_without_values(&split(line), &TargetFlags::default())?;
    Subject::of(&words, target(pods), purpose, known)
}

#[test]
fn a_word_is_looked_up_and_never_guessed_for_a_deletion() {
    use Purpose::*;
    #[rustfmt::skip]
    let table = [
        (Changes, "trace base", "", "changes trace base"),
        (Changes, "redis", "", "Some(\"redis\") []"),
        (Changes, "log_level", "", "None [\"log_level\"]"),
        (Changes, "nginx workers", "app=web", "Some(\"nginx\") [\"workers\"]"),
        (Changes, "bsae", "", "did you mean `base`?"),
        (Changes, "redsi", "all", "did you mean `redis`?"),
        (Changes, "log_levl", "all", "did you mean `log_level`?"),
        (Changes, "deployment web", "", "as one word: deployment/web"),
        (Changes, "web", "", "as in deployment/web"),
        (Deletion, "redis maxmemory cache", "", "as in deployment/cache"),
        (Changes, "", "web-9", "no live pod web-9"),
        (Changes, "", "app=wbe", "matches app=wbe"),
        (Changes, "", "app=idle", "None []"),
        (Programs, "logger.a.b", "", "Some(\"exporter\") [\"logger.a.b\"]"),
        (Programs, "workers", "app=cache", "Some(\"redis\")"),
        (Programs, "workers", "", "the service nginx or redis"),
        (Programs, "generic/base", "", "`configurator status base`"),
        (Deletion, "trace", "", "changes trace"),
        (Deletion, "nginx trace", "", "Some(\"nginx\") [\"trace\"]"),
        (Deletion, "redis", "", "write: unset --service redis"),
        (Deletion, "maxmemory", "", "write: unset redis maxmemory"),
        (Deletion, "web-0", "", "write pod/web-0"),
        (Deletion, "nginx workers web-0", "", "write pod/web-0"),
        (Deletion, "redis", "all", "Some(\"redis\") []"),
        (Deletion, "workers", "all", "Some(\"nginx\") [\"workers\"]"),
        (Deletion, "log_level", "app=web", "the service exporter or nginx"),
        (Deletion, "trace", "app=web", "write generic/trace"),
        (Deletion, "generic/trace", "app=web", "changes trace"),
        (Deletion, "configrollout/trace", "", "and no ConfigRollout"),
        (Deletion, "nginx", "app=web", "write --service nginx"),
        (Deletion, "exporter logger.a=debug", "", "write \"logger.a\""),
    ];
    with_cluster(|known| {
        for (purpose, line, pods, expected) in table {
            let outcome = match subject(line, pods, purpose, known) {
                Ok(it) if it.changes.is_empty() => format!("{:?} {:?}", it.service, it.parameters),
                Ok(it) => format!("changes {}", it.changes.join(" ")),
                Err(error) => error.to_string(),
            };
            assert!(outcome.contains(expected), "{purpose:?} {line}: {outcome}");
        }
    });
}

#[test]
fn the_service_is_the_only_one_with_all_the_parameters() {
    let table = [
        ("workers", "app=web", "nginx"),
        ("log_level logger.db", "app=web", "exporter"),
        ("anything", "app=cache", "redis"),
        ("log_level", "app=web", "exporter or nginx"),
        ("workers logger.db", "app=web", "one service at a time"),
        ("wokers", "all", "did you mean `workers`?"),
    ];
    with_cluster(|known| {
        for (parameters, pods, expected) in table {
            let names: Vec<&str> = parameters.split(' ').collect();
            let found = find_service(&names, &known.menus(&target(pods).unwrap()));
            let outcome = found.unwrap_or_else(|error| error.to_string());
            assert!(outcome.contains(expected), "{parameters}: {outcome}");
        }
    });
}

#[test]
fn a_generic_lies_within_a_target_only_if_it_reaches_no_other_pod() {
    let table = [
        ("base", "app=web", Extent::Within),
        ("base", "web-0", Extent::Beyond(vec!["web-1", "web-2"])),
        ("base", "web-0 web-1", Extent::Beyond(vec!["web-2"])),
        ("base", "app=cache", Extent::Apart),
        ("canary", "app=web", Extent::Within),
        ("canary", "web-1", Extent::Apart),
        ("more", "app=cache", Extent::WithinForNow),
        ("more", "all", Extent::Within),
        ("idle", "app=idle", Extent::Within),
    ];
    with_cluster(|known| {
        for (name, pods, expected) in table {
            let generic = known.changes().find(|it| it.name == name).unwrap();
            let extent = known.extent(generic, &target(pods).unwrap());
            assert_eq!(extent, expected, "{name} {pods}");
        }
    });
}

#[test]
fn one_change_is_found_or_the_choices_are_named() {
    let table = [
        ("workers", "web-0", "canary"),
        ("workers", "web-1", "base also reaches web-0,web-2"),
        ("workers", "app=web", "name one of base, canary"),
        ("nginx log_level", "", "no Generic or rollout"),
        ("base more", "", "at a time"),
    ];
    with_cluster(|known| {
        for (line, pods, expected) in table {
            let subject = subject(line, pods, Purpose::Changes, known).unwrap();
            let found = subject.one_change(known, jiff::Timestamp::MIN, |_| true);
            let outcome = found.unwrap_or_else(|error| error.to_string());
            assert!(outcome.contains(expected), "{line} {pods}: {outcome}");
        }
    });
}
