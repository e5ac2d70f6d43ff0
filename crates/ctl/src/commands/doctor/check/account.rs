//! Whether the pod's service account exists, and its token reaches the sidecar.

use configurator_api::TOKEN_PATH;
use serde_json::json;

use super::workload::Workload;
use crate::{
    commands::{
        doctor::{
            facts::ServiceAccount,
            finding::{Check, Finding, Remedy},
        },
        inject::paths::is_within,
    },
    container::mounts,
};

pub fn check(workload: Workload) -> Vec<Finding> {
    let name = workload.pod().service_account();
    let mut faults = Vec::new();
    let mut account = None;
    match &workload.setup.account {
        Ok(Some(found)) => account = Some(found),
        Ok(None) => {
            let create = workload
                .commands
                .kubectl(&["create", "serviceaccount", name]);
            let message = format!("there is no service account {name}, so no pod can be created");
            faults.push(Check::Account.problem(message, Remedy::Fix(create)));
        }
        Err(reason) => faults.push(Check::Account.unknown(reason)),
    }
    if !has_token(workload, account) {
        let patch = json!({"automountServiceAccountToken": true});
        faults.push(Check::Account.problem(
            "automountServiceAccountToken is false, so the sidecar cannot reach the API server",
            workload.patch(patch),
        ));
    }
    Check::Account.faults_or_ok(faults, format!("{name} exists, and its token is mounted"))
}

fn has_token(workload: Workload, account: Option<&ServiceAccount>) -> bool {
    if mounts(workload.sidecar()).any(|mount| is_within(&mount.mount_path, TOKEN_PATH)) {
        return true;
    }
    match workload.pod().spec.automount_service_account_token {
        Some(mounts_token) => mounts_token,
        None => account.is_none_or(|account| account.mounts_token),
    }
}
