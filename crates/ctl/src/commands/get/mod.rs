//! `get`: asks the pods what their programs have now, and shows where they differ.

mod args;
mod names;
mod table;
mod values;

use anyhow::{Result, bail};
use clap::error::ErrorKind;
use configurator_api::{generic::PodSelector, reading::ParameterNames, status::UnreportedPod};
use configurator_cluster::index::Index;
use configurator_util::console::{complain, print};
use serde_json::json;

pub use self::args::Args;
use super::set::describe_unreported;
use crate::{
    clock,
    live_index::LiveIndex,
    output::escape::{escape_for_terminal, print_json},
    readings::read_anew,
    targets::{explain_refusal, with_attach_hint},
    warnings::warn_of_dead_agents,
};

pub async fn run(args: Args) -> Result<()> {
    let words = match args.parse_words() {
        Ok(words) => words,
        Err(error) => clap::Error::raw(ErrorKind::InvalidValue, format!("{error}\n")).exit(),
    };
    let cluster = args.cluster.connect().await?;
    let scope = cluster.scope();
    let (mut live, pods) = tokio::try_join!(
        LiveIndex::start(&cluster.client, &scope),
        args.target.resolve(&words.target, &cluster),
    )?;
    let names = match names::to_read(&words, &pods, &live.index.candidates(None), &scope) {
        Ok(names) => names,
        Err(refusal) => {
            let refusal = explain_refusal(refusal, &cluster).await;
            bail!(with_attach_hint(refusal, &pods, &live.index));
        }
    };

    let freshness = read_anew(&cluster, &mut live, &pods, &names, args.timeout).await;

    let mut selected = live.index.all_pods();
    selected.retain(|pod| pods.matches(pod.name, pod.labels));
    warn_of_dead_agents(&selected, args.width());
    let values = values::collect(&selected, &names, &freshness);
    let unreported = unreported(&live.index, &cluster.namespace, &pods, &names);
    if args.wants_json() {
        print_json(&json!({"values": values, "unreported": unreported}))?;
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
