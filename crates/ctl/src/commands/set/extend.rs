//! `extend`: gives a Generic more time, and changes nothing else.

use std::time::Duration;

use anyhow::{Result, bail};
use configurator_api::{Generic, author::sign_extension};
use configurator_cluster::index::Index;
use configurator_util::console::{complain, print};
use jiff::Timestamp;
use serde_json::json;

use super::{
    forecast::{Forecast, rival_notices},
    refused,
    request::expiry_after,
    wait,
};
use crate::{
    cluster::{Cluster, ClusterOptions},
    consent::{Consent, Verdict},
    edit::edit,
    live_cluster::LiveCluster,
    notice::{Act, Notice, Viewpoint},
    output::{format, format::Width},
};

pub struct ExtendOptions {
    pub cluster: ClusterOptions,
    pub name: String,
    pub extra_time: Duration,
    pub assume_yes: bool,
    pub width: Width,
    /// How long to wait for the pods.
    pub timeout: Duration,
}

pub async fn extend(options: ExtendOptions) -> Result<()> {
    let mut connected = LiveCluster::connect(&options.cluster).await?;
    let key = connected.cluster.key(&options.name);

    let mut consent = Consent::new(options.assume_yes);
    let written = loop {
        let viewpoint = connected.viewpoint(options.width);
        let generic = connected.generic(&key).map_err(refused)?;
        let expiry = later_expiry(generic, options.extra_time, viewpoint.now).map_err(refused)?;
        let notices = notices(&connected.live.index, generic, expiry, &viewpoint);
        match consent.review(&notices)? {
            Verdict::Proceed => {
                break write(&connected.cluster, generic, expiry, &viewpoint).await?;
            }
            Verdict::LookAgain => connected.reload().await?,
            Verdict::Declined => return Err(refused("cancelled")),
        }
    };

    let mut live = connected.live;
    let elapsed = wait::for_pods(&mut live, &key, &written, options.timeout).await?;
    let unreported = live.index.unreported(&key.namespace, &written);
    if let Some(pods) = wait::describe_unreported(&unreported, options.width) {
        complain(&format!("warning: {pods}"));
    }
    let undo_command = options.cluster.command_line(&["unset", &key.name]);
    let outcome = wait::conclude(&live.index, &key, &written, &elapsed, &undo_command)?;
    print(&format!("{outcome}.\n"))?;
    Ok(())
}

/// The time is added to what is left, so that an extension never shortens.
fn later_expiry(generic: &Generic, extra_time: Duration, now: Timestamp) -> Result<Timestamp> {
    let name = &generic.name;
    match &generic.expiry {
        Ok(Some(expiry)) => Ok(expiry_after(now.max(*expiry), extra_time)),
        Ok(None) => bail!("{name} never expires, so there is nothing to extend"),
        Err(cause) => bail!("the expiry of {name} cannot be read: {cause}"),
    }
}

/// A Generic that has expired comes back into effect, and may then override others.
fn notices(
    index: &Index,
    generic: &Generic,
    expiry: Timestamp,
    viewpoint: &Viewpoint,
) -> Vec<Notice> {
    let mut notices = Vec::new();
    if !viewpoint.owns(generic) {
        notices.push(viewpoint.notice(Act::Extends, generic, &[], &[]));
    }
    let next = Generic {
        expiry: Ok(Some(expiry)),
        ..generic.clone()
    };
    let forecast = Forecast::new(&next, &index.all_generics(), viewpoint.now);
    notices.extend(rival_notices(
        &forecast.effects(&index.all_pods()),
        viewpoint,
    ));
    notices
}

/// Writes the expiry, and says so.
async fn write(
    cluster: &Cluster,
    generic: &Generic,
    expiry: Timestamp,
    viewpoint: &Viewpoint<'_>,
) -> Result<Generic> {
    let written = edit(cluster, generic, "configurator-extend", |object| {
        sign_extension(&mut object.metadata, viewpoint.user);
        if let Some(spec) = object.data["spec"].as_object_mut() {
            // Of a `ttl` and an `expiresAt`, the earlier would count.
            spec.remove("ttl");
            spec.insert("expiresAt".to_owned(), json!(expiry));
        }
    })
    .await?;
    let left = format::time_between(viewpoint.now, expiry);
    print(&format!(
        "generic/{} extended, until {expiry} ({left} left)\n",
        generic.name
    ))?;
    Ok(written)
}
