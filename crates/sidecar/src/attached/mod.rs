//! How an attached agent reaches the app's files, and leaves them as it found them.
//!
//! An agent shares no new volume with the app. With a target, a config's paths therefore mean the files in the app's
//! container. That holds for the whole process, so it is set once, by [`start`]. In a sidecar nothing here has any effect.

mod app_container;
mod commands;
mod found;
mod writable;

use std::{
    borrow::Cow,
    io,
    path::{Path, PathBuf, absolute},
    sync::OnceLock,
    time::{Duration, Instant},
};

use anyhow::{Error, Result, anyhow};
use configurator_config::{Config, FileAccess, Role, check_for_agent};
use configurator_core::State;

use self::app_container::AppContainer;
pub use self::commands::enter_root;
pub(crate) use self::{commands::command, found::FoundNotes, writable::must_write_in_place};
use crate::{journal::create_private_folder, roots, volumes::Mounts};

const LOOK_INTERVAL: Duration = Duration::from_secs(2);

static ATTACHED: OnceLock<Attached> = OnceLock::new();
static PRIVATE_FOLDER: OnceLock<String> = OnceLock::new();

struct Attached {
    state_dir: PathBuf,
    /// `None` without a target.
    app: Option<AppContainer>,
    runs_commands_in_app: bool,
    found: FoundNotes,
}

/// The role with which an agent loads its config.
pub fn role(state_dir: &Path) -> Role {
    Role::Agent {
        folder: private_folder(state_dir),
    }
}

fn private_folder(state_dir: &Path) -> &'static str {
    PRIVATE_FOLDER.get_or_init(|| state_dir.join("files").to_string_lossy().into_owned())
}

/// Comes before any service starts, and writes only to the absolute `state_dir`. `target` names the app's container.
///
/// Paths are resolved for an agent even if this fails, so that one which owes an undo can go on.
pub fn start(state_dir: &Path, target: Option<&str>, config: &Config) -> Result<()> {
    let folder = private_folder(state_dir);
    let made = create_private_folder(Path::new(folder));
    let app = target.map(AppContainer::new);
    let can_enter = |app: &AppContainer| commands::can_run_in(app, config, folder);
    let attached = ATTACHED.get_or_init(|| Attached {
        state_dir: state_dir.to_owned(),
        runs_commands_in_app: app.as_ref().is_some_and(can_enter),
        app,
        found: FoundNotes::new(state_dir.join("found")),
    });

    made.map_err(|error| anyhow!("cannot create {folder}: {error}"))?;
    if let Some(app) = &attached.app {
        app.root()?;
    }
    check_for_agent(&config.services, &[], |path| attached.access(path)).map_err(Error::msg)
}

/// Removes what the agent has made outside its state folder. To be called once everything is undone.
pub fn clean_up() -> Result<()> {
    found_notes().map_or(Ok(()), FoundNotes::clean_up)
}

/// The container's oldest process, even if the agent may not see its files.
pub(crate) fn first_process_of(container: &str) -> Option<i32> {
    AppContainer::new(container).first_process()
}

pub(crate) fn is_agent() -> bool {
    ATTACHED.get().is_some()
}

/// `None` in a sidecar.
pub(crate) fn found_notes() -> Option<&'static FoundNotes> {
    Some(&ATTACHED.get()?.found)
}

/// A path of a config's, as one that starts in our own root. It may still have links: see [`roots`].
pub(crate) fn in_app(path: &Path) -> io::Result<Cow<'_, Path>> {
    match ATTACHED.get() {
        Some(attached) => attached.in_app(&absolute(path)?).map(Cow::Owned),
        None => Ok(Cow::Borrowed(path)),
    }
}

/// A container that restarts has the files of its image again. Without a `process`, nothing else would tell of that.
pub(crate) fn next_look(state: &State, now: Instant) -> Option<Instant> {
    ATTACHED.get()?.app.as_ref()?;
    let has_values = !state.applied.settings().is_empty();
    (has_values && state.service().process.is_none()).then(|| now + LOOK_INTERVAL)
}

/// Differs for each start of the app's container.
fn app_instance() -> Option<String> {
    ATTACHED.get()?.app.as_ref()?.instance()
}

impl Attached {
    fn in_app(&self, path: &Path) -> io::Result<PathBuf> {
        if path.starts_with("/proc") || path.starts_with(&self.state_dir) {
            return Ok(path.to_owned());
        }
        let mounts = Mounts::own();
        let Some(app) = &self.app else {
            if mounts.is_on_no_volume(path) {
                return Err(io::Error::other(
                    "it is on no volume that the agent has, and the agent does not target the app's container",
                ));
            }
            return Ok(path.to_owned());
        };
        match app.root() {
            Ok(root) => Ok(roots::below(&root, path)),
            // A value in such a file may be what keeps the app down, so its undo must not wait for the app.
            Err(_) if mounts.is_of_pod() && !mounts.is_on_no_volume(path) => Ok(path.to_owned()),
            Err(error) => Err(error),
        }
    }

    fn access(&self, path: &Path) -> FileAccess {
        let reached = roots::reach(path);
        let is_in_own_root = reached.as_ref().is_ok_and(|it| roots::split(it).is_none());
        FileAccess {
            obstacle: writable::obstacle(reached),
            is_seen_by_commands: self.runs_commands_in_app || is_in_own_root,
        }
    }
}
