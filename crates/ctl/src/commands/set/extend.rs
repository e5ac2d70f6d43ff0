//! `extend`: gives a Generic more time, and changes nothing else.

use std::time::Duration;

use anyhow::{Result, bail};
use configurator_api::{
    Generic, Keeper, author::sign_extension, generic::SetNotes, lifetime, status::ReportingPod,
};
use configurator_cluster::index::Index;
use configurator_util::{
    console::{complain, print},
    text::quoted,
};
use jiff::Timestamp;
use kube::api::ObjectMeta;
use serde_json::json;

use super::{
    extend_rollout,
    forecast::{Forecast, rival_notices},
    refused,
    terms::{expiry_after, whole_second},
    wait,
};
use crate::{
    cluster::{Cluster, ClusterOptions},
    commands::LiveRollouts,
    consent::{Consent, Verdict},
    edit::edit,
    flags::{ChangeFlags, WaitFlags, or_usage_error},
    limits::limit_on,
    live_cluster::LiveCluster,
    notice::{Act, Notice, Viewpoint},
    output::format,
    subject::{CHANGE_USAGE, Known, Words, find_change},
    targets::TargetFlags,
};

const AFTER_HELP: &str = "\
Examples:
  configurator extend debug-checkout 1h
  configurator extend log_level deployment/checkout 30m

The time is added to the time that is left. If the Generic has expired, it is applied again for that long.
If it has no expiry and you name it, it expires after that long. It cannot have more time left than a maxTTL allows.
A rollout that has expired starts again at its first step.
Its values, priority, author and reason stay the same.

Exit status:
  0  it is extended, and every pod has applied it
  1  it was not extended, or a pod has not applied it; the output says which
  2  the command line is wrong";

/// Make a Generic expire later, or give it an expiry
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP, override_usage = format!("configurator extend {CHANGE_USAGE} DURATION [OPTIONS]"))]
pub struct Args {
    /// The Generic or the rollout, as `status` lists it, or what it changes; and last how much longer, such as 30m or 1d
    #[arg(value_name = "NAME", required = true)]
    words: Vec<String>,
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    pub(super) change: ChangeFlags,
    #[command(flatten)]
    pub(super) wait: WaitFlags,
    #[command(flatten)]
    pub(super) cluster: ClusterOptions,
}

impl Args {
    /// The words that tell which change is meant, and the time to add.
    fn parse_words(&self) -> Result<(Words, Duration)> {
        const FORM: &str =
            "write what to extend and then how much longer, as in: extend debug-checkout 1h";

        let mut words = Words::parse_without_values(&self.words, &self.target)?;
        let Some(last) = words.names.pop() else {
            bail!(FORM);
        };
        if last == "never" {
            bail!("to remove the expiry, run the same `set` again with --for never");
        }
        let extra_time = match lifetime::parse(&last) {
            Ok(extra_time) => extra_time,
            Err(error) => bail!("{} is not a time to add: {error}\n{FORM}", quoted(&last)),
        };
        if words == Words::default() && !self.target.has_target(&words.target) {
            bail!(FORM);
        }
        Ok((words, extra_time))
    }
}

/// The name of the Generic or the rollout. An expiry ends a change that has none, so such a one must be named.
async fn find(words: Words, args: &Args, known: &Known<'_>, cluster: &Cluster) -> Result<String> {
    let is_temporary = |change: &Generic| change.expiry != Ok(None);
    let found = find_change(words, &args.target, known, cluster, is_temporary).await?;
    let name = found.name;
    if !found.is_named
        && known
            .changes()
            .any(|it| it.name == name && !is_temporary(it))
    {
        bail!("{name} has no expiry; to give it one, write its name: extend {name} DURATION");
    }
    Ok(name)
}

