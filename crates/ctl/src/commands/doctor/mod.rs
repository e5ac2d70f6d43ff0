//! `doctor`: finds what keeps the installation or a workload's sidecar from working, and how to mend it.
//!
//! `gather` reads the cluster into `facts`, and `check` turns those into findings without any I/O. Nothing is written.

mod args;
mod check;
mod commands;
mod config_files;
mod facts;
mod finding;
mod gather;
mod json_patch;
mod pod;
mod print;
mod sidecar;
mod sizing;

use anyhow::{Result, bail};
use configurator_util::console;

pub use self::{args::Args, gather::explain_old_config, sidecar::Sidecar};
use self::{commands::Commands, finding::Level};
use crate::{
    live_index::LiveIndex,
    output::{data::DataFormat, style::Screen},
};

pub async fn run(args: Args) -> Result<()> {
    let cluster = args.cluster.connect().await?;

    let commands = Commands {
        options: &args.cluster,
        namespace: &cluster.namespace,
    };

    let installation = gather::installation(&cluster).await?;
    let mut findings = check::installation(&installation, &commands);
    if let Some(target) = &args.target {
        let subject = gather::subject(&cluster, target).await?;
        findings.extend(check::subject(&subject, &installation, &commands));
    } else if let Ok(live) = LiveIndex::start(&cluster.client, &cluster.scope()).await {
        let pods = live.index.all_pods();
        findings.extend(check::readings::check(&pods, &commands));
        findings.extend(check::agents::check(&pods, &commands));
    }

    if let Some(format) = args.output.as_deref().and_then(DataFormat::named) {
        format.print(&serde_json::json!({"findings": findings}))?;
    } else {
        console::print(&print::render(&findings, Screen::of_stdout()))?;
    }
    findings.retain(|finding| finding.level == Level::Problem);
    match findings.len() {
        0 => Ok(()),
        count => bail!("problems found: {count}"),
    }
}
