//! `history`: shows what the pods did with each Generic, in order, from Events and from the tails of their reports.

mod events;
mod filter;
mod reach;
mod requests;
mod timeline;

use anyhow::Result;
use configurator_cluster::index::Index;
use configurator_util::console::print;
use serde::Serialize;

use self::{
    reach::Reach,
    requests::Requests,
    timeline::{Record, Row},
};
use super::rollout::LiveRollouts;
use crate::{
    clock,
    cluster::NamespaceScope,
    flags::or_usage_error,
    output::{
        escape::escape_for_terminal,
        format::Width,
        style::{Cell, Screen},
        table::Table,
    },
    subject::{Known, Words},
    targets::TargetFlags,
    view::{View, ViewFlags},
};

const AFTER_HELP: &str = "\
Examples:
  configurator history
  configurator history nginx -o json
  configurator history log_level deployment/checkout

The history comes from the cluster's Events and from each pod's ConfigReport. The last lines say how far back it goes.
A workload or -l selects only live pods. A deleted pod can be named with --pod.

Exit status:
  0  the history was printed, even if it is empty
  1  there is no such service, or the cluster cannot be read
  2  the command line is wrong";

/// Show who changed what and when, including Generics that have been deleted
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP, override_usage = "configurator history [NAME|[SERVICE] [PARAMETER]...] [KIND/NAME|-l SELECTOR|--pod POD] [OPTIONS]")]
pub struct Args {
    /// Show only this Generic, or this service or these parameters. Add a workload, such as deployment/web, to select its pods
    #[arg(value_name = "NAME")]
    words: Vec<String>,
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    view: ViewFlags,
}

/// The field names are those of `-o json`.
#[derive(Serialize)]
struct Output {
    entries: Vec<Row>,
    reach: Reach,
}

pub async fn run(args: Args) -> Result<()> {
    let mut words = or_usage_error(Words::parse_without_values(&args.words, &args.target));
    let view = View::load(&args.view.scope).await?;
    let View {
        client,
        live,
        scope,
    } = &view;
    let index = &live.index;
    let events = events::list(client, scope).await;

    let mut records = records_in_reports(index);
    records.extend(events.iter().flatten().cloned());
    let rollouts = LiveRollouts::start(client, scope).await;
    rollouts.warn_if_unlisted(index);
    let requests = Requests::list(client, scope, &rollouts).await;
    requests.add_to(&mut records);

    let known = Known::of_pods(index, scope.clone());
    let pods = view.select_pods(&mut words, &args.target, &known).await?;
    let subject = filter::subject(&words, pods, &records, &known)?;
    filter::narrow(&mut records, &subject, index);

    let output = Output {
        entries: timeline::rows(records),
        reach: Reach::of(index, subject.service.as_deref(), &events),
    };
    match args.view.output.data_format() {
        Some(format) => format.print(&output)?,
        None => print(&render(&output, scope, args.view.output.width()))?,
    }
    Ok(())
}

fn records_in_reports(index: &Index) -> Vec<Record> {
    let mut records = Vec::new();
    for (namespace, pod) in index.pods(None) {
        for service in pod.services() {
            for entry in service.history.iter().flat_map(|history| &history.entries) {
                records.push(Record {
                    entry: entry.clone(),
                    namespace: namespace.to_owned(),
                    service: service.name.clone(),
                    pod: Some(pod.name.to_owned()),
                });
            }
        }
    }
    records
}

fn render(output: &Output, scope: &NamespaceScope, width: Width) -> String {
    let entries = if output.entries.is_empty() {
        format!("Nothing is recorded {scope}.\n")
    } else {
        table(&output.entries, scope, width).render(Screen::of_stdout())
    };
    let reach = escape_for_terminal(&output.reach.describe(clock::now()));
    format!("{entries}\n{reach}\n")
}

fn table(rows: &[Row], scope: &NamespaceScope, width: Width) -> Table<9> {
    let mut table = Table::new([
        "NAMESPACE",
        "TIME",
        "SERVICE",
        "GENERIC",
        "ACTION",
        "CHANGE",
        "PODS",
        "BY",
        "WHY",
    ]);
    let or_dash = |text: &str| Cell::new(if text.is_empty() { "-" } else { text });
    for row in rows {
        let entry = &row.entry;
        let mut why = vec![entry.reason.as_str(), entry.message.as_str()];
        why.retain(|part| !part.is_empty());
        table.push([
            Cell::new(&row.namespace),
            Cell::new(format_args!("{:.0}", entry.time)),
            Cell::new(&row.service),
            or_dash(&entry.generic),
            Cell::new(&entry.action),
            width.fit(or_dash(&entry.change).into_text(), 60),
            or_dash(&width.list(&row.pods)),
            or_dash(&entry.by),
            Cell::new(why.join("; ")),
        ]);
    }
    table.in_scope(scope)
}
