//! What the Secrets Store CSI driver says that a pod has mounted.

use configurator_cluster::k8s::ApiKind;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;

use super::hash::reloader_hash;
use crate::kind::CSI_API_VERSION;

/// What one pod has mounted of a SecretProviderClass.
#[derive(Debug)]
pub struct CsiMount {
    pub class: String,
    pub hash: String,
    /// Whether the driver has rewritten the mount since the pod started.
    pub rotated: bool,
}

#[derive(Deserialize)]
struct ClassPodStatus {
    metadata: ObjectMeta,
    status: MountStatus,
}

#[derive(Deserialize)]
struct MountStatus {
    #[serde(rename = "secretProviderClassName")]
    class: String,
    #[serde(default)]
    objects: Vec<MountedSecret>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MountedSecret {
    id: String,
    version: String,
}

impl CsiMount {
    pub const PLURAL: &str = "secretproviderclasspodstatuses";

    pub fn api() -> ApiKind {
        ApiKind::new(
            CSI_API_VERSION,
            "SecretProviderClassPodStatus",
            Self::PLURAL,
        )
    }

    pub fn parse(json: &str) -> Option<Self> {
        let ClassPodStatus { metadata, status } = serde_json::from_str(json).ok()?;
        let mut pairs = vec![format!("SecretProviderClassName={}", status.class).into_bytes()];
        for MountedSecret { id, version } in &status.objects {
            pairs.push(format!("{id}={version}").into_bytes());
        }
        Some(Self {
            class: status.class,
            hash: reloader_hash(pairs),
            rotated: metadata.generation > Some(1),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_hash_is_that_of_sha1sum() {
        let objects = json!([{"id": "db", "version": "7"}]);
        let status = json!({"secretProviderClassName": "vault", "objects": objects});
        let object = json!({"metadata": {}, "status": status});

        let mount = CsiMount::parse(&object.to_string()).unwrap();

        assert_eq!(mount.hash, "f1fd56a3007d53b87b6f41573a0f997234aab18b");
    }
}
