//! `export`: prints a change as a manifest to commit, or as a diff to the owner's own files.

mod diff;
mod embedded;
mod local_file;
mod manifest;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use anyhow::{Result, bail};
use configurator_api::{
    Generic, Keeper, name::object_name, rollout::Phase, rollout::StoredRollout,
};
use configurator_cluster::index::Index;
use configurator_util::console::{complain, print};

use self::{diff::Answer, manifest::Export};
use super::rollout::LiveRollouts;
use crate::{
    clock,
    cluster::{Cluster, ClusterOptions},
    flags::or_usage_error,
    live_index::LiveIndex,
    not_found::no_generic,
    output::escape::escape_for_terminal,
    subject::{CHANGE_USAGE, Known, Words, find_change},
    targets::TargetFlags,
};

const AFTER_HELP: &str = "\
Examples:
  configurator export nginx-log-level-350078 > settings/log-level.yaml
  configurator export log_level deployment/checkout
  configurator export more-clients --file conf/pgbouncer.ini | git apply
  configurator export more-clients --diff | patch conf/pgbouncer.ini

The manifest is a Generic with no expiry. Once it is applied, `unset` the original; the pods keep the value throughout.
Only the manifest or the diff goes to stdout. Nothing is changed, in the pods or in your files.

Exit status:
  0  it was printed, even with warnings
  1  there is no such change, or the diff cannot be made
  2  the command line is wrong";

/// Print a change as a manifest to commit, or as a diff to the app's own config
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP, override_usage = format!("configurator export {CHANGE_USAGE} [OPTIONS]"))]
pub struct Args {
    /// The Generic or the rollout, as `status` lists it; or the service, the parameters or the workload that it changes
    #[arg(value_name = "NAME", required_unless_present = "pods")]
    words: Vec<String>,
    #[command(flatten)]
    target: TargetFlags,
    /// The name in the manifest [default: NAME-permanent]
    #[arg(long, value_name = "NEW_NAME", value_parser = object_name, conflicts_with_all = ["diff", "file"])]
    name: Option<String>,
    /// Print only the diff to the files in which the change edits keys
    #[arg(long)]
    diff: bool,
    /// Print only the diff to this copy of such a file, or to a ConfigMap's manifest that holds it
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    cluster: ClusterOptions,
}

/// The change to export. A rollout is given as the Generic that it amounts to.
struct Source {
    generic: Generic,
    rollout: Option<StoredRollout>,
}

pub async fn run(args: Args) -> Result<()> {
    let words = or_usage_error(Words::parse_without_values(&args.words, &args.target));
    let cluster = args.cluster.connect().await?;
    let scope = cluster.scope();
    let (live, rollouts) = tokio::join!(
        LiveIndex::start(&cluster.client, &scope),
        LiveRollouts::start(&cluster.client, &scope),
    );
    let mut live = live?;
    rollouts.warn_if_unlisted(&live.index);
    let known = Known::of(&live.index, &rollouts, scope);
    let name = find_change(words, &args.target, &known, &cluster, |_| true)
        .await?
        .name;
    let source = Source::find(&name, &cluster, &live.index, &rollouts)?;
    if let Some(error) = source.generic.error() {
        bail!("{name} is invalid: {error}");
    }

    if args.diff || args.file.is_some() {
        let answer = diff::ask(&cluster, &mut live, &source.generic).await?;
        return print_diff(&args, &answer, &source.generic);
    }
    print_manifest(&args, &source, &cluster, &live.index)?;
    match diff::ask(&cluster, &mut live, &source.generic).await {
        Ok(answer) => mention_diff(&args, &name, &answer),
        Err(error) => tell(&format!("warning: {error}")),
    }
    Ok(())
}

