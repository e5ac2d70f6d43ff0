//! `get`: asks the pods what their programs have now, and shows where they differ.

mod args;
mod names;
mod table;
mod values;

use anyhow::{Result, bail};
use configurator_api::{generic::PodSelector, reading::ParameterNames, status::UnreportedPod};
use configurator_cluster::index::Index;
use configurator_util::console::{complain, print};
use serde_json::json;

pub use self::args::Args;
use super::set::describe_unreported;
use crate::{
    clock,
    flags::or_usage_error,
    live_index::LiveIndex,
    output::escape::escape_for_terminal,
    readings::read_anew,
    subject::{ChangeKind, Known, Purpose, Subject, Words, select_pods},
    targets::{explain_refusal, with_attach_hint},
    warnings::warn_of_dead_agents,
};

pub async fn run(args: Args) -> Result<()> {
    let mut words = or_usage_error(Words::parse_without_values(&args.words, &args.target));
    let cluster = args.cluster.connect().await?;
    let scope = cluster.scope();
    let mut live = LiveIndex::start(&cluster.client, &scope).await?;
    live.catalogs.load(&cluster.client, None).await;
    let known = Known::of_pods(&live.index, cluster.scope());
    let pods = select_pods(&mut words, &args.target, &known, &cluster).await?;
    let subject = Subject::of(&words, pods, Purpose::Programs, &known)?;
    let pods = subject.target();
    let mut names = match names::to_read(&subject, &pods, &known.candidates, &scope) {
        Ok(names) => names,
        Err(refusal) => {
            let refusal = explain_refusal(refusal, &cluster).await;
            match kubectl_hint(&words.names, &known) {
                Some(hint) => bail!("{refusal}\n{hint}"),
                None => bail!(with_attach_hint(refusal, &pods, &live.index)),
            }
        }
    };

    let freshness = read_anew(&cluster, &mut live, &pods, &names, args.timeout).await;

    let selected = live.selected_pods(&pods);
    warn_of_dead_agents(&selected, args.width());
    names::expand(&mut names, &selected);
    let values = values::collect(&selected, &names, &freshness);
    let unreported = unreported(&live.index, &cluster.namespace, &pods, &names);
    if let Some(format) = args.output.data_format() {
        format.print(&json!({"values": values, "unreported": unreported}))?;
        return Ok(());
    }
    if values.is_empty() {
        complain("The selected pods offer no parameters.");
    }
    print(&table::render(
        &values,
        &freshness,
        clock::now(),
        args.width(),
    ))?;
    if let Some(silent) = describe_unreported(&unreported, args.width()) {
        let warning = with_attach_hint(silent, &pods, &live.index);
        complain(&escape_for_terminal(&format!("warning: {warning}")));
    }
    Ok(())
}

/// For words that `kubectl get` would take.
fn kubectl_hint(names: &[String], known: &Known) -> Option<String> {
    if names
        .first()
        .is_some_and(|first| ChangeKind::called(first).is_some())
    {
        return Some(
            "`get` shows values. To list Generics and rollouts, run `configurator status`."
                .to_owned(),
        );
    }
    known.target_hint(names)
}

fn unreported<'a>(
    index: &'a Index,
    namespace: &str,
    pods: &PodSelector,
    names: &ParameterNames,
) -> Vec<UnreportedPod<'a>> {
    let mut unreported = Vec::new();
    for service in names.keys() {
        unreported.extend(index.unreported_among(namespace, service, pods));
    }
    unreported.sort_by_key(|silent| silent.pod);
    unreported.dedup_by_key(|silent| silent.pod);
    unreported
}
