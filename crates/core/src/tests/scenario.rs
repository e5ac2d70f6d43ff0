//! A sidecar whose changes are only written down.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use configurator_api::{Blob, Generic, Item, Key, generic::SetNotes};
use configurator_config as config;
use configurator_config::{FileOwner, Pod, Process, Role, SettingList};
use configurator_util::{digest::Digest, time::Now};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    Change, Content, Edit, ExistingFile, Failure, FolderCache, Inputs, Mode, Next, Outcome,
    SourceCache, SourceObjects, Stage, State, Status,
    journal::Document,
    outcome::{Step, StepError},
    plan,
};

pub struct Scenario {
    pub inputs: Inputs,
    pub state: State,
    /// A change fails at this stage if any of its lines holds these words.
    pub failing: Vec<(&'static str, Stage)>,
    /// What `get` prints.
    pub found_by_get: &'static str,
    /// What the program has last listed.
    pub settings: Option<Arc<SettingList>>,
    /// Whether each plan starts with an empty cache of folders.
    pub forgets_folders: bool,
    generics: BTreeMap<String, Arc<Generic>>,
}

impl Scenario {
    pub fn new(config: &str) -> Self {
        let service = config::parse(config, Role::Sidecar)
            .unwrap()
            .services
            .remove(0);
        let pod = Pod {
            name: "web-0".into(),
            labels: [("app".into(), "web".into())].into(),
            ..Pod::default()
        };
        let inputs = Inputs {
            service: Arc::clone(&service),
            pod: Some((Arc::new(pod.clone()), Mode::Normal)),
            generics: Some(Arc::default()),
            process: Some(Process {
                pid: 7,
                started: 1,
                ..Process::default()
            }),
            ticks: 1_000_000_000,
            ..Inputs::new(Now {
                instant: Instant::now(),
                wall: "2027-01-05T09:00:00Z".parse().unwrap(),
            })
        };
        Self {
            inputs,
            state: State::new(service, pod, Digest::default()),
            failing: Vec::new(),
            found_by_get: "7",
            settings: None,
            forgets_folders: false,
            generics: BTreeMap::new(),
        }
    }

    pub fn set(&mut self, name: &str, parameters: Value) -> &mut Self {
        self.apply(name, parameters, json!({}))
    }

    /// `fields` are added to the spec, except for `selector`, which stands beside it.
    pub fn apply(&mut self, name: &str, parameters: Value, fields: Value) -> &mut Self {
        let (generation, created) = match self.generics.get(name) {
            Some(old) => (old.generation + 1, old.created),
            None => (1, self.inputs.now.wall),
        };
        let mut spec = fields;
        let selector = spec.as_object_mut().unwrap().remove("selector");
        spec["service"] = json!("app");
        spec["config"] = json!({"parameters": parameters});
        let metadata = json!({
            "name": name,
            "uid": format!("{name}-{created}"),
            "generation": generation,
            "creationTimestamp": created,
        });
        let object = json!({"metadata": metadata, "selector": selector, "spec": spec});
        let generic = Generic::from_json(&object.to_string()).unwrap();
        self.generics.insert(name.into(), Arc::new(generic));
        self.list()
    }

    pub fn reapply(&mut self, name: &str, request: &str) -> &mut Self {
        let generic = Arc::make_mut(self.generics.get_mut(name).unwrap());
        generic.reapply = Some(request.into());
        self.list()
    }

    pub fn note(&mut self, name: &str, change: impl Fn(&mut SetNotes)) -> &mut Self {
        change(&mut Arc::make_mut(self.generics.get_mut(name).unwrap()).notes);
        self.list()
    }

    /// Makes this the content of the file `f`, for a config that edits its keys.
    pub fn put_file(&mut self, text: &str) -> &mut Self {
        let file = ExistingFile {
            content: Blob::new(text.into()),
            mode: 0o644,
            owner: FileOwner {
                uid: Some(0),
                gid: Some(0),
            },
        };
        self.inputs.edited_files.insert("f".into(), Ok(file));
        self
    }

    pub fn delete(&mut self, name: &str) -> &mut Self {
        self.generics.remove(name);
        self.list()
    }

    /// Lets the sidecar see the Generics.
    pub fn list(&mut self) -> &mut Self {
        self.inputs.generics = Some(self.generics.values().cloned().collect());
        self
    }

