//! A simulated app, its disk and its faults, behind the `Effects` of a transaction.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use configurator_api::{Blob, Scalar};
use configurator_config::{File, FileOwner, Form, Process, Scope};
use configurator_core::{
    Artifact, Content, Delivery, Edit, Effects, ExistingFile, Failure, NewFiles, Stage, State,
    Task, TaskError, UnreadableFile, journal::Document,
};
use configurator_util::time::Now;
use fastrand::Rng;
use jiff::Timestamp;

const TICKS_TO_START: u64 = 60 * 100;

pub type Values = BTreeMap<String, String>;

#[derive(Clone)]
pub struct App {
    pub now: Now,
    pub ticks: u64,
    pub faults: Faults,
    pub files: BTreeMap<PathBuf, Artifact>,
    /// The running process, and the values that it works with.
    pub process: Option<(Process, Values)>,
    /// The size that a process starts with.
    pub own_size: u8,
    /// The clock tick at which a start last opened the files while the sidecar watched them.
    pub files_read_at: Option<u64>,
    /// Until this clock tick the process may read its files once more, as a slow start does.
    reading_until: Option<u64>,
    pub journal: Option<State>,
    pub reloads: u32,
    pub log: Vec<String>,
    /// The app's own files, which outlive a process.
    stored: Values,
    /// What each file was before its edit. These outlive the sidecar.
    backups: BTreeMap<PathBuf, Option<Artifact>>,
    /// The files that this transaction has edited.
    edited: Vec<PathBuf>,
}

#[derive(Clone)]
pub struct Faults {
    pub rng: Rng,
    /// Out of a hundred, for each effect.
    pub rate: u8,
    /// The process is there, and does not listen.
    pub unreachable: bool,
    pub undos_fail: bool,
    pub disk_full: bool,
    /// A process that is starting reads its files at the worst moment: during `check`.
    pub reads_late: bool,
    /// The process exits while it is asked whether it has started.
    pub dies_starting: bool,
    /// Kills the sidecar after the next action.
    pub kill_armed: bool,
    /// Whether a fault has ever made a reload or a verify fail.
    pub have_refused: bool,
}

impl Faults {
    pub fn none() -> Self {
        Self {
            rng: Rng::with_seed(0),
            rate: 0,
            unreachable: false,
            undos_fail: false,
            disk_full: false,
            reads_late: false,
            dies_starting: false,
            kill_armed: false,
            have_refused: false,
        }
    }

    fn strikes(&mut self) -> bool {
        self.rng.u8(..100) < self.rate
    }
}

fn values<const N: usize>(pairs: [(&str, &str); N]) -> Values {
    pairs
        .map(|(name, value)| (name.into(), value.into()))
        .into()
}

impl App {
    pub fn new() -> Self {
        let own_config = Blob::new("port = 80".into());
        Self {
            now: Now {
                instant: Instant::now(),
                wall: Timestamp::from_second(1_800_000_000).unwrap(),
            },
            ticks: 0,
            faults: Faults::none(),
            files: [(
                "app.conf".into(),
                Artifact::plain(Content::File(own_config)),
            )]
            .into(),
            process: None,
            own_size: 7,
            files_read_at: None,
            reading_until: None,
            journal: None,
            reloads: 0,
            log: Vec::new(),
            stored: values([("flag", "false"), ("extra", "false")]),
            backups: BTreeMap::new(),
            edited: Vec::new(),
        }
    }

    pub fn start_process(&mut self) {
        self.ticks += 1;
        let mut running = self.on_disk();
        running.extend(values([
            ("drain", "false"),
            ("size", &self.own_size.to_string()),
        ]));
        let process = Process {
            pid: 2,
            started: self.ticks,
            ..Process::default()
        };
        self.process = Some((process, running));
        self.reading_until = self
            .faults
            .reads_late
            .then_some(self.ticks + TICKS_TO_START);
        self.log.push("the process starts".into());
    }

