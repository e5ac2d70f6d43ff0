//! `--file`: edits the user's own copy of a file as a sidecar would, in memory, and makes a diff of that.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Result, anyhow, bail};
use configurator_api::{Scalar, reading::FileEdit};
use configurator_config::{
    KeyEdit,
    formats::{Edited, Format, Key, MAX_FILE_BYTES},
};
use configurator_util::text::quoted;
use similar::TextDiff;

use super::{
    diff::header_path,
    embedded::{self, Holding, has_yaml_name},
    tell,
};

/// Empty if the file has the values already.
pub fn diff(file: &Path, edit: &FileEdit, values: &BTreeMap<String, Scalar>) -> Result<String> {
    let name = file.display();
    let cannot_read = |error| anyhow!("cannot read {name}: {error}");
    let metadata = fs::metadata(file).map_err(cannot_read)?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES as u64 {
        bail!("{name} must be a regular file of at most 4 MiB");
    }
    let old = fs::read_to_string(file).map_err(cannot_read)?;
    let change = Change { edit, values };
    let new = change
        .apply(file, &old)
        .map_err(|error| anyhow!("cannot edit {name}: {error}"))?;
    if new == old {
        return Ok(String::new());
    }

    // `git apply` and `patch` take a path from the current folder, and follow no link.
    let target = fs::canonicalize(file).map_err(cannot_read)?;
    let here = fs::canonicalize(".")?;
    let relative = target.strip_prefix(here).unwrap_or_else(|_| {
        tell(&format!(
            "warning: `git apply` will not find {name}, which is outside this folder; run `export` from a folder above it"
        ));
        &target
    });
    let path = header_path(relative);
    let diff = TextDiff::from_lines(&old, &new);
    let (from, to) = (format!("a/{path}"), format!("b/{path}"));
    Ok(diff.unified_diff().header(&from, &to).to_string())
}

pub struct Change<'a> {
    pub edit: &'a FileEdit,
    /// By parameter.
    pub values: &'a BTreeMap<String, Scalar>,
}

impl Change<'_> {
    /// Most formats take a new key at the end of nearly any text, so this must tell by itself that `file` is another one.
    pub fn apply(&self, file: &Path, text: &str) -> Result<String> {
        let in_pod = Path::new(&self.edit.path);
        let name = in_pod.file_name().unwrap_or_default().to_string_lossy();
        let format = self.format()?;
        let is_namesake = file.file_name() == in_pod.file_name();

        if has_yaml_name(file) {
            let is_other_format = !matches!(format, Format::Yaml | Format::Json | Format::Jsonc);
            let stem = file.file_stem().unwrap_or_default();
            let is_chart_values = stem.to_string_lossy().contains("values");
            match embedded::find(text, &name)? {
                Holding::Block(block) => {
                    let edited = self.set_keys(format, &block.text).map_err(|error| {
                        anyhow!("in its {name}, counting from that block's first line: {error}")
                    })?;
                    return Ok(block.replace(text, &String::from_utf8(edited.file)?));
                }
                Holding::Nothing if is_namesake || !(is_other_format || is_chart_values) => {}
                Holding::Nothing | Holding::OutOfReach => {
                    return Err(self.not_a_copy(&format!("it has no block `{name}: |`")));
                }
            }
        }

        let edited = self.set_keys(format, text)?;
        let has_a_key = edited.originals.iter().any(|key| key.value().is_some());
        if !is_namesake && !has_a_key && self.lacks_the_replaced_lines(text) {
            return Err(self.not_a_copy("it lacks the keys that the pod's file has"));
        }
        Ok(String::from_utf8(edited.file)?)
    }

    fn format(&self) -> Result<Format> {
        self.edit.format.parse().map_err(|_| {
            anyhow!(
                "the pod edits it as {}, which this version does not know; upgrade the command line",
                quoted(&self.edit.format)
            )
        })
    }

    fn keys(&self) -> impl Iterator<Item = (&[String], &Scalar)> {
        let keys = self.edit.keys.iter();
        keys.filter_map(|key| Some((&key.key[..], self.values.get(&key.parameter)?)))
    }

    fn set_keys(&self, format: Format, text: &str) -> Result<Edited> {
        let in_pod = KeyEdit {
            path: self.edit.path.clone().into(),
            from: None,
            format,
            key: Vec::new(),
            in_place: false,
        };
        let mut keys = Vec::new();
        for (parts, value) in self.keys() {
            let original = None;
            keys.push((Key { parts, original }, value));
        }
        Ok(in_pod.editor().set_all(text.as_bytes(), &keys)?)
    }

    /// False if the change only adds lines to the pod's file, or the pod withholds them.
    fn lacks_the_replaced_lines(&self, text: &str) -> bool {
        let hunks = self.edit.hunks.iter();
        let replaced: Vec<&str> = hunks.flat_map(|hunk| hunk.removed.lines()).collect();
        !replaced.is_empty() && !replaced.iter().any(|line| text.contains(line.trim()))
    }

    fn not_a_copy(&self, sign: &str) -> anyhow::Error {
        let assignments: Vec<String> = self
            .keys()
            .map(|(parts, value)| format!("{}={value}", parts.join(".")))
            .collect();
        anyhow!(
            "it is no copy of {}, and {sign}; set {} by hand, in what that file is made from",
            self.edit.path,
            assignments.join(" ")
        )
    }
}
