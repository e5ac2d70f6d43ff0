//! `doctor`: each fault is found, and goes when the command that it offers is pasted into a shell.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};

use crate::{
    inject::{label::Injecting, restricted_spec},
    support::{
        APP, Cluster, Finished, Folder, Namespace, Program, TestPod, app_without_warning,
        configurator, eventually, eventually_eq, finish, released_configurator, repository,
    },
};

mod admission;
mod inject;

const INSTALLATION_CHECKS: [&str; 3] = ["crds", "roles", "controller"];

/// Needs something of the pod for each check. `relaod` is a typo.
const DEMANDING: &str = "
service: app
process: {name: '^app$'}
parameters:
  level: {type: enum, values: [debug, warn], default: warn}
sources:
  tls: {kind: Secret, name: app-tls}
files:
  - {path: /run/app/level.conf, template: '{{ parameters.level }}'}
  - {path: /data/tls, from: tls}
  - {path: /etc/app.conf, template: x}
relaod: {signal: HUP}
";

/// Someone at a shell, with `configurator` and `kubectl` at hand.
struct Operator {
    namespace: Namespace,
    kubeconfig: PathBuf,
    folder: Folder,
}

impl Operator {
    fn new(namespace: &Namespace) -> Self {
        Self {
            namespace: namespace.clone(),
            kubeconfig: namespace.cluster.kubeconfig(),
            folder: Folder::new(),
        }
    }

    fn doctor(&self, arguments: &[&str]) -> Finished {
        let mut command = configurator();
        command.args(["doctor", "-n", &self.namespace.name]);
        command.args(arguments).arg("--kubeconfig");
        finish(command.arg(&self.kubeconfig), "")
    }

    /// Those about the target, or without one those about the installation.
    fn findings(&self, target: Option<&str>) -> Vec<Value> {
        let arguments: Vec<_> = target.into_iter().chain(["-o", "json"]).collect();
        let finished = self.doctor(&arguments);
        let printed: Value = serde_json::from_str(&finished.stdout).expect(&finished.stderr);
        let mut findings = printed["findings"].as_array().unwrap().clone();
        let has_problem = findings.iter().any(|finding| finding["level"] == "problem");
        assert_eq!(finished.code, Some(has_problem.into()), "{finished:?}");
        findings.retain(|finding| {
            INSTALLATION_CHECKS.contains(&finding["check"].as_str().unwrap()) == target.is_none()
        });
        findings
    }

    /// The checks that are not `ok`, each as `level check`.
    fn faults(&self, target: Option<&str>) -> Vec<String> {
        let findings = self.findings(target);
        let faults = findings.iter().filter(|finding| finding["level"] != "ok");
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        faults
            .map(|fault| format!("{} {}", text(&fault["level"]), text(&fault["check"])))
            .collect()
    }

    /// Waits for it, since the authorizer and discovery follow a change after a moment.
    #[track_caller]
    fn finding(&self, target: Option<&str>, words: &str) -> Value {
        let mut findings: Vec<Value> = Vec::new();
        // On a mismatch it gives all findings, which a failed test then shows.
        let words_or_findings = || {
            findings = self.findings(target);
            if findings.iter().any(|finding| says(finding, words)) {
                words.to_owned()
            } else {
                json!(findings).to_string()
            }
        };
        eventually_eq(words_or_findings, words);
        let found = findings.iter().find(|finding| says(finding, words));
        found.unwrap().clone()
    }

    /// Runs the fix of the finding with these words, and sees the finding go.
    #[track_caller]
    fn mend(&self, target: Option<&str>, words: &str) {
        self.mend_by_editing(target, words, "");
    }

    /// Like [`Self::mend`], with a sed script for what is typed into an editor.
    #[track_caller]
    fn mend_by_editing(&self, target: Option<&str>, words: &str, script: &str) {
        let finding = self.finding(target, words);
        let fix = finding["fix"].as_str();
        self.paste(fix.unwrap_or_else(|| panic!("{finding}")), script);
        eventually(&format!("{finding} to go"), || {
            !self.findings(target).iter().any(|other| says(other, words))
        });
    }

