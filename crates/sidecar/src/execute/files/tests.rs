use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use configurator_api::Blob;
use configurator_core::{Artifact, Content, Edit};
use inotify::{EventMask, Inotify, WatchMask};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::retry_on_intr,
};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::{MAX_RESERVED_BACKUPS, Swaps};

/// An app's folder `out`, and a state folder beside it.
struct Volume(TempDir);

impl Volume {
    fn new() -> Self {
        let volume = Self(tempfile::tempdir().unwrap());
        fs::create_dir(volume.out()).unwrap();
        volume
    }

    fn out(&self) -> PathBuf {
        self.0.path().join("out")
    }

    fn backups(&self) -> PathBuf {
        self.0.path().join("state/backups")
    }

    /// A sidecar that has just started.
    fn swaps(&self) -> Swaps {
        Swaps::new(Some(self.backups()))
    }

    fn write(&self, swaps: &mut Swaps, name: &str, content: &str, was_cut_short: bool) {
        let content = Content::File(Blob::new(content.into()));
        self.edit(swaps, self.out().join(name), content, was_cut_short);
    }

    fn edit(&self, swaps: &mut Swaps, path: PathBuf, content: Content, was_cut_short: bool) {
        let edit = Edit {
            root: self.out(),
            path,
            artifact: Some(Artifact::plain(content)),
            unknown: was_cut_short,
            creates_file: false,
            keeps_folders: false,
        };
        swaps.make(&edit).unwrap();
    }

    fn switch(&self, swaps: &mut Swaps, files: &[(&str, &str)], was_cut_short: bool) {
        let files: BTreeMap<String, Blob> = files
            .iter()
            .map(|&(name, content)| (name.to_owned(), Blob::new(content.into())))
            .collect();
        self.edit(swaps, self.out(), Content::Folder(files), was_cut_short);
    }

    /// Every entry but folders and `..data`, as `name=content`. A version's random name is given as `V`.
    fn contents(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for entry in WalkDir::new(self.out()) {
            let entry = entry.unwrap();
            if entry.path().is_dir() {
                continue;
            }
            let mut name = entry.relative_path().to_str().unwrap().to_owned();
            if name.starts_with("..version-") {
                name.replace_range(..name.find('/').unwrap(), "V");
            }
            let content = fs::read_to_string(entry.path()).unwrap();
            lines.push(format!("{name}={content}"));
        }
        lines.sort();
        lines
    }

    fn has_backups(&self) -> bool {
        fs::read_dir(self.backups()).is_ok_and(|mut entries| entries.next().is_some())
    }
}

/// Whether a watch on the file itself is told, with no step after `edit`, that it was deleted, and not that it moved.
fn is_seen_as_replaced(path: &Path, edit: impl FnOnce()) -> bool {
    let mut inotify = Inotify::init().unwrap();
    let mask = WatchMask::MOVE_SELF | WatchMask::DELETE_SELF;
    inotify.watches().add(path, mask).unwrap();
    edit();

    // The event comes when the file's last descriptor closes. A program that another test is starting holds a copy of
    // ours until its `exec`.
    let patience = Timespec {
        tv_sec: 60,
        tv_nsec: 0,
    };
    let mut watched = [PollFd::new(&inotify, PollFlags::IN)];
    if retry_on_intr(|| poll(&mut watched, Some(&patience))).unwrap() == 0 {
        return false;
    }
    let mut buffer = [0; 256];
    let mut events = inotify.read_events(&mut buffer).unwrap();
    events.next().unwrap().mask == EventMask::DELETE_SELF
}

#[test]
fn an_app_that_watches_its_file_sees_an_edit_and_its_undo_at_once() {
    let volume = Volume::new();
    let path = volume.out().join("app.conf");
    fs::write(&path, "old").unwrap();
    fs::set_permissions(&path, PermissionsExt::from_mode(0o640)).unwrap();
    let mut swaps = volume.swaps();

    assert!(is_seen_as_replaced(&path, || {
        volume.write(&mut swaps, "app.conf", "new", false);
    }));
    assert_eq!(volume.contents(), ["app.conf=new"]);
    assert!(is_seen_as_replaced(&path, || {
        assert!(!swaps.undo(false).unwrap());
    }));

    assert_eq!(volume.contents(), ["app.conf=old"]);
    assert_eq!(path.metadata().unwrap().mode() & 0o777, 0o640);
    assert!(!volume.has_backups());
}

#[test]
fn more_files_than_can_be_reserved_are_taken_back_with_or_without_a_state_folder() {
    let volume = Volume::new();
    let names: Vec<String> = (0..MAX_RESERVED_BACKUPS + 2)
        .map(|number| format!("file-{number}"))
        .collect();
    for name in &names {
        fs::write(volume.out().join(name), name).unwrap();
    }
    let before = volume.contents();

    for mut swaps in [volume.swaps(), Swaps::new(None)] {
        for name in &names {
            volume.write(&mut swaps, name, "new", false);
        }
        assert_eq!(volume.contents().len(), names.len());
        swaps.undo(false).unwrap();
        assert_eq!(volume.contents(), before);
    }
}

