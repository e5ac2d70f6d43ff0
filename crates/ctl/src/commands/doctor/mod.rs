//! `doctor`: finds what keeps the installation or a workload's sidecar from working, and how to mend it.
//!
//! `gather` reads the cluster into `facts`, and `check` turns those into findings without any I/O. Nothing is written.

mod check;
mod commands;
mod config_files;
mod facts;
mod finding;
mod gather;
mod pod;
mod print;
mod sidecar;

use anyhow::{Result, bail};
use configurator_util::console;

pub use self::gather::Target;
use self::{commands::Commands, finding::Level, gather::Reader};
use crate::{
    cluster::ClusterOptions,
    output::{escape::print_json, style::Screen},
};

pub struct DoctorOptions {
    pub cluster: ClusterOptions,
    /// `None` checks only the installation.
    pub target: Option<Target>,
    pub json: bool,
}

pub async fn doctor(options: &DoctorOptions) -> Result<()> {
    let cluster = options.cluster.connect().await?;
    let reader = Reader::new(&cluster);
    let commands = Commands::new(&options.cluster, &cluster.namespace);

    let installation = gather::installation(reader).await?;
    let mut findings = check::installation(&installation, &commands);
    if let Some(target) = &options.target {
        let subject = gather::subject(reader, target).await?;
        findings.extend(check::subject(&subject, &installation, &commands));
    }

    if options.json {
        print_json(&serde_json::json!({"findings": findings}))?;
    } else {
        console::print(&print::render(&findings, Screen::of_stdout()))?;
    }
    findings.retain(|finding| finding.level == Level::Problem);
    match findings.len() {
        0 => Ok(()),
        count => bail!("problems found: {count}"),
    }
}