    /// Gives a source these ConfigMaps, each a name and its data, the oldest first.
    pub fn source(&mut self, source: &str, config_maps: &[(&str, Value)]) -> &mut Self {
        let mut objects = SourceObjects::new();
        for (age, (name, data)) in (0..).zip(config_maps) {
            let created = Timestamp::from_second(age).unwrap();
            let object =
                json!({"metadata": {"name": name, "creationTimestamp": created}, "data": data});
            let item = Item::from_json("v1", "ConfigMap", &object.to_string());
            objects.insert(Key::from((*name).to_owned()), Arc::new(item));
        }
        let origin = self.inputs.service.sources[source].origin.clone();
        let cache = SourceCache {
            objects: Some(objects),
            error: None,
        };
        self.inputs.sources.insert(origin, Arc::new(cache));
        self
    }

    pub fn configure(&mut self, config: &str) -> &mut Self {
        self.inputs.service = Self::new(config).inputs.service;
        self
    }

    pub fn label(&mut self, key: &str, value: &str) -> &mut Self {
        let (pod, _) = self.inputs.pod.as_mut().unwrap();
        Arc::make_mut(pod).labels.insert(key.into(), value.into());
        self
    }

    pub fn mode(&mut self, annotation: &str) -> &mut Self {
        let (_, mode) = self.inputs.pod.as_mut().unwrap();
        *mode = Mode::from_annotation(annotation);
        self
    }

    pub fn wait(&mut self, seconds: f64) -> &mut Self {
        let delay = Duration::from_secs_f64(seconds);
        self.inputs.now.instant += delay;
        self.inputs.now.wall += delay;
        self.inputs.ticks += (seconds * 100.0).round() as u64;
        self
    }

    pub fn start_process(&mut self) -> &mut Self {
        self.inputs.ticks += 1;
        self.inputs.process = Some(Process {
            pid: 8,
            started: self.inputs.ticks,
            ..Process::default()
        });
        self.inputs.ticks += 1;
        self
    }

    pub fn stop_process(&mut self) -> &mut Self {
        self.inputs.process = None;
        self
    }

    pub fn stored(&self) -> Value {
        json!(Document::new(&self.state, "", self.inputs.now))
    }

    pub fn open(&mut self, journal: Value) -> &mut Self {
        let document: Document = serde_json::from_value(journal).unwrap();
        self.state = document.into_state(self.inputs.now);
        self
    }

    /// Goes through the journal's JSON, and knows nothing of the cluster yet.
    pub fn restart(&mut self) -> &mut Self {
        self.open(self.stored());
        self.inputs.service = Arc::new(self.inputs.service.with_offered(Vec::new(), None));
        self.inputs.generics = None;
        self.inputs.sources.clear();
        self.settings = None;
        self
    }

    /// Everything that is planned until nothing is due. Changes are separated by `|`. One that
    /// fails ends in `!`, one that waits for the app in `...`, and a trial starts with `try`.
    pub fn run(&mut self) -> String {
        let mut changes = Vec::new();
        for _ in 0..1000 {
            self.state
                .add_offered(&mut self.inputs, self.settings.as_ref(), &[]);
            if self.forgets_folders {
                self.inputs.folder_cache = FolderCache::default();
            }
            self.state.observe(&self.inputs);
            let (Next::Try(attempt), diff) = plan(&self.inputs, &self.state) else {
                return changes.join(" | ");
            };
            let mut outcome = Outcome::assumed(&attempt.change, self.found_by_get, self.inputs.now);
            outcome.started_ticks = self.inputs.ticks;
            outcome.ended_ticks = self.inputs.ticks;
            let lines = Self::lines(&attempt.change, &outcome);
            self.add_failures(&attempt.change, &lines, &mut outcome);
            let is_trial = matches!(attempt.change, Change::Trial(_));
            if outcome.refusal.is_none() && !is_trial {
                self.write_files(&attempt.change);
            }
            if !lines.is_empty() {
                let start = if is_trial { "try " } else { "" };
                let end = match outcome.refusal {
                    Some(_) => "!",
                    None if outcome.awaits_delivery() => "...",
                    None => "",
                };
                changes.push(format!("{start}{}{end}", lines.join(", ")));
            }
            self.state.record(&attempt, &outcome, &self.inputs, &diff);
        }
        panic!("it never rests: {changes:#?}")
    }

