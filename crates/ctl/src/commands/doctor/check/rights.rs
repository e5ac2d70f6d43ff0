//! The rights that the service account lacks, each with the least grant that gives it, and one that it no longer needs.

use configurator_util::digest::Digest;
use serde_json::json;

use super::{config, workload::Workload};
use crate::commands::{
    doctor::{
        facts::{Installation, Owner, RightsFault, Rule},
        finding::{Check, Finding, Remedy},
        sidecar::Sidecar,
    },
    inject::{DEFAULT_ACCOUNT, MINIMAL_ROLE, POD_WATCHING_ROLE, copy_default_account},
};

pub fn check(workload: Workload, installation: &Installation) -> Vec<Finding> {
    let faults = match &workload.setup.rights {
        Ok(faults) => faults,
        Err(reason) => return vec![Check::Rights.unknown(reason)],
    };
    let account = workload.pod().service_account();
    if account == DEFAULT_ACCOUNT
        && let Some(finding) = move_off_default(workload, faults, installation)
    {
        return vec![finding];
    }
    let can_bind_role = !installation.lacks_role(role_for(workload));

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
            Check::Rights.problem(message, Remedy::Fix(bind_sidecar_role(workload, account))),
        );
    }
    if can_bind_role {
        findings.extend(old_binding(workload));
    }
    Check::Rights.faults_or_ok(
        findings,
        format!("{account} has all the rights that the sidecar needs"),
    )
}

fn role_for(workload: Workload) -> &'static str {
    if workload.setup.sidecar.watches_its_pod() {
        POD_WATCHING_ROLE
    } else {
        MINIMAL_ROLE
    }
}

/// Any pod may have the account `default`, so it is never offered the rights to a source.
fn move_off_default(
    workload: Workload,
    faults: &[RightsFault],
    installation: &Installation,
) -> Option<Finding> {
    let mut rules = Vec::new();
    for fault in faults {
        if let RightsFault::Denied(rule) = fault
            && rule.source.is_some()
        {
            rules.push(rule);
        }
    }
    let message = format!(
        "{}. Other pods share that account, so the workload needs one of its own, with any rights that the app uses",
        denial(rules.first()?, workload)
    );

    // The account is in the template even where the label adds the sidecar.
    let owner = Owner {
        injects_by_label: false,
        ..workload.subject.owner.clone()
    };
    let (_kind, account) = owner.name.split_once('/')?;
    let patch = json!({"serviceAccountName": account});
    let change_account = match workload.commands.change_spec(&owner, patch, &[]) {
        Remedy::Fix(command) => command,
        see => return Some(Check::Rights.problem(message, see)),
    };

    let mut steps = vec![copy_default_account(
        &workload.commands.kubectl(&[]),
        account,
    )];
    if !installation.lacks_role(role_for(workload)) {
        steps.push(bind_sidecar_role(workload, account));
    }
    for rule in rules {
        let step = grant(rule, workload, account);
        if !steps.contains(&step) {
            steps.push(step);
        }
    }
    steps.push(change_account);
    Some(Check::Rights.problem(message, Remedy::Fix(steps.join(" && "))))
}

/// It is left alone while a pod of the earlier release runs.
fn old_binding(workload: Workload) -> Option<Finding> {
    let name = workload.subject.old_binding.as_ref()?;
    // One pod says nothing of the others.
    if workload.subject.name != workload.subject.owner.name {
        return None;
    }
    let pods = workload.subject.pods.as_ref().ok()?;
    let mut sidecars = pods
        .iter()
        .chain([workload.pod()])
        .filter_map(Sidecar::find);
    if sidecars.any(|sidecar| sidecar.watches_its_pod()) {
        return None;
    }
    let delete = workload.commands.kubectl(&["delete", "rolebinding", name]);
    Some(Check::Rights.warning(
        format!("the RoleBinding {name} allows reading every Pod in the namespace, which the sidecar no longer needs"),
        Remedy::Fix(delete),
    ))
}

fn denied(rule: &Rule, workload: Workload) -> Finding {
    let fix = grant(rule, workload, workload.pod().service_account());
    Check::Rights.problem(denial(rule, workload), Remedy::Fix(fix))
}

fn denial(rule: &Rule, workload: Workload) -> String {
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
    message
}

/// `list, watch secrets/web-tls`
fn describe(rule: &Rule) -> String {
    let verbs = rule.verbs.join(", ");
    match &rule.name {
        Some(name) => format!("{verbs} {}/{name}", rule.resource),
        None => format!("{verbs} {}", rule.resource),
    }
}

fn bind_sidecar_role(workload: Workload, account: &str) -> String {
    let role = role_for(workload);
    let name = format!("{role}-{account}");
    let subject = subject_of(workload, account);
    let bind = [
        "create",
        "rolebinding",
        &name,
        "--clusterrole",
        role,
        "--serviceaccount",
        &subject,
    ];
    workload.commands.kubectl(&bind)
}

fn grant(rule: &Rule, workload: Workload, account: &str) -> String {
    let subject = subject_of(workload, account);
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
    format!("{} && {}", kubectl(&create), kubectl(&bind))
}

fn subject_of(workload: Workload, account: &str) -> String {
    format!("{}:{account}", workload.commands.namespace)
}
