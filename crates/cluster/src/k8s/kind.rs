//! Names a kind of object.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIResource, APIResourceList};
use kube::{Client, Resource, core::ApiResource};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::server::get_json;

const ESCAPED_IN_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');

/// Like kube's `ApiResource`, but its plural may not be known yet.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ApiKind {
    pub api_version: String,
    pub name: String,
    /// `None` leaves it to discovery, which also tells whether the kind has namespaces.
    pub plural: Option<String>,
}

impl ApiKind {
    pub fn new(api_version: &str, name: &str, plural: &str) -> Self {
        Self {
            api_version: api_version.to_owned(),
            name: name.to_owned(),
            plural: Some(plural.to_owned()),
        }
    }

    pub fn of<K: Resource<DynamicType = ()>>() -> Self {
        ApiResource::erase::<K>(&()).into()
    }

    /// Empty for the core group.
    pub fn group(&self) -> &str {
        match self.api_version.split_once('/') {
            Some((group, _version)) => group,
            None => "",
        }
    }

    /// The kinds that the API server serves in this group and version.
    pub(super) async fn discover(&self, client: &Client) -> kube::Result<Vec<APIResource>> {
        let served: APIResourceList = get_json(client, self.root()).await?;
        let mut resources = served.resources;
        // Subresources, such as `pods/status`, repeat their parent's kind.
        resources.retain(|resource| !resource.name.contains('/'));
        Ok(resources)
    }

    /// The path under which the API server serves this group and version.
    fn root(&self) -> String {
        if self.group().is_empty() {
            format!("/api/{}", self.api_version)
        } else {
            format!("/apis/{}", self.api_version)
        }
    }

    /// The path of this kind's objects, in one namespace or in all. The plural must be known by now.
    pub(super) fn collection_path(&self, namespace: Option<&str>) -> String {
        let root = self.root();
        let plural = self.plural.as_deref().unwrap_or_default();
        match namespace {
            Some(namespace) => {
                let namespace = utf8_percent_encode(namespace, ESCAPED_IN_SEGMENT);
                format!("{root}/namespaces/{namespace}/{plural}")
            }
            None => format!("{root}/{plural}"),
        }
    }
}

impl From<ApiResource> for ApiKind {
    fn from(resource: ApiResource) -> Self {
        Self {
            api_version: resource.api_version,
            name: resource.kind,
            plural: Some(resource.plural),
        }
    }
}
