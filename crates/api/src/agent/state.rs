//! How an agent is doing, as its pod's status tells it.

use std::{collections::BTreeSet, fmt};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ContainerState, ContainerStateTerminated, ContainerStatus, Pod};
use strum::{EnumIter, IntoEnumIterator};

use super::{loader_name_of, name_of, number_in};

/// An agent keeps one of these two in its termination log, which the kubelet reads even after a SIGKILL.
pub const OWES_NOTHING: &str = "owes nothing";
pub const MAY_OWE: &str = "may owe an undo";

const PULL_FAILURES: [&str; 6] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "ImageInspectError",
    "RegistryUnavailable",
];
const START_FAILURES: [&str; 5] = [
    "CreateContainerConfigError",
    "CreateContainerError",
    "RunContainerError",
    "StartError",
    "ContainerCannotRun",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Agent {
    pub number: u32,
    pub state: AgentState,
}

#[derive(Clone, Debug, PartialEq)]
pub enum AgentState {
    Starting,
    /// The kubelet keeps trying, so it may yet start.
    CannotPull {
        message: String,
    },
    CannotStart {
        message: String,
    },
    Running,
    /// It owed nothing, and has cleaned up.
    Left,
    /// It could not work, and has changed nothing.
    Refused {
        cause: Refusal,
        message: String,
    },
    Died {
        message: String,
        at: Option<Timestamp>,
        /// Whether it may have left something to undo.
        owes: bool,
    },
}

/// Why an agent ended at once. The numbers are its exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter)]
#[repr(u8)]
pub enum Refusal {
    /// Its config or its surroundings do not let it work.
    Unusable = 80,
    NoServer = 81,
    NoRight = 82,
    AnotherAgent = 83,
    /// It cannot become the app's user. The message starts with that [`User`], as whom a successor runs.
    WrongUser = 84,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct User {
    pub uid: u32,
    pub gid: u32,
}

impl Agent {
    pub fn name(&self) -> String {
        name_of(self.number)
    }
}

impl AgentState {
    pub fn is_live(&self) -> bool {
        matches!(self, Self::Starting | Self::Running)
    }

    /// Whether it got to work, and has ended since.
    pub fn has_run(&self) -> bool {
        matches!(self, Self::Left | Self::Died { .. })
    }

    pub fn owes_undo(&self) -> bool {
        matches!(self, Self::Died { owes: true, .. })
    }

    fn of(agent: Option<&ContainerState>, loader: Option<&ContainerState>, was_owed: bool) -> Self {
        // Without its loader, an agent only waits for the program, and then gives up.
        if let Some(obstacle) = [agent, loader]
            .into_iter()
            .flatten()
            .find_map(Self::obstacle)
        {
            return obstacle;
        }
        let Some(agent) = agent else {
            return Self::Starting;
        };
        match &agent.terminated {
            Some(end) => Self::ended(end, was_owed),
            None if agent.running.is_some() => Self::Running,
            None => Self::Starting,
        }
    }

    /// What keeps a container from running at all.
    fn obstacle(state: &ContainerState) -> Option<Self> {
        let (reason, message) = match (&state.waiting, &state.terminated) {
            (Some(waiting), _) => (waiting.reason.as_deref()?, &waiting.message),
            (_, Some(end)) => (end.reason.as_deref()?, &end.message),
            (None, None) => return None,
        };
        let message = message.as_deref().unwrap_or(reason).to_owned();
        if PULL_FAILURES.contains(&reason) {
            Some(Self::CannotPull { message })
        } else if START_FAILURES.contains(&reason) {
            Some(Self::CannotStart { message })
        } else {
            None
        }
    }

    /// `was_owed` is whether an earlier agent may have left something to undo.
    fn ended(end: &ContainerStateTerminated, was_owed: bool) -> Self {
        let code = end.exit_code;
        let said = end.message.as_deref().unwrap_or_default().trim();
        if code == 0 {
            return Self::Left;
        }
        if let Some(cause) = Refusal::iter().find(|cause| i32::from(cause.exit_code()) == code) {
            let message = said.to_owned();
            return Self::Refused { cause, message };
        }
        let reason = end.reason.as_deref().unwrap_or("Terminated");
        let mut message = format!("{reason}, exit code {code}");
        if !["", OWES_NOTHING, MAY_OWE].contains(&said) {
            message = format!("{message}: {said}");
        }
        let owes = match said {
            OWES_NOTHING => false,
            // It died before it had read the journal.
            "" => was_owed,
            _ => true,
        };
        let at = end.finished_at.as_ref().map(|time| time.0);
        Self::Died { message, at, owes }
    }
}

impl Refusal {
    pub fn exit_code(self) -> u8 {
        self as u8
    }
}

impl User {
    /// Reads back the start of a message of [`Refusal::WrongUser`].
    pub(super) fn in_message(message: &str) -> Option<Self> {
        let (uid, rest) = message.strip_prefix("user ")?.split_once(':')?;
        Some(Self {
            uid: uid.parse().ok()?,
            gid: rest.split(' ').next()?.parse().ok()?,
        })
    }
}

impl fmt::Display for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "user {}:{}", self.uid, self.gid)
    }
}

/// All the agents that the pod has had, oldest first.
pub fn agents(pod: &Pod) -> Vec<Agent> {
    let spec = pod.spec.as_ref();
    let containers = spec.and_then(|spec| spec.ephemeral_containers.as_deref());
    let status = pod.status.as_ref();
    let statuses = status.and_then(|status| status.ephemeral_container_statuses.as_deref());
    let names = containers.into_iter().flatten();
    let names = names.map(|container| container.name.as_str());
    agents_in(names, statuses.unwrap_or_default())
}

/// As [`agents`], from the names of the ephemeral containers and their statuses.
pub fn agents_in<'a>(
    names: impl Iterator<Item = &'a str>,
    statuses: &[ContainerStatus],
) -> Vec<Agent> {
    let state_of = |name: String| {
        let status = statuses.iter().find(|status| status.name == name)?;
        status.state.as_ref()
    };
    let mut agents = Vec::new();
    let mut is_owed = false;
    for number in BTreeSet::from_iter(names.filter_map(number_in)) {
        let loader = state_of(loader_name_of(number));
        let state = AgentState::of(state_of(name_of(number)), loader, is_owed);
        if state.has_run() {
            is_owed = state.owes_undo();
        }
        agents.push(Agent { number, state });
    }
    agents
}

/// The live agent, or else the last that has run. So a successor that never got to work does not hide a death.
pub fn current(agents: &[Agent]) -> Option<&Agent> {
    // Of two live ones, the later finds that the earlier has the pod, and refuses.
    let live = agents.iter().find(|agent| agent.state.is_live());
    live.or_else(|| agents.iter().rfind(|agent| agent.state.has_run()))
        .or(agents.last())
}
