//! Keeps track of whether the agent owes an undo, and keeps the termination log saying so.

use std::collections::BTreeMap;

use configurator_api::agent::{MAY_OWE, OWES_NOTHING};
use configurator_core::State;
use tokio::sync::watch;

use super::termination_log::TerminationLog;

/// How one service stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    /// It does not know yet what is in effect.
    Starting,
    Changing,
    /// It has nothing to do for now.
    Idle {
        owes_undo: bool,
        /// Whether a Generic asks something of it.
        is_wanted: bool,
        /// Whether it has tried to undo everything, as it does before the agent leaves.
        has_withdrawn: bool,
    },
}

type Standings = BTreeMap<String, Standing>;

pub struct Ledger {
    log: TerminationLog,
    services: watch::Sender<Standings>,
}

impl Standing {
    pub fn when_idle(state: &State, has_withdrawn: bool) -> Self {
        let owes_undo = state.owes_undo();
        if !owes_undo && !state.is_synced() {
            return Self::Starting;
        }
        Self::Idle {
            owes_undo,
            is_wanted: state.has_live_generic(),
            has_withdrawn,
        }
    }

    fn may_owe(self) -> bool {
        match self {
            Self::Starting => false,
            Self::Changing => true,
            Self::Idle { owes_undo, .. } => owes_undo,
        }
    }

    fn is_clear(self) -> bool {
        matches!(self, Self::Idle { owes_undo, .. } if !owes_undo)
    }

    fn is_unneeded(self) -> bool {
        matches!(self, Self::Idle { owes_undo, is_wanted, .. } if !owes_undo && !is_wanted)
    }

    fn has_withdrawn(self) -> bool {
        matches!(self, Self::Idle { has_withdrawn, .. } if has_withdrawn)
    }
}

impl Ledger {
    pub(super) fn new(log: TerminationLog) -> Self {
        let services = watch::Sender::default();
        Self { log, services }
    }

    /// With `None`, the service has left. The log is written by the time that this returns.
    pub fn record(&self, service: &str, standing: Option<Standing>) {
        self.services.send_if_modified(|services| {
            let note_before = note_for(services);
            let before = match standing {
                Some(standing) => services.insert(service.to_owned(), standing),
                None => services.remove(service),
            };
            if let Some(note) = note_for(services)
                && Some(note) != note_before
            {
                self.log.write(note);
            }
            before != standing
        });
    }

    pub fn is_clear(&self) -> bool {
        all(&self.services.borrow(), Standing::is_clear)
    }

    pub async fn until_clear(&self) {
        self.until_all(Standing::is_clear).await;
    }

    pub async fn until_withdrawn(&self) {
        self.until_all(Standing::has_withdrawn).await;
    }

    /// Ends once no service has a value in effect or a Generic. What it gives tells of the next change.
    pub(super) async fn until_unneeded(&self) -> watch::Receiver<Standings> {
        self.until_all(Standing::is_unneeded).await
    }

    async fn until_all(&self, holds: fn(Standing) -> bool) -> watch::Receiver<Standings> {
        let mut services = self.services.subscribe();
        // It cannot fail, since we hold the sender.
        let _ = services.wait_for(|services| all(services, holds)).await;
        services
    }
}

fn all(services: &Standings, holds: fn(Standing) -> bool) -> bool {
    services.values().copied().all(holds)
}

/// `None` while it is not known, and the pod's status goes by the agent before.
fn note_for(services: &Standings) -> Option<&'static str> {
    if services.values().copied().any(Standing::may_owe) {
        Some(MAY_OWE)
    } else if !services.is_empty() && all(services, Standing::is_clear) {
        Some(OWES_NOTHING)
    } else {
        None
    }
}
