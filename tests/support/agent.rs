//! A real agent for a test's pod, as a plain process with the variables that its container would have.

use std::process::Command;

use configurator_api::agent::{Choices, first};
use serde_json::{Value, from_value, json};

use super::{TestPod, program::wrapped};

impl TestPod {
    /// An agent with no target and the pod's config.yaml. `app` holds keys of the app's container, such as `args`.
    pub fn agent_command(&self, app: Value, adjust: impl FnOnce(&mut Choices)) -> Command {
        let mut pod = self.namespace.get(&format!("pods/{}", self.name));
        for (key, value) in app.as_object().unwrap() {
            pod["spec"]["containers"][0][key] = value.clone();
        }
        let pod = from_value(pod).unwrap();
        let config = [("config.yaml".to_owned(), self.read("config.yaml"))];
        let mut choices = Choices::new("app", "configurator", config.into());
        choices.token_secret = Some("unused".to_owned());
        adjust(&mut choices);
        let container = first(&pod, &choices).unwrap().containers.pop().unwrap();

        std::fs::create_dir_all(self.path("shm")).unwrap();
        self.write("termination-log", "");
        let mut command = self.configurator();
        command.args(["agent", "--termination-log=termination-log"]);
        command.arg("--shared-memory").arg(self.path("shm"));
        command.arg("--kubeconfig").arg(&self.kubeconfig);
        for variable in container.env.unwrap() {
            command.envs(variable.value.map(|value| (variable.name, value)));
        }
        command
    }

    /// An agent whose target is what [`Self::in_app_container`] runs.
    pub fn targeted_agent_command(&self) -> Command {
        let app = &self.namespace.name;
        let agent = self.agent_command(json!({"name": app}), |agent| {
            agent.app.clone_from(app);
            agent.target = true;
        });
        self.in_container("agent", 1, &agent)
    }

    /// `command` in that `start` of the app's container. It is named after the namespace, since all tests see it.
    pub fn in_app_container(&self, start: u32, command: &Command) -> Command {
        self.in_container(&self.namespace.name, start, command)
    }

    /// A mount namespace with the mounts by which the kubelet's containers are known.
    fn in_container(&self, name: &str, start: u32, command: &Command) -> Command {
        let log = format!("pods/uid/containers/{name}/{start}");
        let hosts = format!("pods/uid/{name}/etc-hosts");
        for file in [&log, &hosts] {
            if !self.has(file) {
                self.write(file, "");
            }
        }
        // An agent finds the container by its log, so that comes last.
        let script = format!("mount --bind {hosts} {hosts}; mount --bind {log} {log}; exec \"$@\"");
        wrapped(&["unshare", "--mount", "sh", "-ec", &script, "-"], command)
    }

    /// Starts an agent for such an app, and waits until it is ready.
    #[track_caller]
    pub fn start_agent(&mut self, app: Value) {
        self.launch(&mut self.agent_command(app, |_| {}));
        self.sidecar().expect_log(" ready\n");
    }

    /// Waits until the agent has ended. Gives its exit code and its termination message.
    #[track_caller]
    pub fn await_agent_exit(&mut self) -> (Option<i32>, String) {
        let status = self.sidecar.as_mut().unwrap().wait();
        (status.code(), self.read("termination-log"))
    }
}
