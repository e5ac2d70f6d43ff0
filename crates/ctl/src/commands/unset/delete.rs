//! Deletes Generics and rollouts, and tells the pods who is doing it.

use configurator_api::{Generic, mark, rollout::StoredRollout};
use configurator_cluster::k8s::{CallError, Objects, until_no_conflict};
use futures::future::join_all;
use kube::ResourceExt;

use super::FIELD_MANAGER;
use crate::{clock, cluster::Cluster};

pub async fn generic(
    cluster: &Cluster,
    generic: &Generic,
    user: Option<&str>,
    dry_run: bool,
) -> Result<(), CallError> {
    let generics = cluster.generics().dry_run(dry_run);
    let deletion = generics.delete(&generic.name, &generic.uid, None);
    if dry_run {
        return deletion.await;
    }
    announced(cluster, &[generic], user, deletion).await
}

/// Its Generics are among `generics`. The controller may delete them as soon as the rollout is gone.
pub async fn rollout(
    cluster: &Cluster,
    rollout: &StoredRollout,
    generics: &[Generic],
    user: Option<&str>,
    dry_run: bool,
) -> Result<(), CallError> {
    let owned = generics.iter().filter(|generic| rollout.owns(generic));
    let owned: Vec<&Generic> = owned.collect();
    let rollouts = cluster.rollouts().dry_run(dry_run);
    let deletion = rollouts.delete(rollout.name(), rollout.uid(), None);
    if dry_run {
        return deletion.await;
    }
    announced(cluster, &owned, user, deletion).await
}

/// Announces a deletion on the Generics that it ends. If it fails, whoever deletes them next must not pass for `user`.
async fn announced(
    cluster: &Cluster,
    generics: &[&Generic],
    user: Option<&str>,
    deletion: impl Future<Output = Result<(), CallError>>,
) -> Result<(), CallError> {
    let announcement = mark::with_user(&clock::now().to_string(), user);
    annotate(cluster, generics, Some(&announcement)).await;
    let result = deletion.await;
    if result.is_err() {
        annotate(cluster, generics, None).await;
    }
    result
}

/// Errors are ignored: the undo matters more than the name, and a user who may delete need not have the right to update.
async fn annotate(cluster: &Cluster, generics: &[&Generic], value: Option<&str>) {
    let objects = cluster.generics().field_manager(FIELD_MANAGER);
    let writes = generics.iter().map(async |generic| {
        let _ = until_no_conflict(async || annotate_once(&objects, generic, value).await).await;
    });
    join_all(writes).await;
}

async fn annotate_once(
    objects: &Objects,
    generic: &Generic,
    value: Option<&str>,
) -> Result<(), CallError> {
    let mut object = objects.get(&generic.name).await?;
    if object.metadata.uid.as_ref() != Some(&generic.uid) {
        return Ok(());
    }
    let annotations = object.annotations_mut();
    match value {
        Some(value) => annotations.insert(mark::DELETING.to_owned(), value.to_owned()),
        None => annotations.remove(mark::DELETING),
    };
    objects.replace(&generic.name, &object).await?;
    Ok(())
}
