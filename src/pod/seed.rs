//! `configurator seed`, which an injected pod runs from the app's image.

use std::{
    fs::{self, File, Metadata},
    io::{self, ErrorKind},
    os::unix::fs::{MetadataExt, lchown, symlink},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Error, Result, anyhow};
use configurator_util::console::complain;

use super::Exit;

/// A file gets its name only when it is whole, so that a later run does not keep half of one.
const TEMPORARY: &str = ".configurator.new";

/// Copy an image's folders into the volumes that will be mounted over them. Existing files are kept
#[derive(clap::Args)]
#[command(after_help = "Example:\n  configurator seed --into /configurator-seed /etc/nginx/conf.d")]
pub struct Args {
    /// Where the volumes are mounted: /etc/app is copied to DIR/etc/app
    #[arg(long, value_name = "DIR")]
    into: PathBuf,
    /// The folders to copy. Missing ones are skipped
    #[arg(required = true)]
    folders: Vec<PathBuf>,
}

impl Args {
    pub fn run(self) -> Exit {
        for folder in &self.folders {
            let volume = self.into.join(folder.strip_prefix("/").unwrap_or(folder));
            copy_entries(folder, &volume)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn copy_entries(from: &Path, to: &Path) -> Result<()> {
    let failed = |error| cannot_copy(from, to, error);
    let Some(entries) = if_readable(from, fs::read_dir(from)).map_err(failed)? else {
        return Ok(());
    };
    for entry in entries {
        let name = entry.map_err(failed)?.file_name();
        copy(&from.join(&name), &to.join(&name))?;
    }
    Ok(())
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    let failed = |error| cannot_copy(from, to, error);
    let Some(original) = if_readable(from, from.symlink_metadata()).map_err(failed)? else {
        return Ok(());
    };
    match to.symlink_metadata() {
        // An earlier run may have been stopped within it.
        Ok(existing) if existing.is_dir() && original.is_dir() => copy_entries(from, to),
        Ok(_) => Ok(()),
        Err(_) if original.is_dir() => {
            fs::create_dir(to).map_err(failed)?;
            copy_entries(from, to)?;
            keep_access(to, &original).map_err(failed)
        }
        Err(_) if original.is_symlink() => copy_link(from, to).map_err(failed),
        Err(_) if original.is_file() => copy_file(from, to, &original).map_err(failed),
        // A socket, a pipe or a device has no content.
        Err(_) => Ok(()),
    }
}

fn copy_link(from: &Path, to: &Path) -> io::Result<()> {
    symlink(fs::read_link(from)?, to)
}

fn copy_file(from: &Path, to: &Path, original: &Metadata) -> io::Result<()> {
    let Some(mut reader) = if_readable(from, File::open(from))? else {
        return Ok(());
    };
    let temporary = to.with_file_name(TEMPORARY);
    if temporary.exists() {
        fs::remove_file(&temporary)?;
    }
    let mut writer = File::create_new(&temporary)?;
    io::copy(&mut reader, &mut writer)?;
    writer.set_modified(original.modified()?)?;
    keep_access(&temporary, original)?;
    fs::rename(&temporary, to)
}

/// If this user may not chown, the copy stays this user's, which is also the app's user.
fn keep_access(copy: &Path, original: &Metadata) -> io::Result<()> {
    fs::set_permissions(copy, original.permissions())?;
    match lchown(copy, Some(original.uid()), Some(original.gid())) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(()),
        result => result,
    }
}

/// Skips what this user cannot read. The app could not read it either, so it must not keep the pod from starting.
fn if_readable<T>(path: &Path, result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            complain(&format!("warning: {} is left out: {error}", path.display()));
            Ok(None)
        }
        result => result.map(Some),
    }
}

fn cannot_copy(from: &Path, to: &Path, error: io::Error) -> Error {
    anyhow!(
        "cannot copy {} to {}: {error}",
        from.display(),
        to.display()
    )
}