    fn read_files_if_starting(&mut self) {
        let on_disk = self.on_disk();
        if self
            .reading_until
            .take()
            .is_some_and(|tick| self.ticks < tick)
            && let Some((_, running)) = &mut self.process
        {
            running.extend(on_disk);
            self.log.push("the process reads its files".into());
        }
    }

    /// The open transaction dies with the sidecar, and its backups stay.
    pub fn drop_transaction(&mut self) {
        self.edited.clear();
    }

    /// The file in which a key is edited.
    pub fn own_config(&self) -> (PathBuf, Result<ExistingFile, UnreadableFile>) {
        let path = PathBuf::from("app.conf");
        let Content::File(content) = self.files[&path].content.clone() else {
            unreachable!()
        };
        let owner = FileOwner {
            uid: None,
            gid: None,
        };
        (
            path,
            Ok(ExistingFile {
                content,
                mode: 0o644,
                owner,
            }),
        )
    }

    /// What a process reads when it starts or reloads.
    pub fn on_disk(&self) -> Values {
        let mut values = self.stored.clone();
        for (path, artifact) in &self.files {
            let Content::File(blob) = &artifact.content else {
                unreachable!()
            };
            values.insert(
                path.display().to_string(),
                String::from_utf8_lossy(blob.bytes()).into(),
            );
        }
        values
    }

    fn passes_check(&self) -> bool {
        let files = self.on_disk();
        let has = |name: &str, value: &str| files.get(name).is_some_and(|found| found == value);
        let pair_differs =
            matches!((files.get("crt"), files.get("key")), (Some(crt), Some(key)) if crt != key);
        let lacks_sink = has("level", "traced") && !has("sink", "true");
        !(has("level", "invalid") || lacks_sink || pair_differs)
    }

    /// Between two effects the process may be replaced, or the sidecar killed. It then never returns.
    async fn between_effects(&mut self) {
        if self.faults.strikes() && self.faults.rng.bool() && self.process.is_some() {
            self.start_process();
        }
        if self.faults.strikes() {
            std::future::pending::<()>().await;
        }
    }

    /// The output of a command, or `None` if it fails.
    fn perform(&mut self, words: &[&str], scope: &Scope) -> Option<String> {
        let passes_check = self.passes_check();
        let on_disk = self.on_disk();
        if words == ["check"] {
            self.read_files_if_starting();
            return passes_check.then(String::new);
        }
        if let ["store", name, value, ..] = *words {
            if value == "false" && self.faults.undos_fail {
                return None;
            }
            self.stored.extend(values([(name, value)]));
            return Some(String::new());
        }
        // A process that answers has finished starting.
        self.reading_until = None;
        let (_, running) = self
            .process
            .as_mut()
            .expect("an action ran without a process");
        match *words {
            ["put", _, "false", ..] if self.faults.undos_fail => return None,
            ["put", "size", "13"] => return None,
            ["put", "size", "14"] => running.extend(values([("size", "12")])),
            ["get", name] => return Some(running[name].clone()),
            ["put", name, value] => running.extend(values([(name, value)])),
            ["reload"] => {
                assert!(
                    passes_check,
                    "a reload with files that fail the check: {:#?}",
                    self.log
                );
                self.reloads += 1;
                // Like nginx, it can refuse a reload and go on as it was.
                if on_disk.get("level").is_none_or(|level| level != "refused") {
                    running.retain(|name, _| name == "size");
                    running.extend(on_disk);
                    running.extend(values([("drain", "false")]));
                }
            }
            ["verify"] => {
                let wanted = scope
                    .values
                    .get("level")
                    .map_or("warn".into(), Scalar::to_string);
                let took_it = running.get("level").is_none_or(|level| *level == wanted)
                    && wanted != "refused";
                return took_it.then(String::new);
            }
            _ => unreachable!("{words:?}"),
        }
        Some(String::new())
    }
}

impl Effects for App {
    fn now(&self) -> Now {
        self.now
    }

    fn ticks(&self) -> u64 {
        self.ticks
    }

    async fn pause(&mut self, _: Duration) {}

    fn is_running(&self, process: &Process) -> bool {
        self.process
            .as_ref()
            .is_some_and(|(running, _)| running.is(process))
    }