    #[track_caller]
    fn paste(&self, line: &str, sed_script: &str) {
        self.shell(line, sed_script).ok();
    }

    fn shell(&self, line: &str, sed_script: &str) -> Finished {
        let binary = PathBuf::from(configurator().get_program());
        let folder = binary.parent().map(Path::display).unwrap();
        let mut shell = self.folder.command("bash");
        shell
            .args(["-o", "pipefail", "-c", line])
            .env("PATH", format!("{folder}:{}", env::var("PATH").unwrap()))
            .env("KUBECACHEDIR", self.folder.path("cache"))
            .env("KUBECONFIG", &self.kubeconfig)
            .env("SHELL", "/bin/sh")
            .env("KUBE_EDITOR", format!("sed -i '{sed_script}'"));
        finish(&mut shell, "")
    }
}

fn says(finding: &Value, words: &str) -> bool {
    finding["message"].as_str().unwrap().contains(words)
}

/// A pod's spec with a sidecar that lacks nothing for [`APP`], whose config is the ConfigMap `conf`.
fn sound_spec() -> Value {
    json!({
        "serviceAccountName": "web",
        "initContainers": [{
            "name": "configurator",
            "image": "localhost/configurator:dev",
            "restartPolicy": "Always",
            "args": ["run", "--config=/etc/configurator"],
            "volumeMounts": [
                {"name": "config", "mountPath": "/etc/configurator"},
                {"name": "journal", "mountPath": "/var/lib/configurator"},
            ],
        }],
        "containers": [{"name": "app", "image": "app"}],
        "volumes": [{"name": "config", "configMap": {"name": "conf"}}, {"name": "journal", "emptyDir": {}}],
    })
}

fn workload(name: &str, spec: Value) -> Value {
    let labels = json!({"app": "web"});
    json!({
        "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}},
    })
}

fn owned_by(api_version: &str, kind: &str, name: &str) -> Value {
    json!([{"apiVersion": api_version, "kind": kind, "name": name, "uid": name, "controller": true}])
}

fn create_config(namespace: &Namespace, text: &str) {
    let config_map = json!({"metadata": {"name": "conf"}, "data": {"app.yaml": text}});
    namespace.create("configmaps", config_map);
}

#[test]
fn a_deployment_with_every_fault_is_mended_by_pasting() {
    let namespace = Namespace::new();
    let operator = Operator::new(&namespace);
    let target = Some("deploy/web");
    let mut spec = sound_spec();
    spec["hostNetwork"] = json!(true);
    spec["automountServiceAccountToken"] = json!(false);
    spec["volumes"][1]["name"] = json!("data");
    spec["containers"][0]["securityContext"] = json!({"runAsUser": 101});
    spec["containers"][0]["volumeMounts"] = json!([{"name": "data", "mountPath": "/data"}]);
    let sidecar = &mut spec["initContainers"][0];
    sidecar["restartPolicy"] = Value::Null;
    sidecar["volumeMounts"][1] = json!({"name": "data", "mountPath": "/data", "readOnly": true});
    namespace.create("deployments", workload("web", spec));

    let text = operator.doctor(&["deploy/web"]);
    let lines = "problem  config      there is no ConfigMap conf; write the config into config.yaml\n  fix:   kubectl ";
    assert!(text.stdout.contains(lines), "{}", text.stdout);
    assert!(text.failed().contains("problems found: "));

    operator.folder.write("config.yaml", DEMANDING);
    operator.mend(target, "there is no ConfigMap conf");
    let typo = "/etc/configurator/config.yaml:12: unknown key `relaod`";
    operator.mend_by_editing(target, typo, "s/relaod/reload/");
    for words in [
        "without restartPolicy: Always",
        "POD_NAME is not set",
        "there is no service account web",
        "automountServiceAccountToken is false",
        "may not list, watch secrets/app-tls, for the source tls",
        "without shareProcessNamespace",
        "the sidecar runs as UID 65532 and app as UID 101",
        "writes in /run/app, and has no volume there",
        "mounts /data read-only",
        "/var/lib/configurator is not on a volume",
    ] {
        operator.mend(target, words);
    }
    let hidden = "writes in /etc, and has no volume there; a new volume would hide";
    operator.mend_by_editing(target, hidden, "s,/etc/app.conf,/run/app/app.conf,");
    // One fix if the cluster has the sidecar's role, and else one for each rule.
    for finding in operator.findings(target) {
        if finding["check"] == "rights" {
            operator.paste(finding["fix"].as_str().unwrap(), "");
        }
    }
    eventually_eq(|| operator.faults(target), ["unknown pods"]);

    // A real sidecar needs no more than the rights that were granted.
    let mut pod = TestPod::named(&namespace, "web-0", &app_without_warning());
    pod.kubeconfig = namespace.account("web", json!([]));
    operator.finding(target, "web-0: created before the sidecar was added");
    pod.start_sidecar();
    pod.catch_up();
    assert_eq!(operator.faults(target), [""; 0]);
    assert!(!pod.sidecar().log().contains("grant the rule"));

    pod.set_metadata(json!({"annotations": {"rtcfg.dvext.io/mode": "paused"}}));
    operator.mend(target, "mode=paused");
    pod.write("config.yaml", "service: [");
    pod.expect_service("Failed", "broken");
    let failed = operator.finding(Some("web-0"), "app is Failed: the edited config is broken");
    assert_eq!(failed["level"], "problem");
}

