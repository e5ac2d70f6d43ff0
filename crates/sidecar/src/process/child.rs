//! How the rest of the program says what the child of `exec` should run with, and learns which process it is.

use std::sync::Arc;

use configurator_config::Env;
use configurator_core::ChildCrash;
use tokio::sync::watch;

use super::{
    found::{Followed, Found},
    supervisor::ChildSpec,
};

/// Who has a say in the child's environment.
#[derive(Clone, Copy)]
pub enum Part {
    Namespaces,
    Service,
}

#[derive(Clone, Default)]
pub struct Child {
    pub(super) spec: watch::Sender<ChildSpec>,
    pub(super) process: watch::Sender<Option<Arc<Found>>>,
    /// It is set before `process` tells of the exit.
    pub(super) crash: watch::Sender<Option<ChildCrash>>,
}

impl Child {
    pub fn followed(&self) -> Followed {
        self.process.subscribe()
    }

    /// Sets one part's variables. The child runs only while both parts have given theirs.
    pub fn want(&self, part: Part, env: Option<Env>) {
        self.spec.send_if_modified(|spec| {
            let current = match part {
                Part::Namespaces => &mut spec.namespaces_env,
                Part::Service => &mut spec.service_env,
            };
            let is_modified = *current != env;
            *current = env;
            is_modified
        });
    }

    pub fn last_crash(&self) -> Option<ChildCrash> {
        self.crash.borrow().clone()
    }

    pub fn service_env(&self) -> Option<Env> {
        self.spec.borrow().service_env.clone()
    }

    /// Replaces the child by one with this environment from its service, and waits until that has started.
    pub async fn restart(&self, env: Env) {
        let mut followed = self.followed();
        let old = followed.borrow().clone();
        self.spec.send_modify(|spec| {
            spec.service_env = Some(env);
            spec.restarts += 1;
        });
        let is_new = |current: &Option<Arc<Found>>| match (current, &old) {
            (Some(current), Some(old)) => current.process != old.process,
            (Some(_), None) => true,
            (None, _) => false,
        };
        // This cannot fail, since `self` holds the sender.
        let _ = followed.wait_for(is_new).await;
    }
}
