//! Names the files of an object as k8s-sidecar does.

use std::{
    collections::BTreeMap,
    env,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use configurator_api::{Item, Key};

use super::settings::Files;
use crate::volumes::Mounts;

const URL_SUFFIX: &str = ".url";

pub struct Layout {
    files: Files,
    /// The folder that no file may leave, whatever an annotation says.
    pub root: PathBuf,
}

/// An object with a path in place of each key. A path outside the root is absolute, and the core leaves it out.
pub struct LaidOut {
    /// Without its `.url` keys.
    pub item: Arc<Item>,
    /// The URL of each file that is to be downloaded.
    pub urls: BTreeMap<String, String>,
}

impl Layout {
    pub fn new(mut files: Files) -> Self {
        files.folder = without_dot_dot(&files.folder);
        let root = volume_of(&files.folder).unwrap_or_else(|| files.folder.clone());
        Self { files, root }
    }

    pub fn lay_out(&self, kind: &str, key: &Key, item: &Item) -> LaidOut {
        let annotation = item.annotation(&self.files.folder_annotation);
        let folder = without_dot_dot(&self.files.folder.join(annotation.unwrap_or_default()));
        let folder = folder.strip_prefix(&self.root).unwrap_or(&folder);
        let prefix = if self.files.unique_names {
            format!(
                "namespace_{}.{}_{}.",
                key.namespace,
                kind.to_lowercase(),
                key.name
            )
        } else {
            String::new()
        };
        let path_of = |name: &str| folder.join(format!("{prefix}{name}")).display().to_string();

        let mut data = BTreeMap::new();
        let mut urls = BTreeMap::new();
        for (name, content) in &item.data {
            match name.strip_suffix(URL_SUFFIX) {
                Some(stem) if !stem.is_empty() => {
                    let url = String::from_utf8_lossy(content.bytes());
                    urls.insert(path_of(stem), url.into_owned());
                }
                _ => {
                    data.insert(path_of(name), content.clone());
                }
            }
        }
        LaidOut {
            item: Arc::new(item.with_data(data)),
            urls,
        }
    }
}

/// The pod's volume that holds `folder`. Grafana's chart can make `FOLDER` one of several folders on its volume, and
/// annotations then name the others.
fn volume_of(folder: &Path) -> Option<PathBuf> {
    // Outside a pod, a mount may be anything up to a whole disk.
    env::var_os("KUBERNETES_SERVICE_HOST")?;
    let mount_point = &Mounts::own().holding(folder)?.mount_point;
    (mount_point != Path::new("/")).then(|| mount_point.clone())
}

fn without_dot_dot(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
        }
    }
    resolved
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_annotation_leads_anywhere_on_the_volume_and_stays_absolute_outside_it() {
        let layout = Layout {
            files: Files {
                folder: "/boards/default".into(),
                folder_annotation: "folder".into(),
                unique_names: false,
                mode: 0o644,
            },
            root: "/boards".into(),
        };
        for (annotation, path) in [
            ("", "default/f"),
            ("./a//b/", "default/a/b/f"),
            ("../team", "team/f"),
            ("/boards/team", "team/f"),
            ("/boards", "f"),
            ("../../../etc", "/etc/f"),
            ("/boards-2", "/boards-2/f"),
        ] {
            let object =
                json!({"metadata": {"annotations": {"folder": annotation}}, "data": {"f": ""}});
            let item = Item::from_json("v1", "ConfigMap", &object.to_string());
            let laid_out = layout.lay_out("ConfigMap", &Key::default(), &item);
            assert_eq!(Vec::from_iter(laid_out.item.data.keys()), [path]);
        }
    }
}