#[test]
fn a_fix_goes_to_whatever_makes_the_pod() {
    let namespace = Namespace::new();
    let operator = Operator::new(&namespace);
    let words = "without shareProcessNamespace";
    create_config(&namespace, "{service: app, process: {name: app}}");
    let create_pod = |name: &str, owners: Value| {
        let metadata = json!({"name": name, "ownerReferences": owners});
        namespace.create("pods", json!({"metadata": metadata, "spec": sound_spec()}));
    };

    create_pod("bare", json!([]));
    operator.mend(Some("pod/bare"), words);

    namespace.create("deployments", workload("web", sound_spec()));
    let mut replica_set = workload("web-1", sound_spec());
    replica_set["metadata"]["ownerReferences"] = owned_by("apps/v1", "Deployment", "web");
    let path = format!("/apis/apps/v1/namespaces/{}/replicasets", namespace.name);
    namespace.cluster.call("POST", &path, &replica_set).unwrap();
    create_pod("web-1-a", owned_by("apps/v1", "ReplicaSet", "web-1"));
    let finding = operator.finding(Some("web-1-a"), words);
    operator.paste(finding["fix"].as_str().unwrap(), "");
    operator.finding(Some("deployment/web"), "the PID namespace is shared");

    let mut spec = sound_spec();
    spec["restartPolicy"] = json!("Never");
    let job = json!({"spec": {"template": {"spec": spec}}});
    let spec = json!({"schedule": "@daily", "jobTemplate": job});
    namespace.create(
        "cronjobs",
        json!({"metadata": {"name": "nightly"}, "spec": spec}),
    );
    operator.mend(Some("cronjob/nightly"), words);

    create_pod("db-0", owned_by("example.com/v1", "Database", "db"));
    let crashing =
        json!({"name": "configurator", "state": {"waiting": {"reason": "CrashLoopBackOff"}}});
    namespace.patch(
        "pods/db-0/status",
        json!({"status": {"initContainerStatuses": [crashing]}}),
    );
    let see = |words| operator.finding(Some("db-0"), words)["see"].to_string();
    assert!(see(words).contains("get database.example.com/db"));
    assert!(see("is not running: CrashLoopBackOff").contains("logs db-0 -c configurator"));

    let missing = operator.doctor(&["web"]).failed();
    assert!(missing.contains("such as deployment/web"), "{missing}");
    let missing = operator.doctor(&["sts/web"]).failed();
    assert!(missing.contains("there is no statefulset/web"), "{missing}");
}

