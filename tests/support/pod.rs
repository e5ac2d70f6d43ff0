//! A Pod object on the real API server, with a real sidecar running for it in a folder of its own.

use std::{cell::Cell, fs, ops::Deref, path::PathBuf, process::Command};

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{
    cluster::Namespace,
    folder::Folder,
    generic::generic,
    memory::Memory,
    program::{Build, Program},
    wait::{eventually, eventually_eq},
    web::get,
};

/// A service with no process, whose actions note in the file `ran` that they ran. A file `fail-enable` makes that
/// action fail, and a file `hold-enable` keeps it from ending; so for the others.
pub const APP: &str = r#"
service: app
parameters:
  trace: {enable: ./act enable, disable: ./act disable}
  level: {type: enum, values: [debug, info, warn], default: warn, set: './act set {{ value }}'}
reload: ./act reload
"#;

/// [`APP`], with the original of its boolean stated.
pub fn app_without_warning() -> String {
    APP.replace("trace: {", "trace: {default: false, ")
}

pub struct TestPod {
    pub sidecar: Option<Program>,
    pub namespace: Namespace,
    pub name: String,
    pub kubeconfig: PathBuf,
    pub folder: Folder,
    /// How many lines of `ran` have been expected so far.
    expected_lines: Cell<usize>,
    memory: Memory,
}

impl Deref for TestPod {
    type Target = Folder;

    fn deref(&self) -> &Folder {
        &self.folder
    }
}

impl TestPod {
    /// The pod `web-0`, labelled `app=web`, in a namespace of its own, with its sidecar ready.
    pub fn start(config: &str) -> Self {
        let mut pod = Self::new(config);
        pod.start_sidecar();
        pod
    }

    /// Like [`Self::start`], with no sidecar yet.
    pub fn new(config: &str) -> Self {
        Self::named(&Namespace::new(), "web-0", config)
    }

    pub fn named(namespace: &Namespace, name: &str, config: &str) -> Self {
        namespace.create_pod(name, json!({"app": "web"}));
        let folder = Folder::new();
        folder.write("config.yaml", config);
        Self {
            sidecar: None,
            namespace: namespace.clone(),
            name: name.to_owned(),
            kubeconfig: namespace.cluster.kubeconfig(),
            folder,
            expected_lines: Cell::new(0),
            memory: Memory::of(&namespace.name, name),
        }
    }

    /// `run` or `exec`, with the flags for this pod.
    pub fn sidecar_command(&self, subcommand: &str) -> Command {
        let mut command = self.configurator();
        command.args([
            subcommand,
            "--config=config.yaml",
            "--state-dir=state",
            "--listen=127.0.0.1:0",
        ]);
        command
            .env("POD_NAME", &self.name)
            .env("POD_NAMESPACE", &self.namespace.name)
            .env("KUBECONFIG", &self.kubeconfig);
        command
    }

    /// Starts `command` as the sidecar, without waiting for anything.
    pub fn launch(&mut self, command: &mut Command) {
        // The old sidecar must be gone before the new one opens the journal.
        self.sidecar = None;
        self.sidecar = Some(Program::start(command));
    }

    #[track_caller]
    pub fn start_sidecar(&mut self) {
        self.launch(&mut self.sidecar_command("run"));
        self.sidecar().expect_log(" ready\n");
    }

    /// Like [`Self::start_sidecar`], with the last release's program.
    #[track_caller]
    pub fn start_released_sidecar(&mut self) {
        self.folder.build = Build::Released;
        self.start_sidecar();
        self.folder.build = Build::This;
    }

    /// Sends SIGKILL. The commands that the sidecar has started outlive it.
    pub fn kill_sidecar(&mut self) {
        let mut sidecar = self.sidecar.take().unwrap();
        sidecar.signal(Signal::KILL);
        sidecar.wait();
    }

    /// As if a command of an earlier sidecar had run `remember NAME TEXT`.
    pub fn remember(&self, service: &str, name: &str, text: &str) {
        let folder = format!("{}{service}+earlier", self.memory.prefix());
        fs::create_dir_all(&folder).unwrap();
        fs::write(format!("{folder}/{name}"), format!("{text}\n")).unwrap();
    }

    pub fn sidecar(&self) -> &Program {
        self.sidecar.as_ref().unwrap()
    }

    /// A page of the sidecar's `--listen`.
    pub fn page(&self, path: &str) -> (u16, String) {
        let port = self.sidecar().port_after("listening on 127.0.0.1:");
        get(port, path).unwrap()
    }