    fn lines(change: &Change, outcome: &Outcome) -> Vec<String> {
        let is_trial = matches!(change, Change::Trial(_));
        let Some(steps) = change.steps() else {
            return Vec::new();
        };
        let mut tasks = Vec::new();
        tasks.extend(
            steps
                .parameters
                .iter()
                .filter_map(|parameter| parameter.get()),
        );
        tasks.extend(
            outcome
                .parameters
                .iter()
                .filter_map(|parameter| parameter.apply()),
        );
        tasks.extend(steps.check.clone());
        if !is_trial {
            tasks.extend(steps.reloads.iter().map(|reload| reload.task.clone()));
        }
        tasks.extend(steps.verifies.clone());

        let mut lines: Vec<_> = steps.edits.iter().map(edit_line).collect();
        for task in tasks {
            let (call, env) = task.render(&steps.scope).unwrap();
            match env.iter().find(|(name, _)| name == "F") {
                Some((_, value)) => lines.push(format!("{call} F={value}")),
                None => lines.push(call.to_string()),
            }
        }
        lines
    }

    fn add_failures(&self, change: &Change, lines: &[String], outcome: &mut Outcome) {
        let reloads = match change {
            Change::Apply(update) | Change::Retry(update) | Change::Undo(update) => {
                update.steps.reloads.len()
            }
            _ => 0,
        };
        let is_trial = matches!(change, Change::Trial(_));
        let failure = self.failing.iter().find_map(|&(words, stage)| {
            let fails = lines.iter().any(|line| line.contains(words))
                && (!is_trial || stage == Stage::Check);
            fails.then(|| Failure::new(stage, format!("{words} failed")))
        });
        match failure {
            Some(failure) if failure.stage == Stage::Delivery => {
                outcome.step_errors.push(StepError {
                    step: Step::Reload(0),
                    failure,
                });
            }
            Some(failure) => {
                outcome.reloaded = reloads > 0 && failure.stage == Stage::Verify;
                outcome.refusal = Some(failure);
            }
            None => outcome.reloaded = reloads > 0,
        }
    }

    fn write_files(&mut self, change: &Change) {
        for edit in change.steps().iter().flat_map(|steps| &steps.edits) {
            if let Some(Ok(file)) = self.inputs.edited_files.get_mut(&edit.path)
                && let Some(Content::File(content)) =
                    edit.artifact.as_ref().map(|artifact| &artifact.content)
            {
                file.content = content.clone();
            }
            match &edit.artifact {
                Some(artifact) => self
                    .inputs
                    .disk
                    .insert(edit.path.clone(), artifact.digest()),
                None => self.inputs.disk.remove(&edit.path),
            };
        }
    }

    #[track_caller]
    pub fn expect(&mut self, changes: &str) -> &mut Self {
        assert_eq!(self.run(), changes);
        self
    }

    pub fn status(&self) -> Status {
        let (_, diff) = plan(&self.inputs, &self.state);
        Status::new(&self.inputs, &self.state, &diff)
    }

    #[track_caller]
    pub fn expect_states(&mut self, expected: &str) -> &mut Self {
        let generics = self.status().generics;
        let states: Vec<_> = generics
            .iter()
            .map(|report| format!("{} {}", report.name, report.state))
            .collect();
        assert_eq!(states.join(", "), expected, "{generics:#?}");
        self
    }

    /// Lets time pass until nothing is scheduled, and gives what ran meanwhile.
    pub fn exhaust_retries(&mut self) -> String {
        let mut changes = String::new();
        while let Some(delay) = self.next_wake() {
            changes += &self.wait(delay).run();
        }
        changes
    }

    /// In how many seconds it wants to plan again.
    pub fn next_wake(&self) -> Option<f64> {
        let (Next::WaitUntil(deadline), _) = plan(&self.inputs, &self.state) else {
            panic!("there is work to do now");
        };
        deadline.map(|time| (time - self.inputs.now.instant).as_secs_f64())
    }
}

fn edit_line(edit: &Edit) -> String {
    let path = edit.path.display();
    match edit.artifact.as_ref().map(|artifact| &artifact.content) {
        Some(Content::File(blob)) => format!("{path}={}", String::from_utf8_lossy(blob.bytes())),
        Some(Content::Folder(files)) => format!("{path}={:?}", files.keys()),
        None => format!("rm {path}"),
    }
}
