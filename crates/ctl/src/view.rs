//! What the commands that only read, such as `status` and `knobs`, have in common.

use anyhow::{Result, bail};
use configurator_api::generic::PodSelector;
use kube::Client;

use crate::{
    cluster::{Cluster, ClusterOptions, NamespaceScope},
    flags::OutputFlag,
    live_index::LiveIndex,
    subject::{self, Known, Words},
    targets::TargetFlags,
};

/// The flags of a command that only reads.
#[derive(clap::Args)]
pub struct ViewFlags {
    #[command(flatten)]
    pub output: OutputFlag,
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

    /// As [`subject::select_pods`], in one namespace or in all.
    pub async fn select_pods(
        &self,
        words: &mut Words,
        flags: &TargetFlags,
        known: &Known<'_>,
    ) -> Result<Option<PodSelector>> {
        let namespace = self.scope.namespace();
        if let (Some(workload), None) = (&words.target.workload, namespace) {
            bail!("{workload} is in one namespace; give -n in place of -A");
        }
        let cluster = Cluster {
            client: self.client.clone(),
            namespace: namespace.unwrap_or_default().to_owned(),
        };
        known
            .load_catalogs_for(&words.names, &self.live, &self.client)
            .await;
        subject::select_pods(words, flags, known, &cluster).await
    }
}
