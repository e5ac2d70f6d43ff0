//! Reads the sidecar's own pod from the files of a downward API volume, which takes no right in the API.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use configurator_api::Labels;
use configurator_util::go;

use super::cache::OwnPod;
use crate::{local::DATA_LINK, options::Options};

#[derive(Debug, thiserror::Error)]
#[error(
    "--pod-info: cannot read {}: {cause}; mount a downwardAPI volume there, with the file {name} from the field metadata.{name}",
    .folder.join(name).display()
)]
pub struct PodInfoError {
    folder: PathBuf,
    name: &'static str,
    cause: io::Error,
}

pub fn read(folder: &Path, options: &Options) -> Result<OwnPod, PodInfoError> {
    let version = || fs::read_link(folder.join(DATA_LINK)).ok();
    loop {
        // The kubelet may swap all files meanwhile. New labels with the old mode would be a pod that never was.
        let before = version();
        let pod = read_files(folder, options);
        if version() == before {
            return pod;
        }
    }
}

fn read_files(folder: &Path, options: &Options) -> Result<OwnPod, PodInfoError> {
    let labels = read_file(folder, "labels", parse_map)?;
    let annotations = read_file(folder, "annotations", parse_map)?;
    Ok(OwnPod {
        pod: Arc::new(options.pod_with(labels)),
        uid: read_file(folder, "uid", parse_uid)?,
        mode: OwnPod::mode_in(&annotations),
        // In a pod that shares its processes, PID 1 is the sandbox's.
        is_isolated: std::process::id() == 1,
    })
}

fn read_file<T>(
    folder: &Path,
    name: &'static str,
    parse: fn(&str) -> io::Result<T>,
) -> Result<T, PodInfoError> {
    let text = fs::read_to_string(folder.join(name));
    text.and_then(|text| parse(&text))
        .map_err(|cause| PodInfoError {
            folder: folder.to_owned(),
            name,
            cause,
        })
}

/// The kubelet writes a line `key="value"` for each entry.
fn parse_map(text: &str) -> io::Result<Labels> {
    let mut entries = Labels::new();
    for (index, line) in text.lines().enumerate() {
        let Some((key, value)) = parse_entry(line) else {
            let number = index + 1;
            return Err(io::Error::other(format!(
                "line {number} is not KEY=\"VALUE\""
            )));
        };
        entries.insert(key.to_owned(), value);
    }
    Ok(entries)
}

fn parse_entry(line: &str) -> Option<(&str, String)> {
    let (key, quoted) = line.split_once('=')?;
    Some((key, go::unquote(quoted)?))
}

fn parse_uid(text: &str) -> io::Result<String> {
    let uid = text.trim();
    if uid.is_empty() || !uid.chars().all(|c| c.is_ascii_hexdigit() || c == '-') {
        return Err(io::Error::other("it holds no UID"));
    }
    Ok(uid.to_owned())
}
