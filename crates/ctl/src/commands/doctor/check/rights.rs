//! The rights that the service account lacks, each with the least grant that gives it.

use configurator_util::digest::Digest;

use super::{config, workload::Workload};
use crate::commands::{
    doctor::{
        facts::{Installation, RightsFault, Rule},
        finding::{Check, Finding, Remedy},
    },
    inject::SIDECAR_ROLE,
};

pub fn check(workload: Workload, installation: &Installation) -> Vec<Finding> {
    let faults = match &workload.setup.rights {
        Ok(faults) => faults,
        Err(reason) => return vec![Check::Rights.unknown(reason)],
    };
    let account = workload.pod().service_account();
    let can_bind_role = !installation.lacks_role(SIDECAR_ROLE);

    let mut findings: Vec<Finding> = Vec::new();
    let mut mended_by_role = Vec::new();
    for fault in faults {
        let finding = match fault {
            RightsFault::Denied(rule) if rule.source.is_none() && can_bind_role => {
                mended_by_role.push(describe(rule));
                continue;
            }
            RightsFault::Denied(rule) => denied(rule, workload),
            RightsFault::UnknownKind { api_version, kind } => Check::Rights.problem(
                format!("a source names the kind {kind} in {api_version}, but the cluster has no such kind"),
                config::edit(workload),
            ),
        };
        // Two sources may need one rule, and its Role can be made only once.
        let is_granted_above = matches!(fault, RightsFault::Denied(_))
            && findings.iter().any(|known| known.remedy == finding.remedy);
        if !is_granted_above {
            findings.push(finding);
        }
    }
    if !mended_by_role.is_empty() {
        let message = format!("{account} may not {}", mended_by_role.join("; "));
        findings.insert(
            0,
            Check::Rights.problem(message, bind_sidecar_role(workload)),
        );
    }
    Check::Rights.faults_or_ok(
        findings,
        format!("{account} has all the rights that the sidecar needs"),
    )
}

fn denied(rule: &Rule, workload: Workload) -> Finding {
    let account = workload.pod().service_account();
    let mut message = format!("{account} may not {}", describe(rule));
    match &rule.namespace {
        Some(namespace) if namespace == workload.commands.namespace => {}
        Some(namespace) => message += &format!(" in {namespace}"),
        None => message += " cluster-wide",
    }
    if let Some(source) = &rule.source {
        message += &format!(", for the source {source}");
    }
    Check::Rights.problem(message, grant(rule, workload))
}

/// `list, watch secrets/web-tls`
fn describe(rule: &Rule) -> String {
    let verbs = rule.verbs.join(", ");
    match &rule.name {
        Some(name) => format!("{verbs} {}/{name}", rule.resource),
        None => format!("{verbs} {}", rule.resource),
    }
}

fn bind_sidecar_role(workload: Workload) -> Remedy {
    let name = format!("{SIDECAR_ROLE}-{}", workload.pod().service_account());
    let subject = subject_of(workload);
    let bind = [
        "create",
        "rolebinding",
        &name,
        "--clusterrole",
        SIDECAR_ROLE,
        "--serviceaccount",
        &subject,
    ];
    Remedy::Fix(workload.commands.kubectl(&bind))
}

fn grant(rule: &Rule, workload: Workload) -> Remedy {
    let subject = subject_of(workload);
    let verbs = rule.verbs.join(",");
    let resource = match rule.group.as_str() {
        "" => rule.resource.clone(),
        group => format!("{}.{group}", rule.resource),
    };
    // Each grant needs a name that no other has, also among the accounts of other namespaces.
    let digest = Digest::of_all([
        &subject,
        &verbs,
        &resource,
        rule.name.as_deref().unwrap_or("*"),
    ]);
    let name = format!("configurator-{}-{}", rule.resource, digest.short());
    let (role, binding, role_flag) = match rule.namespace {
        Some(_) => ("role", "rolebinding", "--role"),
        None => ("clusterrole", "clusterrolebinding", "--clusterrole"),
    };

    let mut create = vec![
        "create",
        role,
        &name,
        "--verb",
        &verbs,
        "--resource",
        &resource,
    ];
    if let Some(object) = &rule.name {
        create.extend(["--resource-name", object]);
    }
    let bind = [
        "create",
        binding,
        &name,
        role_flag,
        &name,
        "--serviceaccount",
        &subject,
    ];
    let kubectl = |arguments| {
        workload
            .commands
            .kubectl_in(rule.namespace.as_deref(), arguments)
    };
    Remedy::Fix(format!("{} && {}", kubectl(&create), kubectl(&bind)))
}

fn subject_of(workload: Workload) -> String {
    format!(
        "{}:{}",
        workload.commands.namespace,
        workload.pod().service_account()
    )
}
