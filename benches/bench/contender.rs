//! Something that reacts to a write to the API server, and the timing of that.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::{
    figures::{Samples, millis},
    pipe::{COMMAND, DonePipe},
    raw_client::RawClient,
    support::{Build, Namespace, Program, TestPod, eventually, generic},
};

/// Lets what follows a change, such as its report, end before the next contender's turn.
const PAUSE: Duration = Duration::from_millis(15);

pub type Named = (&'static str, Contender);

pub struct Contender {
    pub pod: TestPod,
    /// The app or the kubectl loop, which ends with the contender.
    background: Option<Program>,
    written: WrittenObject,
    writer: RawClient,
    writes: u64,
    reaction: Reaction,
    done: DonePipe,
}

#[derive(Clone, Copy)]
enum WrittenObject {
    Generic,
    ConfigMap,
}

/// What ends a measurement.
enum Reaction {
    /// An event on this watch.
    Event(Box<RawClient>),
    /// An event on this watch, and then the byte of a shell that the benchmark itself starts.
    EventThenShell(Box<RawClient>),
    /// The byte of another program.
    Byte,
}

impl Contender {
    fn new(namespace: &Namespace) -> Self {
        let pod = TestPod::named(namespace, "web-0", "");
        namespace.create("generics", generic("g").0);
        Self {
            done: DonePipe::create_in(&pod),
            pod,
            background: None,
            written: WrittenObject::Generic,
            writer: RawClient::connect(namespace),
            writes: 0,
            reaction: Reaction::Byte,
        }
    }

    pub fn bare_watch() -> Self {
        let mut contender = Self::new(&Namespace::new());
        contender.reaction = Reaction::Event(contender.watch_generics());
        contender
    }

    pub fn bare_watch_of_config_maps() -> Self {
        let namespace = Namespace::new();
        create_written_config_map(&namespace);
        let mut contender = Self::new(&namespace);
        contender.written = WrittenObject::ConfigMap;
        contender.reaction = Reaction::Event(Box::new(RawClient::watch(&namespace, "configmaps")));
        contender
    }

    /// The least that a script for a ConfigMap can cost: it writes no file.
    pub fn bare_shell_for_config_maps() -> Self {
        let mut contender = Self::bare_watch_of_config_maps();
        let watch = RawClient::watch(&contender.pod.namespace, "configmaps");
        contender.reaction = Reaction::EventThenShell(Box::new(watch));
        contender
    }

    /// The least that a shell command can cost.
    pub fn bare_shell() -> Self {
        let mut contender = Self::new(&Namespace::new());
        contender.reaction = Reaction::EventThenShell(contender.watch_generics());
        contender
    }

    /// It writes kubectl's pid into the file `kubectl`.
    pub fn kubectl_loop() -> Self {
        let mut contender = Self::new(&Namespace::new());
        let namespace = &contender.pod.namespace.name;
        let kubectl = format!("kubectl get generics -n {namespace} --watch -o name");
        let script = format!(
            "sh -c 'echo $$ > kubectl; exec {kubectl}' | while read -r _; do sh -c '{COMMAND}'; done"
        );
        let shell_loop = Program::start(contender.pod.command("sh").args(["-c", &script]));
        contender.background = Some(shell_loop);
        // kubectl prints the Generic that already exists.
        contender.wait_for_reaction();
        contender
    }

    /// A sidecar whose parameter is set by this action.
    pub fn action(build: Build, namespace: &Namespace, action: &str) -> Self {
        Self::sidecar(build, namespace, &parameter_config(action))
    }

    /// A sidecar whose command is run by a static BusyBox, as in the image.
    pub fn busybox(namespace: &Namespace) -> Self {
        let config = format!("interpreter: busybox sh -c\n{}", parameter_config(COMMAND));
        Self::sidecar(Build::This, namespace, &config)
    }

    /// A sidecar that writes the ConfigMaps of its namespace into a folder, and then runs this action.
    pub fn source(build: Build, reload: &str) -> Self {
        let namespace = &Namespace::new();
        let config = format!(
            "sources: {{all: {{kind: ConfigMap, selector: ''}}}}\n\
             files: [{{path: out, from: all}}]\n\
             reload: {reload}"
        );
        create_written_config_map(namespace);
        let mut contender = Self::sidecar(build, namespace, &config);
        contender.written = WrittenObject::ConfigMap;
        // The first sync reloads too.
        contender.wait_for_reaction();
        contender
    }

    /// A sidecar beside an app that reacts to a HUP. `config` is all but its `service` and `process`.
    fn sidecar(build: Build, namespace: &Namespace, config: &str) -> Self {
        let mut contender = Self::new(namespace);
        let pod = &mut contender.pod;
        pod.folder.build = build;

        // The app is named after the namespace, so that each sidecar finds only its own.
        let app_name = &namespace.name;
        let script = format!(
            "#!/bin/sh\ntrap '{COMMAND}' HUP\nsleep 100000 &\necho started\nwhile :; do wait; done\n"
        );
        pod.script(app_name, &script);
        let app = Program::start(&mut pod.command(&format!("./{app_name}")));
        app.expect_log("started");

        let config = format!("service: app\nprocess: {{name: '^{app_name}$'}}\n{config}");
        pod.write("config.yaml", config);
        pod.start_sidecar();
        eventually("the report", || !pod.report().is_null());
        contender.background = Some(app);
        contender
    }

    fn watch_generics(&self) -> Box<RawClient> {
        Box::new(RawClient::watch(&self.pod.namespace, "generics"))
    }

    /// The milliseconds from sending a write to the reaction.
    pub fn sample(&mut self) -> f64 {
        self.writes += 1;
        let (resource, patch) = match self.written {
            WrittenObject::Generic => ("generics/g", parameter_patch(self.writes)),
            WrittenObject::ConfigMap => {
                let patch = json!({"data": {"n": self.writes.to_string()}});
                ("configmaps/map", patch)
            }
        };
        let path = self.pod.namespace.path(resource);
        let request = self.writer.encode("PATCH", &path, &patch.to_string());

        let start = Instant::now();
        self.writer.send(&request);
        let took = self.wait_for_reaction() - start;

        self.writer.next_object();
        millis(took)
    }

    /// Gives the moment of the reaction.
    fn wait_for_reaction(&mut self) -> Instant {
        match &mut self.reaction {
            Reaction::Event(watch) => {
                watch.next_object();
                Instant::now()
            }
            Reaction::EventThenShell(watch) => {
                watch.next_object();
                let mut command = self.pod.command("sh");
                let mut shell = command.args(["-c", COMMAND]).spawn().unwrap();
                self.done.wait_for(1);
                let moment = Instant::now();
                assert!(shell.wait().unwrap().success());
                moment
            }
            Reaction::Byte => {
                self.done.wait_for(1);
                Instant::now()
            }
        }
    }
}

/// Each contender's samples. They take turns in a new order each round, so that no drift favours one.
pub fn take_turns(contenders: &mut [Named], rounds: usize) -> Vec<Samples> {
    let mut samples = Vec::new();
    samples.resize_with(contenders.len(), Samples::default);
    let mut order = Vec::from_iter(0..contenders.len());
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..rounds {
        rng.shuffle(&mut order);
        for &index in &order {
            sleep(PAUSE);
            let (_name, contender) = &mut contenders[index];
            samples[index].push(contender.sample());
        }
    }
    samples
}

fn create_written_config_map(namespace: &Namespace) {
    let config_map = json!({"metadata": {"name": "map"}, "data": {"n": "0"}});
    namespace.create("configmaps", config_map);
}

/// The config of the parameter `n`, which `action` sets.
pub fn parameter_config(action: &str) -> String {
    format!("parameters: {{n: {{type: integer, default: 0, set: {action}}}}}")
}

/// A patch of a Generic that sets the parameter `n`.
pub fn parameter_patch(value: u64) -> Value {
    json!({"spec": {"config": {"parameters": {"n": value}}}})
}

/// A namespace with 5,000 Generics that select other pods.
pub fn crowded_namespace() -> Namespace {
    let namespace = Namespace::new();
    for n in 0..5000 {
        let other = generic(&format!("other-{n}"))
            .selecting(json!({"app": format!("app-{n}")}))
            .set("n", n)
            .set("trace", true);
        namespace.create("generics", other.0);
    }
    namespace
}
