//! What the installation tells `attach`: whether the agent's role exists, and which image to use.

use configurator_cluster::k8s::{ApiKind, Objects};
use k8s_openapi::api::rbac::v1::ClusterRole;

use crate::{
    cluster::Cluster,
    commands::inject::{DEFAULT_IMAGE, MINIMAL_ROLE},
};

/// The chart puts it on the agent's role.
const IMAGE_ANNOTATION: &str = "rtcfg.dvext.io/image";

#[derive(Debug, Default)]
pub struct Installation {
    /// False also for a user who may not ask.
    pub lacks_role: bool,
    pub image: Option<String>,
}

impl Installation {
    pub async fn read(cluster: &Cluster) -> Self {
        let roles: Objects = Objects::new(&cluster.client, ApiKind::of::<ClusterRole>(), None);
        match roles.get_opt(MINIMAL_ROLE).await {
            Ok(Some(role)) => {
                let mut annotations = role.metadata.annotations.unwrap_or_default();
                Self {
                    lacks_role: false,
                    image: annotations.remove(IMAGE_ANNOTATION),
                }
            }
            Ok(None) => Self {
                lacks_role: true,
                image: None,
            },
            // If the role is missing too, the agent refuses to work, and says why.
            Err(_) => Self::default(),
        }
    }

    /// `given` is that of `--image`.
    pub fn image<'a>(&'a self, given: Option<&'a str>) -> &'a str {
        given.or(self.image.as_deref()).unwrap_or(DEFAULT_IMAGE)
    }
}