    #[track_caller]
    pub fn expect_metric(&self, line: &str) {
        eventually(line, || {
            let (_status, metrics) = self.page("/metrics");
            metrics.lines().any(|series| series == line)
        });
    }

    #[track_caller]
    pub fn apply(&self, manifest: impl ToString) {
        self.namespace.apply(manifest);
    }

    #[track_caller]
    pub fn delete(&self, generic: &str) {
        self.namespace.delete("generic", generic);
    }

    pub fn set_metadata(&self, metadata: Value) {
        self.namespace.patch(
            &format!("pods/{}", self.name),
            json!({"metadata": metadata}),
        );
    }

    pub fn report(&self) -> Value {
        self.namespace.get(&format!("configreports/{}", self.name))["report"].clone()
    }

    /// What the report says of a Generic, or null.
    pub fn entry(&self, generic: &str) -> Value {
        let report = self.report();
        let mut entries = report["generics"].as_array().into_iter().flatten();
        let entry = entries.find(|entry| entry["name"] == generic);
        entry.cloned().unwrap_or_default()
    }

    /// Waits until the latest generation of the Generic is in that state, and gives the message.
    #[track_caller]
    pub fn expect_state(&self, generic: &str, state: &str) -> String {
        let object = self.namespace.get(&format!("generics/{generic}"));
        let metadata = &object["metadata"];
        let mut entry = Value::Null;
        // On a mismatch it gives the whole entry, which a failed test then shows.
        let state_or_entry = || {
            entry = self.entry(generic);
            // A deleted Generic of the same name may have had the same generation.
            let is_current = object.is_null()
                || (entry["uid"] == metadata["uid"]
                    && entry["generation"] == metadata["generation"]);
            if is_current && entry["state"] == state {
                state.to_owned()
            } else {
                entry.to_string()
            }
        };
        eventually_eq(state_or_entry, state);
        entry["message"].as_str().unwrap_or_default().to_owned()
    }

    #[track_caller]
    pub fn expect_undone(&self, generic: &str) {
        eventually_eq(|| self.entry(generic), Value::Null);
    }

    /// Waits until the first service is in that state, with these words in its message.
    #[track_caller]
    pub fn expect_service(&self, state: &str, words: &str) {
        // On a mismatch it gives the state and the message, which a failed test then shows.
        let words_or_report = || {
            let service = &self.report()["services"][0];
            let message = service["message"].as_str().unwrap_or_default();
            if service["state"] == state && message.contains(words) {
                words.to_owned()
            } else {
                format!("{}: {message:?}", service["state"])
            }
        };
        eventually_eq(words_or_report, words);
    }

    /// Waits until the first service has dealt with all Generics so far, by sending one more that sets nothing.
    #[track_caller]
    pub fn catch_up(&self) {
        eventually("a report", || !self.report()["services"][0].is_null());
        let report = self.report();
        let service = report["services"][0]["name"].as_str().unwrap();
        let marker = generic("marker").service(service);
        self.namespace.create("generics", marker.0);
        eventually("the marker to be seen", || {
            self.entry("marker")["state"].is_string()
        });

        let path = self.namespace.path("generics/marker");
        let cluster = &self.namespace.cluster;
        cluster.call("DELETE", &path, &Value::Null).unwrap();
        self.expect_undone("marker");
    }

    /// What has been added to `ran` since it was last expected.
    pub fn ran(&self) -> Vec<String> {
        self.lines("ran").split_off(self.expected_lines.get())
    }

    /// Waits until exactly these have run, without asking the API server.
    #[track_caller]
    pub fn await_ran<const N: usize>(&self, lines: [&str; N]) {
        eventually_eq(|| self.ran(), lines);
        self.expected_lines.set(self.expected_lines.get() + N);
    }

    /// Waits until exactly these have run, and makes sure that nothing follows.
    #[track_caller]
    pub fn expect_ran<const N: usize>(&self, lines: [&str; N]) {
        self.await_ran(lines);
        self.catch_up();
        assert_eq!(self.ran(), [""; 0], "more ran after {lines:?}");
    }

    /// Gives what has run, and expects no more of it.
    pub fn take_ran(&self) -> Vec<String> {
        let ran = self.ran();
        self.expected_lines
            .set(self.expected_lines.get() + ran.len());
        ran
    }
}
