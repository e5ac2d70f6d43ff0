//! What a service config needs of the pod that it runs in.

use std::{path::Path, sync::Arc};

use configurator_config::{Body, Form, Origin, Search, Service};

use super::paths;

#[derive(Debug, Default)]
pub struct Needs {
    /// It looks for a process.
    pub process: bool,
    /// It signals that process.
    pub signal: bool,
    /// It runs programs, which are taken to be the app's.
    pub commands: bool,
    /// Its process is a service of s6, whose commands work only within the app's container.
    pub supervisor: bool,
    /// What it writes may hold a Secret.
    pub secrets: bool,
    /// It reads objects of the cluster, which takes more rights than every sidecar has.
    pub cluster_sources: bool,
    /// Its commands run promtool.
    pub prometheus: bool,
    /// It attaches to a JVM, which must be able to write to its /tmp for that.
    pub jvm: bool,
    pub paths: Vec<(PathUse, String)>,
    /// The paths of the read-only mounts in which its commands change a file.
    pub editable: Vec<Search>,
    /// The empty files that its commands fill where the app cannot write to its image.
    pub placeholders: Vec<String>,
    /// What its `password_file` settings name.
    pub password_files: Vec<String>,
    /// A path that depends on the working directory, and so cannot be mounted.
    pub relative_path: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PathUse {
    /// A file that the sidecar writes, from a template or as the copy of an `edit`.
    File,
    /// A folder that the sidecar fills from a source.
    Folder,
    /// A file of the app's, in which the sidecar edits a key.
    Edit,
    /// The `from` of an `edit`, which the sidecar only reads.
    Base,
    /// A socket that the app listens on.
    Socket,
    /// The folder for the journal that outlives the pod.
    Journal {
        /// Whether the service has something that no undo record tells the next pod of.
        is_only_record: bool,
    },
    /// A source that the sidecar only reads.
    Source,
}

impl Needs {
    pub fn of(services: &[Arc<Service>]) -> Self {
        let mut needs = Self::default();
        for service in services {
            needs.process |= service.process.is_some();
            needs.supervisor |= is_run_by_s6(service);
            needs.add_paths(service);
            needs.editable.extend(service.editable.clone());
            needs.add_placeholder(service);
            if let Some(path) = service.env.get("WITH_PASSWORD_FILE") {
                needs.password_files.push(paths::clean(path.source()));
            }
            needs.prometheus |= service.name == "prometheus";
            needs.secrets |= service.may_render_secret();
            for source in service.sources.values() {
                needs.cluster_sources |= matches!(source.origin, Origin::Cluster { .. });
            }
            for action in service.actions() {
                needs.add_action(&action.form);
                needs.jvm |= action.mentions(" jvm --pids ");
            }
        }
        needs
    }

    /// Whether it may fail under another UID than the app's.
    pub fn app_user(&self) -> bool {
        self.signal || !self.paths.is_empty()
    }

    fn add_paths(&mut self, service: &Service) {
        for file in &service.files {
            match file.body {
                Body::Template(_) => self.add_path(PathUse::File, &file.path),
                Body::From { .. } => self.add_path(PathUse::Folder, &file.path),
            }
        }
        for edit in service.edits() {
            match &edit.from {
                Some(base) => {
                    self.add_path(PathUse::Base, base);
                    self.add_path(PathUse::File, &edit.path);
                }
                None => self.add_path(PathUse::Edit, &edit.path),
            }
        }
        if let Some(folder) = &service.journal {
            let is_only_record = service.needs_lasting_journal();
            self.add_path(PathUse::Journal { is_only_record }, folder);
        }
        for source in service.sources.values() {
            if let Origin::Path(path) = &source.origin {
                self.add_path(PathUse::Source, path);
            }
        }
    }

    fn add_placeholder(&mut self, service: &Service) {
        let Some(path) = &service.placeholder else {
            return;
        };
        let path = path.to_string_lossy();
        if !path.starts_with('/') {
            self.relative_path = Some(path.into_owned());
        } else if !self.placeholders.contains(&paths::clean(&path)) {
            self.placeholders.push(paths::clean(&path));
        }
    }

    fn add_action(&mut self, form: &Form) {
        match form {
            Form::Shell { .. } | Form::Argv(_) => self.commands = true,
            Form::Signal(_) => self.signal = true,
            // An address with a template in it, as through `process.root`, is not known before it is used.
            Form::Socket { address, .. } => {
                let address = address.source();
                if address.contains('/') && !address.contains('{') {
                    self.add_path(PathUse::Socket, Path::new(address));
                }
            }
            Form::Steps(steps) => {
                for step in steps {
                    self.add_action(&step.form);
                }
            }
            Form::Http(_) | Form::Read(_) | Form::Restart => {}
        }
    }

    fn add_path(&mut self, usage: PathUse, path: &Path) {
        let path = path.to_string_lossy();
        if !path.starts_with('/') {
            self.relative_path = Some(path.into_owned());
            return;
        }
        let entry = (usage, paths::clean(&path));
        if !self.paths.contains(&entry) {
            self.paths.push(entry);
        }
    }
}

pub fn is_run_by_s6(service: &Service) -> bool {
    let parent = service.process.as_ref().and_then(|it| it.parent.as_ref());
    parent.is_some_and(|parent| parent.0.as_str().contains("s6-supervise"))
}