    fn save(&mut self, state: &State) -> Result<(), Failure> {
        self.journal = Some(Document::new(state, "", self.now).into_state(self.now));
        Ok(())
    }

    fn edit(&mut self, edit: &Edit) -> Result<(), Failure> {
        if self.faults.disk_full || self.faults.strikes() {
            self.log
                .push(format!("cannot write {}", edit.path.display()));
            return Err(Failure::new(Stage::Write, "the disk is full"));
        }
        if edit.unknown && edit.creates_file {
            self.backups.remove(&edit.path);
            self.files.remove(&edit.path);
        }
        // After an edit that was cut short, the backup is the last good version.
        if !(edit.unknown && matches!(self.backups.get(&edit.path), Some(Some(_)))) {
            self.backups
                .insert(edit.path.clone(), self.files.get(&edit.path).cloned());
        }
        self.edited.push(edit.path.clone());
        let name = edit.path.display().to_string();
        match edit.artifact.clone() {
            Some(artifact) => self.files.insert(edit.path.clone(), artifact),
            None => self.files.remove(&edit.path),
        };
        self.log
            .push(format!("write {name}={:?}", self.on_disk().get(&name)));
        Ok(())
    }

    fn keep_edits(&mut self, _: &[Edit]) {
        for path in self.edited.drain(..) {
            self.backups.remove(&path);
        }
    }

    fn undo_edits(&mut self, new_files: NewFiles) -> Result<bool, Failure> {
        let mut kept_new_file = false;
        for path in self.edited.drain(..) {
            match self.backups.remove(&path).flatten() {
                Some(before) => self.files.extend([(path, before)]),
                None if new_files == NewFiles::Keep => kept_new_file = true,
                None => self.files.retain(|other, _| *other != path),
            }
        }
        Ok(kept_new_file)
    }

    fn restore_backup(&mut self, _: &File, path: &Path) -> Result<(), Failure> {
        if let Some(before) = self.backups.remove(path).flatten() {
            self.files.insert(path.to_owned(), before);
        }
        Ok(())
    }

    async fn run(&mut self, task: &Task, scope: &Scope, stage: Stage) -> Result<String, TaskError> {
        let error = |delivery| TaskError {
            failure: Failure::new(stage, task.label()),
            delivery,
        };
        let Ok((call, _)) = task.render(scope) else {
            return Err(error(Delivery::NotStarted));
        };
        let Form::Argv(words) = &call.form else {
            unreachable!()
        };
        let words: Vec<_> = words.iter().map(String::as_str).collect();

        self.between_effects().await;
        let talks_to_app = !matches!(words[0], "check" | "store");
        let is_unreachable = talks_to_app && self.faults.unreachable;
        let fails = is_unreachable || self.faults.strikes();
        self.faults.have_refused |= fails && stage.is_refusal_by_app();
        if is_unreachable {
            self.log.push(format!("{call}: unreachable"));
            return Err(error(Delivery::Unreachable));
        }
        // An action that fails may have had its effect all the same.
        let has_effect = !fails || self.faults.rng.bool();
        let output = if has_effect {
            self.perform(&words, scope)
        } else {
            None
        };
        let output = if fails { None } else { output };
        self.log.push(format!("{call}: {output:?}"));

        if std::mem::take(&mut self.faults.kill_armed) {
            std::future::pending::<()>().await;
        }
        self.between_effects().await;
        output.ok_or_else(|| error(Delivery::Started))
    }

    async fn verify(&mut self, task: &Task, scope: &Scope, _: Duration) -> Result<(), Failure> {
        match self.run(task, scope, Stage::Verify).await {
            Ok(_) => Ok(()),
            Err(error) => Err(error.failure),
        }
    }

    async fn verify_until_exit(&mut self, task: &Task, scope: &Scope) -> Result<(), Failure> {
        let result = self.verify(task, scope, Duration::MAX).await;
        if std::mem::take(&mut self.faults.dies_starting) {
            self.process = None;
        }
        result
    }
}