impl Source {
    fn find(name: &str, cluster: &Cluster, index: &Index, rollouts: &LiveRollouts) -> Result<Self> {
        if let Some(stored) = index.generic(&cluster.key(name)) {
            let generic = stored.generic.clone();
            if generic.author.keeper == Some(Keeper::Rollout) {
                let owner = rollouts.all().find(|rollout| rollout.owns(&generic));
                let owner = owner.map_or("its rollout", StoredRollout::name);
                bail!("{name} is only a part of a rollout; export {owner} instead");
            }
            return Ok(Self {
                generic,
                rollout: None,
            });
        }
        if let Some(rollout) = rollouts.all().find(|rollout| rollout.name() == name) {
            return Ok(Self {
                generic: rollout.as_generic.clone(),
                rollout: Some(rollout.clone()),
            });
        }
        let generics = index.generics(None).map(|(key, _)| key.name.as_str());
        let known = generics.chain(rollouts.all().map(StoredRollout::name));
        Err(no_generic(name, &cluster.scope(), known))
    }
}

fn print_manifest(args: &Args, source: &Source, cluster: &Cluster, index: &Index) -> Result<()> {
    let mut others = index.all_generics();
    others.retain(|other| match &source.rollout {
        Some(rollout) => !rollout.owns(other),
        None => other.uid != source.generic.uid,
    });
    let export = Export {
        generic: &source.generic,
        is_rollout: source.rollout.is_some(),
        others,
        pods: index.all_pods(),
        now: clock::now(),
    };
    let manifest = export.manifest(args.name.as_deref(), &cluster.namespace)?;
    print(&manifest.yaml)?;

    if let Some(rollout) = &source.rollout
        && rollout
            .current_status()
            .is_none_or(|status| status.phase != Phase::Complete)
    {
        tell(
            "warning: the rollout is not Complete, and this manifest would reach all pods at once",
        );
    }
    for warning in &manifest.warnings {
        tell(&format!("warning: {warning}"));
    }
    if manifest.name != source.generic.name {
        let unset = args.cluster.command_line(&["unset", &source.generic.name]);
        tell(&format!(
            "Once {} is applied on the pods, run: {unset}",
            manifest.name
        ));
    }
    Ok(())
}

fn print_diff(args: &Args, answer: &Answer, generic: &Generic) -> Result<()> {
    if answer.edits.is_empty() {
        bail!(
            "{} edits no key of a file, so there is no diff; export it as a manifest",
            generic.name
        );
    }
    let (edits, text) = match &args.file {
        Some(file) => {
            let edit = answer.edit_for(file)?;
            let text = local_file::diff(file, edit, &answer.typed_values)?;
            (vec![edit], text)
        }
        None => {
            let texts: Result<Vec<_>> = answer.edits.iter().map(diff::as_reported).collect();
            let text = texts?.concat();
            let mut hunks = answer.edits.iter().flat_map(|edit| &edit.hunks);
            if hunks.any(|hunk| hunk.removed.is_empty()) {
                tell(
                    "warning: new lines are placed by number alone; if your file differs from the pod's, use --file",
                );
            }
            (answer.edits.iter().collect(), text)
        }
    };
    print(&text)?;
    if text.is_empty() {
        tell("The file has these values already.");
    }
    let keys: Vec<_> = edits.iter().flat_map(|edit| &edit.keys).collect();
    let left_out: Vec<&str> = generic
        .parameter_names()
        .filter(|name| keys.iter().all(|key| key.parameter != *name))
        .collect();
    if !left_out.is_empty() {
        let names = left_out.join(", ");
        tell(&format!("warning: the diff does not cover {names}"));
    }
    Ok(())
}

/// Beside the manifest, on stderr.
fn mention_diff(args: &Args, name: &str, answer: &Answer) {
    let mut has_diff = false;
    for edit in &answer.edits {
        match diff::as_reported(edit) {
            Ok(text) if text.is_empty() => {
                tell(&format!("\n{} has these values already.", edit.path));
            }
            Ok(text) => {
                has_diff = true;
                let text = text.trim_end();
                tell(&format!("\nOr change the owner's own file:\n{text}"));
            }
            Err(error) => tell(&format!("\nOr change the owner's own file. {error}")),
        }
    }
    if has_diff {
        let command = args.cluster.command_line(&["export", name, "--diff"]);
        tell(&format!("To print only the diff: {command}"));
    }
}

/// It may quote a report.
fn tell(text: &str) {
    complain(&escape_for_terminal(text));
}
