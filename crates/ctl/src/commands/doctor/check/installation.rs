//! Whether the roles exist and the controller runs. Sidecars can work without either, so neither is ever a problem.

use serde_json::Value as Json;

use super::crds::own_crds;
use crate::commands::{
    doctor::{
        commands::Commands,
        facts::{ControllerDeployment, Installation},
        finding::{Check, Finding, Remedy},
    },
    inject::{MINIMAL_ROLE, POD_WATCHING_ROLE},
};

const OPERATOR_ROLE: &str = "configurator-operator";
const ROLES: [&str; 4] = [
    MINIMAL_ROLE,
    POD_WATCHING_ROLE,
    OPERATOR_ROLE,
    "configurator-viewer",
];
const WITHOUT_CONTROLLER: &str = "so Generics get no status and ConfigRollouts do not progress";

pub fn roles(installation: &Installation, commands: &Commands) -> Finding {
    let roles = match &installation.roles {
        Ok(roles) => roles,
        Err(reason) => return Check::Roles.unknown(reason),
    };
    let fix = Remedy::Fix(match installation.helm_release() {
        Some(release) => commands.helm_upgrade(&release, &[]),
        None => commands.kubectl_in(None, &["apply", "-f", "deploy/manifests/roles.yaml"]),
    });

    let mut missing = ROLES.to_vec();
    missing.retain(|name| !roles.contains_key(*name));
    if !missing.is_empty() {
        return Check::Roles.warning(format!("not installed: {}", missing.join(", ")), fix);
    }
    for crd in own_crds() {
        let plural = crd["spec"]["names"]["plural"].as_str().unwrap_or_default();
        if !has_rule_for(&roles[OPERATOR_ROLE], plural) {
            let message =
                format!("older than this version: {OPERATOR_ROLE} has no rule for {plural}");
            return Check::Roles.warning(message, fix);
        }
    }
    Check::Roles.ok(format!("installed: {}", ROLES.join(", ")))
}

fn has_rule_for(role: &Json, plural: &str) -> bool {
    let rules = role["rules"].as_array().into_iter().flatten();
    let mut resources = rules.flat_map(|rule| rule["resources"].as_array().into_iter().flatten());
    resources.any(|resource| resource == plural || resource == "*")
}

/// A Lease that is being renewed proves that it runs, however it was deployed.
pub fn controller(installation: &Installation, commands: &Commands) -> Finding {
    let mut leases = match &installation.leases {
        Ok(leases) => leases.iter(),
        Err(reason) => return Check::Controller.unknown(reason),
    };
    if let Some(lease) = leases.find(|lease| lease.held_until > Some(installation.now)) {
        return Check::Controller.ok(format!("it runs, and holds the Lease {}", lease.key));
    }
    match installation.controllers.as_deref() {
        Ok([deployment, ..]) => not_leading(deployment, commands),
        Ok([]) => {
            let fix = match installation.helm_release() {
                Some(release) => {
                    commands.helm_upgrade(&release, &["--set", "controller.enabled=true"])
                }
                None => commands.kubectl_in(None, &["apply", "-k", "deploy"]),
            };
            let message = format!("it is not installed, {WITHOUT_CONTROLLER}");
            Check::Controller.warning(message, Remedy::Fix(fix))
        }
        Err(reason) => Check::Controller.unknown(format!("none holds a Lease; {reason}")),
    }
}

fn not_leading(deployment: &ControllerDeployment, commands: &Commands) -> Finding {
    let kubectl =
        |arguments: &[&str]| commands.kubectl_in(Some(&deployment.key.namespace), arguments);
    let name = format!("deployment/{}", deployment.key.name);
    if deployment.replicas == 0 {
        let message = format!("{name} is scaled to zero, {WITHOUT_CONTROLLER}");
        let scale = kubectl(&["scale", &name, "--replicas", "1"]);
        return Check::Controller.warning(message, Remedy::Fix(scale));
    }
    let message = format!("no pod of {name} holds the Lease, {WITHOUT_CONTROLLER}");
    let describe = kubectl(&[
        "describe",
        "pods",
        "-l",
        "app.kubernetes.io/component=controller",
    ]);
    Check::Controller.warning(message, Remedy::See(describe))
}
