//! Turns facts into findings, in the order in which their fixes are to be run. No I/O.

mod account;
mod admission;
pub mod agents;
mod config;
mod crds;
mod installation;
mod mounts;
mod pods;
mod processes;
pub mod readings;
mod rights;
mod sidecar;
mod workload;

use self::workload::Workload;
use super::{
    commands::Commands,
    facts::{Installation, Subject},
    finding::Finding,
};

pub fn installation(installation: &Installation, commands: &Commands) -> Vec<Finding> {
    vec![
        crds::check(&installation.schemas, commands),
        installation::roles(installation, commands),
        installation::controller(installation, commands),
    ]
}

pub fn subject(
    subject: &Subject,
    installation: &Installation,
    commands: &Commands,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    match &subject.setup {
        Some(setup) => {
            let workload = Workload {
                subject,
                setup,
                commands,
            };
            findings.extend(sidecar::present(workload));
            findings.extend(config::check(workload));
            if setup.sidecar.uses_service_account() {
                findings.extend(account::check(workload));
                findings.extend(rights::check(workload, installation));
            }
            findings.extend(processes::namespace(workload));
            findings.extend(processes::uid(workload));
            findings.extend(mounts::check(workload));
        }
        None => findings.push(match agents::attached(subject) {
            Some(attached) => attached,
            None => sidecar::absent(subject, installation, commands),
        }),
    }
    findings.extend(agents::not_started(subject, commands));
    findings.extend(admission::check(subject, installation.now, commands));
    findings.extend(pods::check(subject, commands));
    findings
}