#[test]
fn a_workload_without_the_sidecar_is_given_it() {
    let namespace = Namespace::new();
    let operator = Operator::new(&namespace);
    let target = Some("statefulset/db");
    let spec = json!({"containers": [{"name": "db", "image": "postgres:17"}]});
    namespace.create("statefulsets", workload("db", spec));

    let mut by_script = sound_spec();
    by_script["initContainers"][0]["command"] = json!(["/start.sh"]);
    namespace.create("deployments", workload("by-script", by_script));
    let faults = operator.faults(Some("deployment/by-script"));
    assert_eq!(faults, ["unknown sidecar"]);

    operator.mend(target, "statefulset/db has no sidecar");
    operator.finding(target, "it loads, and defines postgresql");
    let mut faults = operator.faults(target);
    // The shared cluster has neither service accounts nor our roles.
    faults.retain(|fault| !["problem account", "problem rights"].contains(&fault.as_str()));
    assert_eq!(faults, ["unknown pods"]);
}

#[test]
fn what_the_label_adds_is_mended_by_annotations() {
    let Injecting(namespace) = Injecting::new();
    let operator = Operator::new(&namespace);
    let target = Some("deployment/web");
    let config = "{service: app, process: {name: app}, reload: {signal: HUP}, files: [{path: /run/app/x, template: x}]}";
    create_config(&namespace, config);
    let mut deployment = workload("web", restricted_spec());
    let metadata = &mut deployment["spec"]["template"]["metadata"];
    metadata["labels"]["rtcfg.dvext.io/inject"] = json!("conf");
    metadata["annotations"] = json!({"rtcfg.dvext.io/inject-share-processes": "false"});
    namespace.create("deployments", deployment);
    let roll_out = |name: &str| {
        let mut pod = namespace.get("deployments/web")["spec"]["template"].take();
        pod["metadata"]["name"] = json!(name);
        namespace.create("pods", pod);
    };

    roll_out("web-3");
    for (words, next_pod) in [
        ("without shareProcessNamespace", "web-2"),
        ("writes in /run/app", "web-1"),
    ] {
        let finding = operator.finding(target, words);
        operator.paste(finding["fix"].as_str().unwrap(), "");
        roll_out(next_pod);
        let findings = operator.findings(target);
        assert!(
            !findings.iter().any(|other| says(other, words)),
            "{findings:?}"
        );
    }
}

#[test]
fn an_edit_on_a_config_map_needs_the_copy_that_the_label_or_inject_arranges() {
    let Injecting(namespace) = Injecting::new();
    let operator = Operator::new(&namespace);
    let config =
        "{service: app, parameters: {p: {edit: {path: /etc/app/a.ini, format: ini, key: a.b}}}}";
    create_config(&namespace, config);
    let mut spec = restricted_spec();
    spec["containers"][0]["volumeMounts"] = json!([{"name": "own", "mountPath": "/etc/app"}]);
    spec["volumes"] = json!([{"name": "own", "configMap": {"name": "own"}}]);
    let words = "/etc/app/a.ini is on the read-only volume own";

    let mut labelled = workload("web", spec.clone());
    labelled["spec"]["template"]["metadata"]["labels"]["rtcfg.dvext.io/inject"] = json!("conf");
    namespace.create("deployments", labelled);
    let roll_out = |name: &str| {
        let mut pod = namespace.get("deployments/web")["spec"]["template"].take();
        pod["metadata"]["name"] = json!(name);
        namespace.create("pods", pod);
    };
    roll_out("web-2");
    let finding = operator.finding(Some("deployment/web"), words);
    operator.paste(finding["fix"].as_str().unwrap(), "");
    roll_out("web-1");
    operator.finding(
        Some("deployment/web"),
        "can write its journal and all its files",
    );

    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "own"}});
    pod["spec"] = spec;
    let inject = |config: &str, pod: &Value| {
        operator.folder.write("config.yaml", config);
        let mut command = operator.folder.configurator();
        command.args(["inject", "--config=config.yaml"]);
        finish(&mut command, &pod.to_string()).ok()
    };
    namespace.apply(inject(config, &pod));
    operator.finding(Some("pod/own"), "can write its journal and all its files");

    pod["metadata"]["name"] = json!("old");
    let injected_earlier = inject("service: app", &pod);
    namespace.apply(injected_earlier);
    namespace.patch(
        "configmaps/old-configurator",
        json!({"data": {"config.yaml": config}}),
    );
    operator.finding(Some("pod/old"), "run `configurator inject` again");
}

