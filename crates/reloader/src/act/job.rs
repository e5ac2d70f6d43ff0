//! Starts a Job from a CronJob, and recreates a Job, whose pod template cannot be changed.
//!
//! Before a Job is deleted it is backed up as another Job, which is suspended. So the API server has accepted the
//! manifest beforehand, and nobody who may not create a Job can leave one for the reloader to create.

use std::sync::LazyLock;

use configurator_api::{Key, WorkloadKind};
use configurator_cluster::k8s::CallError;
use configurator_util::text::head;
use kube::Client;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    error::ActError,
    json::{remove_keys, value_at},
    workloads_in,
};
use crate::model::{
    FORMAT_VERSION, RECORD_ANNOTATION, REPLACES_ANNOTATION, SeenRecord, Workload, fingerprint,
    parse_stored,
};

/// The labels that the API server derives from a Job's name and uid.
const GENERATED_LABELS: &[&str] = &[
    "controller-uid",
    "job-name",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
];

/// With the suffix, this leaves room in a label for the index of an indexed Job.
const MAX_NAME_PREFIX_BYTES: usize = 45;
const NAME_SUFFIX_BYTES: usize = 10;

/// What a backup does not have in common with its Job. It is stored in the backup's annotation.
#[derive(Serialize, Deserialize)]
struct OriginalJob {
    #[serde(rename = "v")]
    format_version: u64,
    name: String,
    uid: String,
    suspend: bool,
    metadata: Value,
}

/// Creates a Job from `cron_job`, once for each record.
pub async fn start(
    client: &Client,
    workload: &Workload,
    cron_job: &Value,
    record: &SeenRecord,
) -> Result<(), ActError> {
    let key = &workload.id.key;
    let template = &cron_job["spec"]["jobTemplate"];
    let mut metadata = copy_metadata(&template["metadata"]);
    *value_at(&mut metadata, &["ownerReferences"]) = json!([{
        "apiVersion": "batch/v1",
        "kind": "CronJob",
        "name": key.name,
        "uid": record.uid,
        "controller": true,
    }]);
    let annotations = value_at(&mut metadata, &["annotations"]);
    *value_at(annotations, &["cronjob.kubernetes.io/instantiate"]) = json!("manual");

    let mut seed = record.to_json();
    if workload.record.is_none() {
        // A record that lives only in memory starts over with each process, and could repeat an earlier Job's name.
        static PROCESS_SEED: LazyLock<u64> = LazyLock::new(|| fastrand::u64(..));
        seed.push_str(&PROCESS_SEED.to_string());
    }
    let job_key = derived_key(key, &seed);
    create_job(client, &job_key, metadata, template["spec"].clone()).await?;
    Ok(())
}

/// Creates the backup of `job`. [`restore`] goes on from there.
pub async fn back_up(client: &Client, key: &Key, job: &Value) -> Result<(), ActError> {
    let mut original = OriginalJob {
        format_version: FORMAT_VERSION,
        name: key.name.clone(),
        uid: uid_of(job).to_owned(),
        suspend: job["spec"]["suspend"] == true,
        metadata: copy_metadata(&job["metadata"]),
    };
    remove_keys(&mut original.metadata, "/annotations", &[RECORD_ANNOTATION]);
    if !has_manual_selector(job) {
        remove_keys(&mut original.metadata, "/labels", GENERATED_LABELS);
    }
    let metadata = json!({
        // No other controller must take the backup for its own, and a Job with no labels is given its template's.
        "labels": {"app.kubernetes.io/managed-by": "configurator"},
        "annotations": {REPLACES_ANNOTATION: json!(original).to_string()},
    });

    let backup_key = derived_key(key, &original.uid);
    create_job(client, &backup_key, metadata, copy_spec(job, true)).await?;
    Ok(())
}

/// Replaces the original Job by a copy of `backup`, and deletes that. It can be cut short anywhere and run again.
pub async fn restore(client: &Client, backup_key: &Key, backup: &Value) -> Result<(), ActError> {
    let annotation = &backup["metadata"]["annotations"][REPLACES_ANNOTATION];
    let original: OriginalJob = parse_stored(annotation.as_str().unwrap_or_default())?;
    let key = original_key(backup_key, &original)?;

    delete_job(client, &key, &original.uid).await?;
    let spec = copy_spec(backup, original.suspend);
    let is_created = create_job(client, &key, original.metadata, spec).await?;
    if !is_created {
        // This is either the new Job, from an earlier try, or still the old one.
        let jobs = workloads_in(client, WorkloadKind::Job, &key.namespace);
        if uid_of(&jobs.get(&key.name).await?) == original.uid {
            return Err(ActError::JobNotGone(key));
        }
    }
    delete_job(client, backup_key, uid_of(backup)).await?;
    Ok(())
}

