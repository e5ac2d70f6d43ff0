//! An agent is the sidecar, run as an ephemeral container in a pod that has none.
//!
//! This module makes an agent's containers from a Pod, and reads them back. The sidecar's `agent/` runs within them.

mod containers;
mod loader;
mod setup;
mod state;
#[cfg(test)]
mod tests;
mod volumes;

use std::{collections::BTreeMap, time::Duration};

pub use containers::{NewAgent, first, setup_of, successor};
use k8s_openapi::api::core::v1::{Container, EnvVar, Pod, PodSpec, VolumeMount};
pub use loader::{BUSYBOX_SUFFIX, FOLDER_PREFIX, LOAD_SECONDS};
pub use setup::Setup;
pub use state::{
    Agent, AgentState, MAY_OWE, OWES_NOTHING, Refusal, User, agents, agents_in, current,
};
pub use volumes::{check_journal, mounts_token};

pub const DEFAULT_IDLE: Duration = Duration::from_mins(15);
/// The key of the token in its Secret.
pub const TOKEN_KEY: &str = "token";
/// An agent cannot renew its token, which ends with the pod in any case.
pub const TOKEN_SECONDS: i64 = 365 * 24 * 60 * 60;

/// Holds the [`Setup`], as JSON.
pub const SETUP_VARIABLE: &str = "CONFIGURATOR_AGENT";
/// These two hold the token and the cluster's CA, if the pod mounts no token.
pub const TOKEN_VARIABLE: &str = "CONFIGURATOR_TOKEN";
pub const CA_VARIABLE: &str = "CONFIGURATOR_CA";
/// Has a line `APP_PATH<tab>AGENT_PATH` for each of the app's mounts that the agent has elsewhere.
pub const MOUNTS_VARIABLE: &str = "CONFIGURATOR_APP_MOUNTS";

/// All that can differ between two agents of the same pod.
#[derive(Clone, Debug)]
pub struct Choices {
    /// The name of the app's container.
    pub app: String,
    /// Configurator's image.
    pub image: String,
    /// The text of each config file, by its name.
    pub config: BTreeMap<String, String>,
    /// Whether the commands need the app's tools. A second container then brings the program.
    pub from_app_image: bool,
    /// Whether the config needs the app's process or files. The agent then dies with the app.
    pub target: bool,
    /// The name of the Secret with its token, if the pod mounts none.
    pub token_secret: Option<String>,
    /// The variables that it gets besides the app's.
    pub env: Vec<EnvVar>,
    /// The mounts that it gets besides the app's.
    pub mounts: Vec<VolumeMount>,
    /// For a cluster that admits no container with a writable root. The program then goes into an emptyDir.
    pub read_only_root: bool,
    /// How long the agent stays with nothing to do.
    pub idle: Duration,
}

impl Choices {
    pub fn new(app: &str, image: &str, config: BTreeMap<String, String>) -> Self {
        Self {
            app: app.to_owned(),
            image: image.to_owned(),
            config,
            from_app_image: false,
            target: false,
            token_secret: None,
            env: Vec::new(),
            mounts: Vec::new(),
            read_only_root: false,
            idle: DEFAULT_IDLE,
        }
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum AttachError {
    #[error("the pod has no container {0}")]
    NoContainer(String),
    #[error("the pod runs on Windows, and the agent needs Linux")]
    Windows,
    #[error("the pod mounts no service account token, and the agent was given none")]
    NoToken,
    #[error(
        "the config takes {0} kB of the pod's spec, and may take {max}; leave out what this change does not need",
        max = setup::MAX_BYTES / 1024
    )]
    LargeConfig(usize),
    #[error(
        "with a read-only root the agent needs an emptyDir on disk for its program, and the pod has none"
    )]
    NoRoomForProgram,
    #[error(
        "a value would outlive the pod, and the service has no `journal` from which the next pod could undo it; \
         give the parameter a `get`, or the service a `journal` folder on the app's volume"
    )]
    NoJournal,
    #[error(
        "the `journal` folder {0} is on no writable volume that outlives the pod and is mounted without subPath, \
         so the next pod could not undo a lasting value; choose another folder, or give the parameter a `get`"
    )]
    JournalOffVolume(String),
    #[error("the pod has had no agent")]
    NoAgent,
    #[error("the agent {0} is still there")]
    StillLive(String),
}

/// The name of that agent's container.
pub fn name_of(number: u32) -> String {
    format!("configurator-{number}")
}

fn loader_name_of(number: u32) -> String {
    format!("configurator-loader-{number}")
}

/// `None` for a container that is no agent.
fn number_in(name: &str) -> Option<u32> {
    let number = name.strip_prefix("configurator-")?.parse().ok()?;
    (name_of(number) == name).then_some(number)
}

/// The init containers are among them, since a native sidecar may be the app.
pub fn containers_of(pod: &Pod) -> impl Iterator<Item = &Container> {
    pod.spec.iter().flat_map(|spec| {
        let init_containers = spec.init_containers.iter().flatten();
        spec.containers.iter().chain(init_containers)
    })
}

/// `None` if only the app's image knows its user.
pub fn user_in_spec(spec: &PodSpec, app: &Container) -> Option<i64> {
    let of_app = app.security_context.as_ref().and_then(|it| it.run_as_user);
    let of_pod = spec.security_context.as_ref().and_then(|it| it.run_as_user);
    of_app.or(of_pod)
}

pub fn forbids_root(spec: &PodSpec, app: &Container) -> bool {
    let of_app = app
        .security_context
        .as_ref()
        .and_then(|it| it.run_as_non_root);
    let of_pod = spec
        .security_context
        .as_ref()
        .and_then(|it| it.run_as_non_root);
    of_app.or(of_pod) == Some(true)
}

fn app_in<'a>(pod: &'a Pod, name: &str) -> Result<&'a Container, AttachError> {
    containers_of(pod)
        .find(|container| container.name == name)
        .ok_or_else(|| AttachError::NoContainer(name.to_owned()))
}
