//! What the commands that write, such as `set` and `unset`, start from: the connection, the objects and the user.

use anyhow::Result;
use configurator_api::{Generic, Key};

use crate::{
    clock,
    cluster::{Cluster, ClusterOptions},
    live_index::LiveIndex,
    not_found::no_generic,
    notice::Viewpoint,
    output::format::Width,
};

pub struct LiveCluster {
    pub cluster: Cluster,
    /// Of the cluster's one namespace.
    pub live: LiveIndex,
    /// `None` if the cluster does not say who the user is.
    pub user: Option<String>,
}

impl LiveCluster {
    pub async fn connect(options: &ClusterOptions) -> Result<Self> {
        let cluster = options.connect().await?;
        let scope = cluster.scope();
        let (live, user) = tokio::join!(
            LiveIndex::start(&cluster.client, &scope),
            cluster.current_user(),
        );
        Ok(Self {
            cluster,
            live: live?,
            user,
        })
    }

    /// Lists everything again, since the user may have taken minutes to answer a question.
    pub async fn reload(&mut self) -> Result<()> {
        self.live = LiveIndex::start(&self.cluster.client, &self.cluster.scope()).await?;
        Ok(())
    }

    pub fn generic(&self, key: &Key) -> Result<&Generic> {
        let index = &self.live.index;
        if let Some(stored) = index.generic(key) {
            return Ok(&stored.generic);
        }
        let known = index.generics(None).map(|(key, _)| key.name.as_str());
        Err(no_generic(&key.name, &self.cluster.scope(), known))
    }

    pub fn viewpoint(&self, width: Width) -> Viewpoint<'_> {
        Viewpoint {
            user: self.user.as_deref(),
            now: clock::now(),
            width,
        }
    }
}
