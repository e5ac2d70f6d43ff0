//! What the commands that only read, such as `status` and `knobs`, have in common.

use anyhow::Result;
use kube::Client;

use crate::{
    cluster::{ClusterOptions, NamespaceScope},
    live_index::LiveIndex,
};

/// The flags of a command that only reads.
#[derive(clap::Args)]
pub struct ViewFlags {
    /// Print JSON instead of tables
    #[arg(short, long, value_name = "FORMAT", value_parser = ["json"])]
    output: Option<String>,
    #[command(flatten)]
    pub scope: ScopeFlags,
}

/// Where a command that only reads looks.
#[derive(clap::Args)]
pub struct ScopeFlags {
    /// Look in every namespace
    #[arg(short = 'A', long, help_heading = "Cluster")]
    all_namespaces: bool,
    #[command(flatten)]
    cluster: ClusterOptions,
}

impl ViewFlags {
    pub fn wants_json(&self) -> bool {
        self.output.is_some()
    }
}

/// The cluster as it is now.
pub struct View {
    pub client: Client,
    pub live: LiveIndex,
    pub scope: NamespaceScope,
}

impl View {
    pub async fn load(flags: &ScopeFlags) -> Result<Self> {
        let cluster = flags.cluster.connect().await?;
        let scope = if flags.all_namespaces {
            NamespaceScope::All
        } else {
            cluster.scope()
        };
        Ok(Self {
            live: LiveIndex::start(&cluster.client, &scope).await?,
            client: cluster.client,
            scope,
        })
    }
}
