//! A pod with an agent's containers, for which the test plays both the kubelet and the agents.

use std::cell::RefCell;

use configurator_api::agent::{self, Choices, MAY_OWE, OWES_NOTHING};
use serde_json::{Value, json};

use super::{cluster::Namespace, wait::eventually_eq};

pub struct ScriptedAgent {
    namespace: Namespace,
    name: String,
    statuses: RefCell<Vec<Value>>,
}

impl ScriptedAgent {
    /// A pod with the label `app=web` and the account `app`, and no token. Its first agent runs, and has not reported.
    pub fn attach(namespace: &Namespace, name: &str) -> Self {
        let spec =
            json!({"serviceAccountName": "app", "containers": [{"name": "app", "image": "app"}]});
        let metadata = json!({"name": name, "labels": {"app": "web"}});
        let pod = namespace.create("pods", json!({"metadata": metadata, "spec": spec}));
        let pod = serde_json::from_value(pod).unwrap();

        let config = [("web.yaml".to_owned(), "service: web".to_owned())];
        let mut choices = Choices::new("app", "configurator", config.into());
        choices.target = true;
        choices.token_secret = Some(configurator_cluster::agent::grant_name(&pod));
        let patch = agent::first(&pod, &choices).unwrap().patch();
        namespace.patch(&format!("pods/{name}/ephemeralcontainers"), patch);

        let scripted = Self {
            namespace: namespace.clone(),
            name: name.to_owned(),
            statuses: RefCell::default(),
        };
        scripted.set_app_running(true);
        scripted.start_next();
        scripted
    }

    pub fn containers(&self) -> Vec<Value> {
        let pod = self.namespace.get(&format!("pods/{}", self.name));
        pod["spec"]["ephemeralContainers"]
            .as_array()
            .unwrap()
            .clone()
    }

    /// Waits until the pod's spec has one more agent, and runs it.
    #[track_caller]
    pub fn start_next(&self) {
        let number = self.statuses.borrow().len() + 1;
        eventually_eq(|| self.containers().len(), number);
        self.statuses.borrow_mut().push(status_of(
            &format!("configurator-{number}"),
            json!({"running": {}}),
        ));
        self.write_statuses();
    }

    /// Adds agents to the pod, as people would who attach again and again, and has each die.
    pub fn fail_again(&self, times: usize) {
        let mut containers = self.containers();
        let last = self.statuses.borrow().last().unwrap().clone();
        for _ in 0..times {
            let name = format!("configurator-{}", containers.len() + 1);
            let mut container = containers[0].clone();
            container["name"] = json!(name);
            containers.push(container);
            self.statuses
                .borrow_mut()
                .push(status_of(&name, last["state"].clone()));
        }
        let patch = json!({"spec": {"ephemeralContainers": containers}});
        self.namespace
            .patch(&format!("pods/{}/ephemeralcontainers", self.name), patch);
        self.write_statuses();
    }

    pub fn die_owing(&self) {
        self.end(137, "OOMKilled", MAY_OWE);
    }

    pub fn die_owing_nothing(&self) {
        self.end(137, "Error", OWES_NOTHING);
    }

    pub fn leave(&self) {
        self.end(0, "Completed", OWES_NOTHING);
    }

    pub fn set_app_running(&self, is_running: bool) {
        let state = if is_running {
            json!({"running": {}})
        } else {
            json!({"waiting": {"reason": "CrashLoopBackOff"}})
        };
        self.patch_status(json!({"containerStatuses": [status_of("app", state)]}));
    }

    /// As the newest agent, which offers `level` in the service `web`, and has these Generics in effect.
    pub fn report(&self, applied: &[&Value]) {
        let mut entries = Vec::new();
        let mut in_effect = Vec::new();
        for generic in applied {
            let metadata = &generic["metadata"];
            let (name, level) = (
                &metadata["name"],
                &generic["spec"]["config"]["parameters"]["level"],
            );
            entries.push(json!({"name": name, "uid": metadata["uid"], "generation": metadata["generation"], "state": "Applied"}));
            in_effect.push(json!({"name": "level", "value": level, "generic": name, "since": "2027-01-01T00:00:00Z"}));
        }
        let level = json!({"name": "level", "type": "enum", "values": ["debug", "info"]});
        let service = json!({
            "name": "web", "state": "Ready", "parameters": [level], "inEffect": in_effect,
            "readings": {"values": [{"name": "level", "value": "debug", "original": "info"}]},
        });
        let pod = self.namespace.get(&format!("pods/{}", self.name));
        let owner = json!({"apiVersion": "v1", "kind": "Pod", "name": self.name, "uid": pod["metadata"]["uid"]});
        let report = json!({
            "apiVersion": "rtcfg.dvext.io/v1alpha1",
            "kind": "ConfigReport",
            "metadata": {"name": self.name, "labels": {"app": "web"}, "ownerReferences": [owner]},
            "report": {"agent": self.statuses.borrow().len(), "services": [service], "generics": entries},
        });
        let resource = format!("configreports/{}", self.name);
        if self.namespace.get(&resource).is_null() {
            self.namespace.create("configreports", report);
        } else {
            self.namespace.patch(&resource, report);
        }
    }

    fn end(&self, code: i32, reason: &str, message: &str) {
        let state = json!({"terminated": {"exitCode": code, "reason": reason, "message": message}});
        self.statuses.borrow_mut().last_mut().unwrap()["state"] = state;
        self.write_statuses();
    }

    fn write_statuses(&self) {
        self.patch_status(json!({"ephemeralContainerStatuses": *self.statuses.borrow()}));
    }

    fn patch_status(&self, mut status: Value) {
        status["phase"] = json!("Running");
        let resource = format!("pods/{}/status", self.name);
        self.namespace.patch(&resource, json!({"status": status}));
    }
}

fn status_of(container: &str, state: Value) -> Value {
    json!({"name": container, "image": "", "imageID": "", "ready": false, "restartCount": 0, "state": state})
}
