//! Makes a targeted agent the app's user. Even root sees the files of another user's process only with `SYS_PTRACE`.

use std::{env, io, os::unix::process::CommandExt, path::Path, process::Command, time::Duration};

use configurator_api::agent::{Refusal, User};
use configurator_config::Config;
use procfs::process::Process;
use rustix::{
    process::{Gid, Uid, getegid, geteuid},
    thread::{set_thread_res_gid, set_thread_res_uid},
};
use tokio::time::{Instant, sleep};

use super::{Refused, program::ProgramFolder};
use crate::{
    attached,
    process::{ProcessTable, may_inspect},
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
    let own = User {
        uid: geteuid().as_raw(),
        gid: getegid().as_raw(),
    };
    let Some(user) = user_of(pid).filter(|user| *user != own) else {
        return Ok(());
    };
    if may_inspect(pid) {
        return Ok(());
    }
    if let Some(program) = program {
        // Without that, only the clean-up fails.
        let _ = program.give_to(user);
    }
    let error = match switch_to(user) {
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

fn user_of(pid: i32) -> Option<User> {
    let status = Process::new(pid).ok()?.status().ok()?;
    Some(User {
        uid: status.euid,
        gid: status.egid,
    })
}

/// It changes this thread only, which `exec` then makes the whole process. The pod's `fsGroup` is kept.
fn switch_to(user: User) -> io::Result<()> {
    let gid = Gid::from_raw(user.gid);
    set_thread_res_gid(gid, gid, gid)?;
    let uid = Uid::from_raw(user.uid);
    Ok(set_thread_res_uid(uid, uid, uid)?)
}
