//! Many pods with no sidecars. The benchmark writes each one's report, after that of a real sidecar.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::{Namespace, TestPod, generic};

const CONFIG: &str = "
service: app
parameters:
  n: {type: integer, default: 0, set: 'true'}
  m: {type: integer, default: 0, set: 'true'}";
/// The name of the Generic in [`REAL_REPORT`].
const PLACEHOLDER: &str = "placeholder";

/// Of a pod on which one Generic has set `n`.
static REAL_REPORT: LazyLock<Value> = LazyLock::new(|| {
    let pod = TestPod::start(CONFIG);
    pod.namespace
        .create("generics", generic(PLACEHOLDER).set("n", 1).0);
    pod.expect_state(PLACEHOLDER, "Applied");
    pod.report()
});

#[derive(Clone)]
pub struct SimulatedFleet {
    pub namespace: Namespace,
    pub pods: Vec<SimulatedPod>,
}

#[derive(Clone)]
pub struct SimulatedPod {
    pub name: String,
    /// As it was first written.
    report: Value,
}

impl SimulatedFleet {
    /// The pods take turns to be of `app-0`, `app-1` and so on. Each app has a Generic of its name, which is applied.
    pub fn create(pods: usize, apps: usize) -> Self {
        let namespace = Namespace::new();
        let create_generic = |app: usize| {
            let name = format!("app-{app}");
            let object = generic(&name).selecting(json!({"app": name}));
            namespace.create("generics", object.set("n", 1).spec("ttl", "2h").0)
        };
        let generics: Vec<Value> = (0..apps).map(create_generic).collect();
        let pods = (0..pods).map(|n| SimulatedPod::create(&namespace, n, &generics[n % apps]));
        Self {
            pods: pods.collect(),
            namespace,
        }
    }

    /// Has the pod say that it has applied the Generic as well as that of its app, or else only the latter.
    pub fn report(&self, pod: &SimulatedPod, generic: Option<&Value>) {
        let mut report = pod.report.clone();
        let entries = report["generics"].as_array_mut().unwrap();
        entries.extend(generic.map(applied_entry));
        let resource = format!("configreports/{}", pod.name);
        self.namespace.patch(&resource, json!({"report": report}));
    }
}

impl SimulatedPod {
    fn create(namespace: &Namespace, number: usize, generic: &Value) -> Self {
        let name = format!("web-{number}");
        let app = generic["metadata"]["name"].as_str().unwrap();
        let labels = json!({"app": app});
        let pod = namespace.create_pod(&name, labels.clone());

        let report = REAL_REPORT.to_string().replace(PLACEHOLDER, app);
        let mut report: Value = serde_json::from_str(&report).unwrap();
        report["generics"] = json!([applied_entry(generic)]);
        let uid = &pod["metadata"]["uid"];
        let owner = json!({"apiVersion": "v1", "kind": "Pod", "name": name, "uid": uid});
        let object = json!({
            "apiVersion": "rtcfg.dvext.io/v1alpha1",
            "kind": "ConfigReport",
            "metadata": {"name": name, "labels": labels, "ownerReferences": [owner]},
            "report": report,
        });
        namespace.create("configreports", object);
        Self { name, report }
    }
}

fn applied_entry(generic: &Value) -> Value {
    let metadata = &generic["metadata"];
    json!({
        "name": metadata["name"],
        "uid": metadata["uid"],
        "generation": metadata["generation"],
        "state": "Applied",
    })
}
