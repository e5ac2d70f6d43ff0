//! Lists the objects in the cluster that a service's sources select, and that are not in its files.

use std::collections::BTreeMap;

use configurator_api::Key;
use configurator_config::Origin;
use configurator_util::digest::Digest;

use super::view::StatusView;
use crate::work_item::WorkItem;

/// An object whose latest version was refused, or one of whose keys has no file.
#[derive(Clone, Debug, PartialEq)]
pub struct LeftOutObject {
    pub api_version: String,
    pub kind: String,
    pub key: Key,
    pub uid: String,
    pub message: String,
    version: Digest,
}

impl LeftOutObject {
    pub fn is_same_version(&self, other: &Self) -> bool {
        self.uid == other.uid && self.version == other.version
    }
}

impl StatusView<'_> {
    pub fn left_out_objects(&self) -> Vec<LeftOutObject> {
        let refused = self
            .diff
            .items
            .iter()
            .filter_map(|item| self.refused_object(item));
        let keys = self.diff.current_files.left_out.iter();
        let in_part = keys.filter_map(|key| self.left_out(&key.source, &key.object, &key.message));
        // Each object once, whatever the number of its keys and of the sources that select it.
        let mut by_uid = BTreeMap::new();
        for object in refused.chain(in_part) {
            by_uid.entry(object.uid.clone()).or_insert(object);
        }
        by_uid.into_values().collect()
    }

    fn refused_object(&self, item: &WorkItem) -> Option<LeftOutObject> {
        let WorkItem::Source { name, object, .. } = item else {
            return None;
        };
        let failure = &self.state.retries.entry(item)?.failure;
        if failure.is_template_limit {
            return None;
        }
        let latest = self.inputs.latest(self.state.service(), name)?;
        let key = match object {
            Some(key) => key,
            None if latest.len() == 1 => latest.keys().next()?,
            // Of a list that fails whole, no one object is to blame.
            None => return None,
        };
        self.left_out(name, key, &failure.to_string())
    }

    fn left_out(&self, source: &str, key: &Key, message: &str) -> Option<LeftOutObject> {
        let service = self.state.service();
        let Origin::Cluster {
            api_version, kind, ..
        } = &service.sources.get(source)?.origin
        else {
            return None;
        };
        let object = self.inputs.latest(service, source)?.get(key)?;
        Some(LeftOutObject {
            api_version: api_version.clone(),
            kind: kind.clone(),
            key: key.clone(),
            uid: object.uid()?,
            message: message.to_owned(),
            version: object.version,
        })
    }
}
