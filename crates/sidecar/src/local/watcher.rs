//! Keeps a set of inotify watches, and passes on the events that matter.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    io::{self, ErrorKind},
    path::PathBuf,
};

use futures::TryStreamExt;
use inotify::{EventMask, EventOwned, EventStream, Inotify, WatchDescriptor, WatchMask};

use super::{
    scan::Interest,
    walk::{DATA_LINK, is_internal},
};

const BUFFER_BYTES: usize = 4096;

/// Which file an event is about: a watch, and for a folder's watch a name in it.
pub type FileKey = (i32, Option<OsString>);

#[derive(Clone, Copy, PartialEq)]
pub enum Activity {
    /// It was written to, and its writer has not closed it yet.
    Writing,
    Done,
}

pub struct Watcher {
    events: EventStream<Vec<u8>>,
    interests: BTreeMap<WatchDescriptor, BTreeSet<Interest>>,
}

impl Watcher {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            events: Inotify::init()?.into_event_stream(vec![0; BUFFER_BYTES])?,
            interests: BTreeMap::new(),
        })
    }

    /// Replaces the watches. It fails only if the node has none left to give.
    pub fn watch_only(&mut self, wanted: BTreeSet<(PathBuf, Interest)>) -> io::Result<()> {
        let mut watches = self.events.watches();
        let previous = std::mem::take(&mut self.interests);
        for (path, interest) in wanted {
            match watches.add(path, mask(&interest)) {
                Ok(watch) => {
                    self.interests.entry(watch).or_default().insert(interest);
                }
                Err(error) if error.kind() == ErrorKind::StorageFull => {
                    return Err(io::Error::other("too many watches"));
                }
                // The path has just gone, or cannot be read, and whoever reads it will say so.
                Err(_) => {}
            }
        }
        for watch in previous.into_keys() {
            if !self.interests.contains_key(&watch) {
                // This fails for a path that went, whose watch has gone with it.
                let _ = watches.remove(watch);
            }
        }
        Ok(())
    }

    /// Waits for an event that matters. It is safe to cancel.
    pub async fn next_event(&mut self) -> io::Result<(FileKey, Activity)> {
        while let Some(event) = self.events.try_next().await? {
            if self.matters(&event) {
                return Ok(describe(event));
            }
        }
        Err(ErrorKind::UnexpectedEof.into())
    }

    fn matters(&self, event: &EventOwned) -> bool {
        let Some(interests) = self.interests.get(&event.wd) else {
            return event.mask.contains(EventMask::Q_OVERFLOW);
        };
        let Some(name) = &event.name else {
            return true;
        };
        if is_internal(name.as_encoded_bytes()) {
            return name == DATA_LINK;
        }
        interests.contains(&Interest::Everything)
            || interests.contains(&Interest::Name(name.to_owned()))
    }
}

fn mask(interest: &Interest) -> WatchMask {
    let entries = WatchMask::CREATE | WatchMask::DELETE | WatchMask::MOVE;
    let itself = WatchMask::DELETE_SELF | WatchMask::MOVE_SELF;
    // One folder can be watched for several interests, whose masks must add up.
    let options = WatchMask::MASK_ADD | WatchMask::EXCL_UNLINK;
    let common = entries | itself | options | WatchMask::CLOSE_WRITE | WatchMask::ATTRIB;
    match interest {
        Interest::Everything => common | WatchMask::MODIFY,
        // Each line of a log beside the file would wake us. The file's own watch tells of writes to it.
        Interest::Name(_) => common,
    }
}

fn describe(event: EventOwned) -> (FileKey, Activity) {
    let key = (event.wd.get_watch_descriptor_id(), event.name);
    if event.mask.contains(EventMask::MODIFY) {
        (key, Activity::Writing)
    } else {
        (key, Activity::Done)
    }
}
