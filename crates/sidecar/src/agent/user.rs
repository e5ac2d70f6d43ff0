//! Makes a targeted agent the app's user. Even root sees the files of another user's process only with `SYS_PTRACE`.

use std::{env, os::unix::process::CommandExt, path::Path, process::Command, time::Duration};

use configurator_api::agent::Refusal;
use configurator_config::Config;
use tokio::time::{Instant, sleep};

use super::{Refused, program::ProgramFolder};
use crate::{
    attached,
    process::{ProcessTable, may_inspect, user},
};

/// For an app that has just restarted, and whose entrypoint still runs as root.
const MAX_WAIT_FOR_APP: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(100);

/// If it changes the user, it starts the program anew and does not return.
pub(super) async fn become_that_of_app(
    container: &str,
    config: &Config,
    state_dir: &Path,
    program: Option<&ProgramFolder>,
) -> Result<(), Refused> {
    // A successor must be the user who has written the journal.
    let deadline = state_dir
        .exists()
        .then(|| Instant::now() + MAX_WAIT_FOR_APP);
    let found = find_process(config, deadline).await;
    let Some(pid) = found.or_else(|| attached::first_process_of(container)) else {
        return Ok(());
    };
    let own = user::own();
    let Some(user) = user::of(pid).filter(|user| *user != own) else {
        return Ok(());
    };
    if may_inspect(pid) {
        return Ok(());
    }
    if let Some(program) = program {
        // Without that, only the clean-up fails.
        let _ = program.give_to(user);
    }
    let error = match user::switch_to(user) {
        Ok(()) => Command::new("/proc/self/exe")
            .args(env::args_os().skip(1))
            .exec(),
        Err(error) => error,
    };
    Err(Refused {
        cause: Refusal::WrongUser,
        message: format!(
            "{user} runs the app, and the agent, as {own}, cannot become that: {error}"
        ),
    })
}

/// The one that the config names.
async fn find_process(config: &Config, deadline: Option<Instant>) -> Option<i32> {
    let services = config.services.iter();
    let matchers = Vec::from_iter(services.filter_map(|service| service.process.as_ref()));
    loop {
        let table = ProcessTable::take();
        for matcher in &matchers {
            if let Some(process) = table.matching(matcher).process(|_group| false) {
                return Some(process.pid);
            }
        }
        if matchers.is_empty() || deadline.is_none_or(|deadline| Instant::now() >= deadline) {
            return None;
        }
        sleep(POLL).await;
    }
}
