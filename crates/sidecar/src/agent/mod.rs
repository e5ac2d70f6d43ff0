//! The sidecar as an ephemeral container, which `configurator attach` adds to a running pod.
//!
//! Such a container is never restarted. So an agent makes sure that it can work before it changes anything, undoes all
//! when it is stopped, and tells by its exit code and termination message what it leaves behind.

mod access;
mod config;
mod leave;
mod ledger;
mod mounts;
pub mod program;
mod termination_log;
mod user;

use std::{
    env, fs,
    io::ErrorKind,
    os::{
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixDatagram},
    },
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use configurator_api::agent::{Refusal, SETUP_VARIABLE, Setup};
use configurator_config::{Config, Pod};
pub(crate) use leave::{empty_report, until_idle};
pub(crate) use ledger::Standing;
pub(crate) use mounts::parts_of_volume;
use tokio::time::{Instant, sleep};
use tracing::{error, info, warn};

use self::{ledger::Ledger, program::ProgramFolder, termination_log::TerminationLog};
use crate::{
    Backend, Options, SyncTimeouts, attached,
    inputs::cache::OwnPod,
    journal::{Journal, StateDir, is_ours_alone},
    process::Spawner,
    secrets,
};

/// An agent that is leaving holds the lock for a moment longer.
const LOCK_WAIT: Duration = Duration::from_secs(3);
const LOCK_POLL: Duration = Duration::from_millis(50);
/// A file in the state folder. It tells the next agent that the journals there began anew after a loss.
const LOSS_MARKER: &str = "journal-lost";

/// What differs outside a container.
pub struct Surroundings {
    /// The folder that a successor sees too.
    pub shared_memory: PathBuf,
    pub termination_log: PathBuf,
    pub kubeconfig: Option<PathBuf>,
}

pub struct Agent {
    pub setup: Setup,
    pub(crate) ledger: Ledger,
    /// Whether the agent before owed an undo, and its journal has gone with the pod's shared memory.
    pub(crate) is_journal_lost: bool,
}

/// Why the agent ends before it has changed anything.
struct Refused {
    cause: Refusal,
    message: String,
}

/// All that a start has made ready.
struct Start {
    options: Options,
    config: Config,
    agent: Arc<Agent>,
    state_dir: PathBuf,
    _lock: UnixDatagram,
}

/// Runs until the agent has been idle for long enough, or until `stop` ends.
pub async fn run(
    surroundings: &Surroundings,
    spawner: Spawner,
    stop: impl Future<Output = ()>,
) -> ExitCode {
    program::die_before_the_app();
    let log = TerminationLog(surroundings.termination_log.clone());
    let program = ProgramFolder::own();
    let (code, message) = match start(surroundings, &log, program.as_ref(), spawner).await {
        Err(Refused { cause, message }) => (cause.exit_code().into(), Some(message)),
        Ok(start) => match live(start, stop).await {
            Ok(()) => (ExitCode::SUCCESS, None),
            Err(error) => (ExitCode::FAILURE, Some(error.to_string())),
        },
    };
    if let Some(program) = program {
        program.remove();
    }
    if let Some(message) = message {
        error!("{message}");
        log.write(&message);
    }
    code
}

async fn start(
    surroundings: &Surroundings,
    log: &TerminationLog,
    program: Option<&ProgramFolder>,
    spawner: Spawner,
) -> Result<Start, Refused> {
    let setup = read_setup().map_err(Refused::unusable)?;
    log.check().map_err(Refused::unusable)?;
    let folder_name = format!("configurator-agent-{}", setup.uid);
    let state_dir = surroundings.shared_memory.join(&folder_name);
    let loss_marker = state_dir.join(LOSS_MARKER);
    let is_journal_lost = setup.expects_journal && (!state_dir.exists() || loss_marker.exists());
    let config = config::load(&setup, &state_dir).map_err(Refused::unusable)?;
    if setup.target {
        user::become_that_of_app(&setup.app, &config, &state_dir, program).await?;
    }
    let lock = lock_pod(&folder_name).await?;
    if let Some(program) = program {
        program.unpack().map_err(Refused::unusable)?;
    }
    let owes_undo = open_journals(&state_dir).map_err(Refused::unusable)?;
    if is_journal_lost && let Err(error) = fs::write(&loss_marker, "") {
        warn!("cannot write {}: {error}", loss_marker.display());
    }

    let target = setup.target.then_some(setup.app.as_str());
    let files = attached::start(&state_dir, target, &config).map_err(Refused::unusable);
    let agent = Arc::new(Agent {
        ledger: Ledger::new(log.clone()),
        is_journal_lost,
        setup,
    });
    let (client, access) =
        access::connect(&agent, surroundings.kubeconfig.as_deref(), owes_undo).await;
    let fitness = access.and(files).and_then(|()| check_volumes(&config));
    match fitness {
        Ok(()) => {}
        Err(refused) if owes_undo => {
            warn!(
                "{}. It goes on, to undo what an earlier agent has set",
                refused.message
            );
        }
        Err(refused) => {
            // Its journals hold nothing to undo, but an earlier agent may have died before it had cleaned up.
            if attached::clean_up().is_ok() {
                let _ = fs::remove_dir_all(&state_dir);
            }
            return Err(refused);
        }
    }
    let options = Options {
        config_paths: Vec::new(),
        namespace: agent.setup.namespace.clone(),
        pod_name: agent.setup.pod.clone(),
        pod_info: None,
        backend: Backend::Cluster(client),
        state_dir: Some(state_dir.clone()),
        copies: Vec::new(),
        listen: None,
        sync_timeouts: SyncTimeouts::DEFAULT,
        wait_for_config: false,
        spawner,
        child: None,
        agent: Some(Arc::clone(&agent)),
    };
    Ok(Start {
        options,
        config,
        agent,
        state_dir,
        _lock: lock,
    })
}