pub async fn run(args: Args) -> Result<()> {
    let (words, extra_time) = or_usage_error(args.parse_words());
    let mut connected = LiveCluster::connect(&args.cluster).await?;
    let cluster = &connected.cluster;
    let rollouts = LiveRollouts::start(&cluster.client, &cluster.scope()).await;
    let known = Known::of(&connected.live.index, &rollouts, cluster.scope());
    let name = find(words, &args, &known, cluster).await.map_err(refused)?;
    let key = cluster.key(&name);
    if connected.live.index.generic(&key).is_none()
        && let Some(rollout) = rollouts.all().find(|rollout| rollout.name() == name)
    {
        return extend_rollout::run(args, extra_time, connected, rollout.clone()).await;
    }

    let mut consent = Consent::new(args.change.yes);
    let mut written = loop {
        let viewpoint = connected.viewpoint(args.change.width());
        let generic = connected.generic(&key).map_err(refused)?;
        if generic.author.keeper == Some(Keeper::Rollout) {
            let name = &generic.name;
            return Err(refused(format!(
                "{name} is a part of a rollout, which decides its expiry; extend the rollout"
            )));
        }
        let pods = connected.live.index.all_pods();
        let expiry = later_expiry(generic, extra_time, &pods, viewpoint.now).map_err(refused)?;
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
    let elapsed = wait::for_pods(&mut live, &key, &mut written, args.wait.timeout).await?;
    let unreported = live.index.unreported(&key.namespace, &written);
    if let Some(pods) = wait::describe_unreported(&unreported, args.change.width()) {
        complain(&format!("warning: {pods}"));
    }
    let undo_command = args.cluster.command_line(&["unset", &key.name]);
    let outcome = wait::conclude(&live.index, &key, &written, &elapsed, &undo_command)?;
    print(&format!("{outcome}.\n"))?;
    Ok(())
}

/// The time is added to what is left. The `pods` may have a `maxTTL`.
pub(super) fn later_expiry(
    generic: &Generic,
    extra_time: Duration,
    pods: &[ReportingPod],
    now: Timestamp,
) -> Result<Timestamp> {
    let name = &generic.name;
    let start = whole_second(now);
    let present_end = match &generic.expiry {
        Ok(expiry) => expiry.map_or(start, |expiry| expiry.max(start)),
        Err(cause) => bail!("the expiry of {name} cannot be read: {cause}"),
    };
    let expiry = expiry_after(present_end, extra_time);
    if let Some(limit) = limit_on(generic, pods)
        && !limit.max_ttl.allows(start, Some(expiry))
    {
        let left = format::time_between(start, present_end);
        let room = format::time_between(present_end, limit.max_ttl.after(start));
        bail!("{limit}, and {name} has {left} left, so at most {room} can be added now");
    }
    Ok(expiry)
}

/// For an expiry that [`later_expiry`] has given at `viewpoint.now`.
pub(super) fn stamp(metadata: &mut ObjectMeta, viewpoint: &Viewpoint) {
    sign_extension(metadata, viewpoint.user);
    let notes = SetNotes {
        renewed: Some(whole_second(viewpoint.now)),
        ..SetNotes::of(metadata)
    };
    notes.write_to(metadata);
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
        notices.push(viewpoint.notice(Act::Extends, "Generic", generic, &[], &[]));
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
    let written = edit(cluster, generic, "configurator-extend", false, |object| {
        stamp(&mut object.metadata, viewpoint);
        if let Some(spec) = object.data["spec"].as_object_mut() {
            // Of a `ttl` and an `expiresAt`, the earlier would count.
            spec.remove("ttl");
            spec.insert("expiresAt".to_owned(), json!(expiry));
        }
    })
    .await?;
    let left = format::time_between(viewpoint.now, expiry);
    let verb = match generic.expiry {
        Ok(None) => "made temporary",
        _ => "extended",
    };
    print(&format!(
        "generic/{} {verb}, until {expiry} ({left} left)\n",
        generic.name
    ))?;
    Ok(written)
}