#[test]
fn a_source_is_granted_where_it_is_read() {
    let namespace = Namespace::new();
    let other = Namespace::new().name;
    let operator = Operator::new(&namespace);
    let target = Some("deployment/web");
    let config = format!(
        "service: app
sources:
  there: {{kind: ConfigMap, selector: a=b, namespaces: [{other}]}}
  nodes: {{apiVersion: v1, kind: Node, selector: a=b}}
  typo: {{apiVersion: apps/v1, kind: Deploymnet, name: web}}
files:
  - {{path: /var/lib/configurator/x, template: '{{{{ sources }}}}'}}
"
    );
    create_config(&namespace, &config);
    namespace.create("deployments", workload("web", sound_spec()));

    operator.mend_by_editing(
        target,
        "names the kind Deploymnet",
        "s/Deploymnet/Deployment/",
    );
    operator.mend(target, "list, watch deployments/web");
    operator.mend(target, &format!("list, watch configmaps in {other}"));
    operator.mend(target, "list, watch nodes cluster-wide");
    // Without parameters it needs no right to Generics.
    operator.finding(target, "web has all the rights that the sidecar needs");
    let unshared = "no other container mounts the volume journal";
    operator.mend_by_editing(target, unshared, "s,/var/lib/configurator/x,/run/app/x,");
}

#[test]
fn the_default_account_is_never_offered_a_source() {
    let namespace = Namespace::new();
    let operator = Operator::new(&namespace);
    let target = Some("deployment/web");
    let pull_secrets = json!([{"name": "registry"}]);
    let default = json!({"metadata": {"name": "default"}, "imagePullSecrets": pull_secrets});
    namespace.create("serviceaccounts", default);
    let config = "{service: app, sources: {tls: {kind: Secret, name: tls}}, reload: 'true'}";
    create_config(&namespace, config);
    let mut spec = sound_spec();
    spec["serviceAccountName"] = Value::Null;
    namespace.create("deployments", workload("web", spec));

    operator.mend(target, "may not list, watch secrets/tls");
    operator.finding(target, "web has all the rights that the sidecar needs");
    let own = namespace.get("serviceaccounts/web");
    assert_eq!(own["imagePullSecrets"], pull_secrets);
    let bindings = namespace.kubectl(&["get", "rolebindings", "-o", "wide"], "");
    assert!(!bindings.ok().contains("/default"));
}

