use configurator_api::{
    Labels, Scalar,
    generic::PodSelector,
    report::Report,
    status::{Candidate, ReportingPod},
};
use serde_json::json;

use super::{request::SetRequest, validate};
use crate::cluster::NamespaceScope;

/// A request for one `name=value` on all pods.
fn request(service: &str, assignment: &str) -> SetRequest {
    let (name, value) = assignment.split_once('=').unwrap();
    SetRequest {
        service: service.to_owned(),
        parameters: [(name.to_owned(), Scalar::Text(value.to_owned()))].into(),
        pods: PodSelector::default(),
        priority: None,
    }
}

impl SetRequest {
    fn selecting(mut self, selector: &str) -> Self {
        self.pods.selector = selector.parse().unwrap();
        self
    }

    fn on_pod(mut self, name: &str) -> Self {
        self.pods.pod_names = Some([name.to_owned()].into());
        self
    }
}

#[test]
fn the_default_name_follows_the_parameter_and_the_pods_but_not_the_value() {
    let name = |assignment, selector| {
        let request = request("nginx", assignment).selecting(selector);
        request.default_name()
    };
    let first = name("log_level=debug", "a=1,b=2");
    assert!(first.starts_with("nginx-log-level-"));
    assert_eq!(first, name("log_level=info", "b=2, a==1"));
    assert_ne!(first, name("log_level=debug", "a=1"));
}

/// Another name would make `set` create a second Generic beside the one that an earlier version made.
#[test]
fn the_default_name_is_the_same_in_every_version() {
    let request = request("nginx", "log_level=debug").selecting("app=checkout");
    assert_eq!(request.default_name(), "nginx-log-level-350078");
}

#[test]
fn the_default_name_is_a_valid_object_name() {
    let valid = regex::Regex::new("^([a-z0-9]{1,40}-){0,20}[a-f0-9]{6}$").unwrap();
    for odd in ["", "Größe_.", &"é".repeat(300)] {
        let name = request(odd, &format!("{odd}=")).default_name();
        assert!(valid.is_match(&name), "{odd}: {name}");
    }
}

#[test]
fn a_mistake_is_refused_with_the_nearest_thing_that_exists() {
    let report_with_max = |max: i64| -> Report {
        let parameters = json!([{"name": "workers", "type": "integer", "max": max}]);
        let service = json!({"name": "nginx", "state": "Ready", "parameters": parameters});
        serde_json::from_value(json!({"services": [service]})).unwrap()
    };
    let labels = Labels::from([("app".into(), "shop".into())]);
    let reports = [report_with_max(64), report_with_max(8)];
    let pod = |name, labels, report: Option<_>| Candidate {
        name,
        labels,
        workload: None,
        is_pending: false,
        reporting: report.map(|report| ReportingPod {
            name,
            labels,
            report: Some(report),
        }),
    };
    let other_labels = Labels::from([("app".into(), "shop2".into())]);
    let pods = [
        pod("web-0", &labels, Some(&reports[0])),
        pod("web-1", &labels, Some(&reports[1])),
        pod("web-2", &other_labels, None),
    ];
    let scope = NamespaceScope::One("shop".into());

    let valid = || request("nginx", "workers=2");
    let table = [
        (request("ngnix", "workers=2"), "did you mean `nginx`?"),
        (request("nginx", "worker=2"), "did you mean `workers`?"),
        (
            request("nginx", "workers=x"),
            "workers: \"x\" is not an integer",
        ),
        (
            request("nginx", "workers=9"),
            "1 of 2 pods would reject it; web-1: workers",
        ),
        (valid().selecting("app=shpo"), "did you mean `app=shop`?"),
        (valid().selecting("app=shop2"), "has not reported: web-2"),
        (
            valid().on_pod("web-2"),
            "web-2 does not report the service nginx: it has no sidecar",
        ),
        (valid().on_pod("wbe-0"), "did you mean `web-0`?"),
        (
            valid().selecting("app=blog").on_pod("web-0"),
            "web-0 does not match app=blog",
        ),
    ];
    for (request, words) in table {
        let refusal = validate::against_pods(&request, &pods, &scope).unwrap_err();
        assert!(refusal.to_string().contains(words), "{refusal}");
    }

    let on_the_pod_that_takes_it = request("nginx", "workers=9")
        .selecting("app=shop")
        .on_pod("web-0");
    validate::against_pods(&on_the_pod_that_takes_it, &pods, &scope).unwrap();
}
