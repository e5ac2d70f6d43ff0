//! Becomes the user of another process.

use std::io;

use configurator_api::agent::User;
use procfs::process::Process;
use rustix::{
    process::{Gid, Uid, getegid, geteuid},
    thread::{set_thread_res_gid, set_thread_res_uid},
};

pub fn own() -> User {
    User {
        uid: geteuid().as_raw(),
        gid: getegid().as_raw(),
    }
}

pub fn of(pid: i32) -> Option<User> {
    let status = Process::new(pid).ok()?.status().ok()?;
    Some(User {
        uid: status.euid,
        gid: status.egid,
    })
}

/// It changes this thread only, which `exec` then makes the whole process. The pod's `fsGroup` is kept.
pub fn switch_to(user: User) -> io::Result<()> {
    let gid = Gid::from_raw(user.gid);
    set_thread_res_gid(gid, gid, gid)?;
    let uid = Uid::from_raw(user.uid);
    Ok(set_thread_res_uid(uid, uid, uid)?)
}