#[test]
fn what_the_operator_may_not_read_is_unknown_and_no_problem() {
    let namespace = Namespace::new();
    let mut operator = Operator::new(&namespace);
    namespace.create(
        "pods",
        json!({"metadata": {"name": "web-0"}, "spec": sound_spec()}),
    );
    let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]);
    operator.kubeconfig = namespace.account("viewer", rules);

    eventually_eq(
        || operator.faults(None),
        ["unknown roles", "unknown controller"],
    );
    assert_eq!(
        operator.faults(Some("web-0")),
        [
            "unknown config",
            "unknown account",
            "unknown rights",
            "unknown pods"
        ]
    );
    operator.finding(
        Some("web-0"),
        "resources: [localsubjectaccessreviews], verbs: [create]",
    );

    let text = fs::read_to_string(&operator.kubeconfig).unwrap();
    operator
        .folder
        .write("expired", text.replace(r#""token":""#, r#""token":"x"#));
    operator.kubeconfig = operator.folder.path("expired");
    assert!(
        operator
            .doctor(&[])
            .failed()
            .contains("refused the credentials")
    );
}

#[test]
fn an_empty_or_old_cluster_is_brought_up_to_date() {
    let cluster = Cluster::private();
    let operator = Operator::new(&cluster.namespace());
    let mut copy = Command::new("cp");
    finish(
        copy.arg("-r")
            .arg(repository("deploy"))
            .arg(operator.folder.root()),
        "",
    )
    .ok();
    let expected = ["problem crds", "warning roles", "warning controller"];
    assert_eq!(operator.faults(None), expected);

    let old_crds = [
        include_str!("../../deploy/chart/crds/generic.crd.yaml"),
        include_str!("../support/report-0.1.0.crd.yaml"),
    ]
    .join("---\n");
    cluster.kubectl(&["apply", "-f", "-"], &old_crds).ok();
    let crds = || operator.findings(None).remove(0);
    eventually("the CRDs to be served", || {
        let discovery = cluster.call("GET", "/apis/rtcfg.dvext.io/v1alpha1", &json!(null));
        discovery.is_ok_and(|served| {
            ["Generic", "ConfigReport"]
                .iter()
                .all(|kind| served.to_string().contains(kind))
        })
    });
    let just_installed = crds();
    assert!(
        !says(&just_installed, "not installed: Generic"),
        "{just_installed}"
    );
    eventually_eq(|| crds()["message"].take(), "not installed: ConfigRollout");
    operator.mend(None, "not installed: ConfigRollout");
    cluster.kubectl(&["replace", "-f", "-"], &old_crds).ok();
    eventually_eq(|| crds()["level"].take(), "warning");
    operator.mend(None, "the API server drops ");

    operator.mend(None, "not installed: configurator-sidecar");
    let role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/configurator-operator";
    cluster.call("PATCH", role, &json!({"rules": []})).unwrap();
    operator.mend(None, "configurator-operator has no rule for generics");

    operator.mend(None, "it is not installed");
    let deployment = "/apis/apps/v1/namespaces/configurator/deployments/configurator-controller";
    let no_replicas = json!({"spec": {"replicas": 0}});
    cluster.call("PATCH", deployment, &no_replicas).unwrap();
    operator.mend(None, "scaled to zero");
    operator.finding(
        None,
        "no pod of deployment/configurator-controller holds the Lease",
    );
    let mut controller = configurator();
    controller
        .arg("controller")
        .env("KUBECONFIG", cluster.kubeconfig());
    let mut controller = Program::start(&mut controller);
    eventually_eq(|| operator.faults(None), [""; 0]);

    // With the role installed, one binding gives a sidecar all its rights.
    create_config(&operator.namespace, APP);
    operator
        .namespace
        .create("deployments", workload("web", sound_spec()));
    operator.mend(Some("deployment/web"), "web may not ");

    controller.terminate();
    assert_eq!(operator.faults(None), ["warning controller"]);
    expect_old_binding_found(&Operator::new(&cluster.namespace()));
}

/// Upgrades a workload that the last release injected, in a cluster that has our roles.
fn expect_old_binding_found(operator: &Operator) {
    let namespace = &operator.namespace;
    let target = Some("deployment/web");
    let words = "web-configurator allows reading every Pod";
    let mut deployment = workload("web", restricted_spec());
    deployment["apiVersion"] = json!("apps/v1");
    deployment["kind"] = json!("Deployment");
    let inject = |mut program: Command| {
        program.args(["inject", "--recipe=zap"]);
        namespace.apply(finish(&mut program, &deployment.to_string()).ok());
    };
    inject(released_configurator());
    let mut old_pod = namespace.get("deployments/web")["spec"]["template"].take();
    old_pod["metadata"]["name"] = json!("old");
    namespace.create("pods", old_pod);
    inject(configurator());
    let findings = operator.findings(target);
    assert!(!findings.iter().any(|finding| says(finding, words)));

    namespace.delete("pod", "old");
    operator.mend(target, words);
    eventually("the new binding to be enough", || {
        let findings = operator.findings(target);
        findings
            .iter()
            .any(|finding| says(finding, "web has all the rights"))
    });
}