/// The Job that a backup stands for. Anyone who may create a Job can write the annotation, so it is not trusted.
fn original_key(backup_key: &Key, original: &OriginalJob) -> Result<Key, ActError> {
    let key = Key {
        namespace: backup_key.namespace.clone(),
        name: original.name.clone(),
    };
    // The name becomes part of a URL, and the backup's own name vouches only for its start.
    let is_name_byte = |byte: u8| byte.is_ascii_alphanumeric() || b".-".contains(&byte);
    if !key.name.bytes().all(is_name_byte) || *backup_key != derived_key(&key, &original.uid) {
        return Err(ActError::MisnamedBackup);
    }
    Ok(key)
}

/// Gives `false` if a Job of that name exists already.
async fn create_job(
    client: &Client,
    key: &Key,
    mut metadata: Value,
    spec: Value,
) -> Result<bool, CallError> {
    *value_at(&mut metadata, &["name"]) = json!(key.name);
    let job = json!({"metadata": metadata, "spec": spec});
    let jobs = workloads_in(client, WorkloadKind::Job, &key.namespace);
    match jobs.create(&job).await {
        Ok(_) => Ok(true),
        Err(error) if error.is_stale() => Ok(false),
        Err(error) => Err(error),
    }
}

/// It is no error if another Job has taken the name.
async fn delete_job(client: &Client, key: &Key, uid: &str) -> Result<(), CallError> {
    let jobs = workloads_in(client, WorkloadKind::Job, &key.namespace);
    match jobs.delete(&key.name, uid, None).await {
        Err(error) if error.is_stale() => Ok(()),
        result => result,
    }
}

/// A name next to `parent` that is the same for the same `seed`, so that a second try creates no second Job.
fn derived_key(parent: &Key, seed: &str) -> Key {
    let prefix = head(&parent.name, MAX_NAME_PREFIX_BYTES).trim_end_matches(['.', '-']);
    let suffix = fingerprint([parent.name.as_bytes(), seed.as_bytes()]);
    Key {
        namespace: parent.namespace.clone(),
        name: format!("{prefix}-{}", head(&suffix, NAME_SUFFIX_BYTES)),
    }
}

fn uid_of(object: &Value) -> &str {
    object["metadata"]["uid"].as_str().unwrap_or_default()
}

fn has_manual_selector(job: &Value) -> bool {
    job["spec"]["manualSelector"] == true
}

/// The parts of `metadata` that a new object can take over.
fn copy_metadata(metadata: &Value) -> Value {
    let mut copy = json!({});
    for field in ["labels", "annotations", "ownerReferences"] {
        if let Some(value) = metadata.get(field) {
            copy[field] = value.clone();
        }
    }
    // Some clusters allow `blockOwnerDeletion` only with rights over the owner, and would refuse the new Job once the
    // old one is gone.
    if let Some(Value::Array(owners)) = copy.get_mut("ownerReferences") {
        for owner in owners {
            remove_keys(owner, "", &["blockOwnerDeletion"]);
        }
    }
    copy
}

/// The spec of `job`, without what the API server derives from its name and uid.
fn copy_spec(job: &Value, suspend: bool) -> Value {
    let mut spec = job["spec"].clone();
    if !has_manual_selector(job) {
        remove_keys(&mut spec, "", &["selector"]);
        remove_keys(&mut spec, "/template/metadata/labels", GENERATED_LABELS);
    }
    *value_at(&mut spec, &["suspend"]) = json!(suspend);
    spec
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key_from_backup_of(name: &str) -> Result<Key, ActError> {
        let original = OriginalJob {
            format_version: FORMAT_VERSION,
            name: name.to_owned(),
            uid: "uid".to_owned(),
            suspend: false,
            metadata: json!({}),
        };
        let key = Key {
            namespace: "shop".to_owned(),
            name: name.to_owned(),
        };
        original_key(&derived_key(&key, &original.uid), &original)
    }

    #[test]
    fn a_backup_cannot_name_a_path_in_place_of_a_job() {
        let long_name = "a".repeat(MAX_NAME_PREFIX_BYTES) + ".v1-2";
        assert_eq!(key_from_backup_of(&long_name).unwrap().name, long_name);

        for rest in ["/../../../other/jobs/x", "?dryRun=All", "%2f"] {
            let key = key_from_backup_of(&format!("{long_name}{rest}"));
            assert!(matches!(key, Err(ActError::MisnamedBackup)), "{rest}");
        }
    }
}