#[test]
fn the_last_good_file_comes_back_after_two_changes_that_were_cut_short() {
    let volume = Volume::new();
    fs::write(volume.out().join("conf"), "good").unwrap();
    volume.write(&mut volume.swaps(), "conf", "bad", false);
    volume.write(&mut volume.swaps(), "conf", "worse", true);

    let mut swaps = volume.swaps();
    volume.write(&mut swaps, "conf", "worst", true);
    swaps.undo(false).unwrap();

    assert_eq!(volume.contents(), ["conf=good"]);
    assert!(!volume.has_backups());
}

#[test]
fn a_backup_that_the_first_release_left_in_the_folder_is_moved_out_and_used() {
    let volume = Volume::new();
    let mut swaps = volume.swaps();
    let location = swaps.locate(&volume.out().join("conf"), &volume.out());
    fs::write(&location.path, "bad").unwrap();
    fs::write(location.legacy("old"), "good").unwrap();
    fs::write(location.legacy("new"), "ha").unwrap();

    volume.write(&mut swaps, "conf", "worse", true);
    assert_eq!(volume.contents(), ["conf=worse"]);

    swaps.undo(false).unwrap();
    assert_eq!(volume.contents(), ["conf=good"]);
}

#[test]
fn a_versioned_folder_holds_one_version_before_and_after_an_undo() {
    let volume = Volume::new();
    let mut swaps = volume.swaps();
    volume.switch(&mut swaps, &[("a", "1"), ("sub/b", "1")], false);
    swaps.keep();

    volume.switch(&mut swaps, &[("a", "2"), ("c", "2")], false);
    assert_eq!(volume.contents(), ["V/a=2", "V/c=2", "a=2", "c=2"]);

    swaps.undo(false).unwrap();
    assert_eq!(volume.contents(), ["V/a=1", "V/sub/b=1", "a=1"]);
    assert_eq!(fs::read(volume.out().join("sub/b")).unwrap(), b"1");
    assert!(!volume.has_backups());
}

#[test]
fn the_last_good_version_comes_back_after_a_switch_that_was_cut_short() {
    for good in [&[("a", "good"), ("b", "good")][..], &[]] {
        let volume = Volume::new();
        let mut swaps = volume.swaps();
        volume.switch(&mut swaps, good, false);
        swaps.keep();
        let before = volume.contents();
        let bad = [("a", "bad"), ("c", "bad")];
        volume.switch(&mut volume.swaps(), &bad, false);

        volume.switch(&mut swaps, &bad, true);
        assert_eq!(volume.contents(), ["V/a=bad", "V/c=bad", "a=bad", "c=bad"]);
        swaps.undo(false).unwrap();

        assert_eq!(volume.contents(), before);
        assert!(volume.out().join("..data").is_dir());
        assert!(!volume.has_backups());
    }
}

#[test]
fn a_backup_is_restored_at_start_with_no_other_edit() {
    for in_place in [false, true] {
        let volume = Volume::new();
        let path = volume.out().join("conf");
        fs::write(&path, "good").unwrap();
        volume.write(&mut volume.swaps(), "conf", "bad", false);
        let inode = path.metadata().unwrap().ino();

        volume
            .swaps()
            .restore_backup(&path, &path, in_place)
            .unwrap();

        assert_eq!(volume.contents(), ["conf=good"]);
        assert_eq!(path.metadata().unwrap().ino() == inode, in_place);
        assert!(!volume.has_backups());
    }
}

#[test]
fn an_old_version_is_restored_at_start_unless_the_switch_was_kept() {
    let volume = Volume::new();
    let restore = || {
        let folder = volume.out();
        volume
            .swaps()
            .restore_backup(&folder, &folder, false)
            .unwrap();
    };
    let mut swaps = volume.swaps();
    volume.switch(&mut swaps, &[("a", "first")], false);
    swaps.keep();
    volume.switch(&mut swaps, &[("a", "good"), ("sub/b", "good")], false);
    swaps.keep();
    let good = volume.contents();
    restore();
    assert_eq!(volume.contents(), good);

    volume.switch(&mut volume.swaps(), &[("a", "bad"), ("c", "bad")], false);
    restore();
    assert_eq!(volume.contents(), good);
    assert!(!volume.has_backups());
}

#[test]
fn a_script_can_be_run_as_soon_as_it_is_written_while_another_thread_starts_programs() {
    let volume = Volume::new();
    let mut artifact = Artifact::plain(Content::File(Blob::new("#!/bin/sh".into())));
    artifact.mode = 0o755;
    let edit = Edit {
        root: volume.out(),
        path: volume.out().join("script"),
        artifact: Some(artifact),
        unknown: false,
        creates_file: false,
        keeps_folders: false,
    };
    // Each folder that is searched in vain delays the program's `exec`.
    let long_search = format!("{}/bin", "/nowhere:".repeat(2000));

    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for _ in 0..100 {
                Swaps::new(None).make(&edit).unwrap();
                assert!(Command::new(&edit.path).status().unwrap().success());
            }
        });
        while !writer.is_finished() {
            Command::new("true")
                .env("PATH", &long_search)
                .status()
                .unwrap();
        }
    });
}
