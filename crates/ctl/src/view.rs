//! What the commands that only read, such as `status` and `knobs`, have in common.

use anyhow::Result;
use configurator_cluster::index::Index;
use kube::Client;

use crate::{
    cluster::{ClusterOptions, NamespaceScope},
    live_index::LiveIndex,
};

pub struct ViewOptions {
    pub cluster: ClusterOptions,
    pub all_namespaces: bool,
    pub json: bool,
}

/// The cluster as it is now.
pub struct View {
    pub client: Client,
    pub index: Index,
    pub scope: NamespaceScope,
}

impl ViewOptions {
    pub async fn connect(&self) -> Result<(Client, NamespaceScope)> {
        let cluster = self.cluster.connect().await?;
        let scope = if self.all_namespaces {
            NamespaceScope::All
        } else {
            cluster.scope()
        };
        Ok((cluster.client, scope))
    }
}

impl View {
    pub async fn load(options: &ViewOptions) -> Result<Self> {
        let (client, scope) = options.connect().await?;
        let index = LiveIndex::start(&client, &scope).await?.index;
        Ok(Self {
            client,
            index,
            scope,
        })
    }
}
