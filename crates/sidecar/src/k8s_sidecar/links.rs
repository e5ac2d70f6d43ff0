//! Remembers the `.url` keys of a source's objects: what each last gave, and which are due. It does no I/O.

use std::{collections::BTreeMap, sync::Arc};

use configurator_api::{Blob, Item, Key};

use super::layout::LaidOut;

/// Only the objects that have such a key.
#[derive(Default)]
pub struct Links(BTreeMap<Key, LinkedObject>);

struct LinkedObject {
    item: Arc<Item>,
    /// By the file's path.
    links: BTreeMap<String, Link>,
}

struct Link {
    url: String,
    /// Of the last download that succeeded, which may have been from an earlier URL.
    content: Option<Blob>,
    state: LinkState,
}

#[derive(Clone, Copy, PartialEq)]
enum LinkState {
    Due,
    Running,
    Done,
    Failed,
}

pub struct Download {
    pub object: Key,
    pub path: String,
    pub url: String,
}

impl Links {
    /// Takes an object as it is now, and gives it with all that has been downloaded for it so far.
    pub fn update(&mut self, key: &Key, object: LaidOut) -> Arc<Item> {
        let LaidOut { item, urls } = object;
        let (mut old_links, is_same_version) = match self.0.remove(key) {
            Some(old) => (old.links, old.item.version == item.version),
            None => (BTreeMap::new(), false),
        };
        if urls.is_empty() {
            return item;
        }

        let mut links = BTreeMap::new();
        for (path, url) in urls {
            let old = old_links.remove(&path);
            let state = match &old {
                Some(old)
                    if old.url == url && (is_same_version || old.state == LinkState::Running) =>
                {
                    old.state
                }
                _ => LinkState::Due,
            };
            let content = old.and_then(|old| old.content);
            links.insert(
                path,
                Link {
                    url,
                    content,
                    state,
                },
            );
        }
        let linked = LinkedObject { item, links };
        let complete = linked.with_downloads();
        self.0.insert(key.clone(), linked);
        complete
    }

    pub fn retain(&mut self, exists: impl Fn(&Key) -> bool) {
        self.0.retain(|key, _| exists(key));
    }

    pub fn refresh(&mut self, only_failed: bool) {
        for link in self
            .0
            .values_mut()
            .flat_map(|object| object.links.values_mut())
        {
            if link.state == LinkState::Failed || (link.state == LinkState::Done && !only_failed) {
                link.state = LinkState::Due;
            }
        }
    }

    /// Each counts as running until it is passed to [`Self::finish`].
    pub fn take_due(&mut self) -> Vec<Download> {
        let mut due = Vec::new();
        for (key, object) in &mut self.0 {
            for (path, link) in &mut object.links {
                if link.state == LinkState::Due {
                    link.state = LinkState::Running;
                    due.push(Download {
                        object: key.clone(),
                        path: path.clone(),
                        url: link.url.clone(),
                    });
                }
            }
        }
        due
    }

    /// `content` is `None` if the download failed. Gives the object if this has changed it.
    pub fn finish(&mut self, download: &Download, content: Option<Blob>) -> Option<Arc<Item>> {
        let object = self.0.get_mut(&download.object)?;
        let link = object.links.get_mut(&download.path)?;
        if link.url != download.url {
            return None;
        }
        let Some(content) = content else {
            link.state = LinkState::Failed;
            return None;
        };
        link.state = LinkState::Done;
        if link
            .content
            .as_ref()
            .is_some_and(|old| old.digest == content.digest)
        {
            return None;
        }
        link.content = Some(content);
        Some(object.with_downloads())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl LinkedObject {
    fn with_downloads(&self) -> Arc<Item> {
        let mut data = self.item.data.clone();
        for (path, link) in &self.links {
            if let Some(content) = &link.content {
                data.insert(path.clone(), content.clone());
            }
        }
        Arc::new(self.item.with_data(data))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(url: &str) -> LaidOut {
        LaidOut {
            item: Arc::new(Item::from_files(BTreeMap::new())),
            urls: [("file".to_owned(), url.to_owned())].into(),
        }
    }

    fn content(text: &str) -> Option<Blob> {
        Some(Blob::new(text.into()))
    }

    #[test]
    fn a_late_answer_from_an_earlier_url_is_dropped() {
        let mut links = Links::default();
        links.update(&Key::default(), object("old"));
        let old = links.take_due().remove(0);
        links.update(&Key::default(), object("new"));
        let new = links.take_due().remove(0);

        let item = links.finish(&new, content("new")).unwrap();
        assert_eq!(item.data["file"].bytes(), b"new");
        assert!(links.finish(&old, content("old")).is_none());
    }

    #[test]
    fn an_unchanged_object_is_downloaded_again_only_at_a_refresh() {
        let mut links = Links::default();
        links.update(&Key::default(), object("url"));
        let download = links.take_due().remove(0);
        links.finish(&download, content("1"));

        links.update(&Key::default(), object("url"));
        links.refresh(true);
        assert_eq!(links.take_due().len(), 0);
        links.refresh(false);
        assert_eq!(links.take_due().len(), 1);

        links.finish(&download, None);
        links.refresh(true);
        assert_eq!(links.take_due().len(), 1);
    }
}