/// Succeeds only if nothing of the agent's is left.
async fn live(start: Start, stop: impl Future<Output = ()>) -> Result<()> {
    let setup = &start.agent.setup;
    info!(
        version = env!("CARGO_PKG_VERSION"),
        pod = setup.pod,
        namespace = setup.namespace,
        agent = setup.number,
        "starting"
    );
    crate::run(start.options, Some(start.config), stop).await?;
    if !start.agent.ledger.is_clear() {
        bail!("it was stopped, and could not undo all that it had set");
    }
    attached::clean_up()?;
    secrets::forget_remembered();
    fs::remove_dir_all(&start.state_dir)
        .with_context(|| format!("cannot remove {}", start.state_dir.display()))?;
    info!("nothing is in effect, and the agent has left");
    Ok(())
}

fn read_setup() -> Result<Setup> {
    let advice = format!("{SETUP_VARIABLE} holds no agent's setup; use `configurator attach`");
    let json = env::var(SETUP_VARIABLE).context(advice.clone())?;
    serde_json::from_str(&json).context(advice)
}

/// Binds a name that all the pod's containers and users share, and that ends with this process.
async fn lock_pod(name: &str) -> Result<UnixDatagram, Refused> {
    let address = SocketAddr::from_abstract_name(name).map_err(Refused::unusable)?;
    let deadline = Instant::now() + LOCK_WAIT;
    loop {
        match UnixDatagram::bind_addr(&address) {
            Ok(lock) => return Ok(lock),
            Err(error) if error.kind() != ErrorKind::AddrInUse => {
                return Err(Refused::unusable(format!("cannot lock the pod: {error}")));
            }
            Err(_) if Instant::now() < deadline => sleep(LOCK_POLL).await,
            Err(_) => {
                return Err(Refused {
                    cause: Refusal::AnotherAgent,
                    message: "another agent is at work in this pod".to_owned(),
                });
            }
        }
    }
}

/// Makes the state folder if it is missing. Tells whether an earlier agent has left something to undo there.
fn open_journals(path: &Path) -> Result<bool> {
    if !is_ours_alone(path) {
        bail!(
            "cannot keep a journal in {}: its folder is not writable, or another user has made it",
            path.display()
        );
    }
    let state_dir = StateDir::lock(path)?;
    let mut owes_undo = false;
    for service in state_dir.services() {
        let (_, state) = Journal::open(&state_dir, &service, None)?;
        owes_undo |= state.is_some_and(|state| state.owes_undo());
    }
    if !owes_undo {
        let probe = path.join("probe");
        let written = fs::write(&probe, [0]);
        // It goes with the folder at the latest.
        let _ = fs::remove_file(probe);
        if let Err(error) = written {
            let _ = fs::remove_dir_all(path);
            bail!("cannot keep a journal in {}: {error}", path.display());
        }
    }
    Ok(owes_undo)
}

fn check_volumes(config: &Config) -> Result<(), Refused> {
    for service in &config.services {
        crate::volumes::check_room_for_record(service).map_err(Refused::unusable)?;
    }
    Ok(())
}

impl Agent {
    /// The pod as it was when the agent was attached.
    pub(crate) fn own_pod(&self) -> OwnPod {
        let setup = &self.setup;
        let pod = Pod {
            name: setup.pod.clone(),
            namespace: setup.namespace.clone(),
            labels: setup.labels.clone(),
        };
        OwnPod {
            pod: Arc::new(pod),
            uid: setup.uid.clone(),
            mode: OwnPod::mode_in(&setup.annotations),
            is_isolated: false,
        }
    }
}

impl Refused {
    fn unusable(why: impl ToString) -> Self {
        Self {
            cause: Refusal::Unusable,
            message: why.to_string(),
        }
    }
}
