//! Asks a pod which keys of which files a change edits, and makes a unified diff of that.

use std::{
    collections::BTreeMap,
    path::{Component, Path},
    time::Duration,
};

use anyhow::{Result, anyhow, bail};
use configurator_api::{
    Generic, Scalar,
    generic::PodSelector,
    reading::{FileEdit, ReadingRequest},
    report::ServiceReport,
};

use crate::{cluster::Cluster, live_index::LiveIndex, readings::send_and_wait};

/// One answer is enough, and the others are for a sidecar that is down or old.
const MAX_ASKED_PODS: usize = 3;
const TIMEOUT: Duration = Duration::from_secs(10);

/// From one pod.
pub struct Answer {
    /// Empty if the change edits no key.
    pub edits: Vec<FileEdit>,
    /// The change's values in their parameters' own types, which decide how a file spells them.
    pub typed_values: BTreeMap<String, Scalar>,
}

pub async fn ask(cluster: &Cluster, live: &mut LiveIndex, generic: &Generic) -> Result<Answer> {
    let unknown = |cause| anyhow!("cannot tell whether it edits a file, since {cause}");
    let service = generic.service.as_deref().unwrap_or_default();
    let asked: Vec<String> = answerers(live, generic)
        .map(|(pod, _service)| pod.to_owned())
        .take(MAX_ASKED_PODS)
        .collect();
    if asked.is_empty() {
        return Err(unknown("it reaches no pod that can be asked"));
    }
    let request = ReadingRequest {
        pods: PodSelector {
            pod_names: Some(asked.into()),
            ..PodSelector::default()
        },
        parameters: [(service.to_owned(), Default::default())].into(),
        values: generic.parameters.iter().flatten().cloned().collect(),
        ..ReadingRequest::default()
    };
    let freshness = send_and_wait(cluster, live, &request, TIMEOUT).await;
    if freshness.is_forbidden {
        return Err(unknown("asking a pod takes the right to create Generics"));
    }

    let answer = answerers(live, generic).find_map(|(_pod, report)| {
        let mut edits = report.readings.as_ref()?.edits.clone();
        edits.retain(|edit| Some(&edit.request) == freshness.request.as_ref());
        (!edits.is_empty()).then_some((report, edits))
    });
    let Some((report, mut edits)) = answer else {
        return Err(unknown(
            "no pod has said so; the sidecars may be down, or they or the ConfigReport CRD too old",
        ));
    };
    edits.retain(|edit| !edit.keys.is_empty());

    let mut typed_values = BTreeMap::new();
    for (name, value) in &request.values {
        let typed = report
            .find_schema(name)
            .and_then(|schema| schema.domain.accept(value).ok());
        typed_values.extend(typed.map(|typed| (name.clone(), typed)));
    }
    Ok(Answer {
        edits,
        typed_values,
    })
}

/// The Generic's pods that can answer, each with its name.
fn answerers<'a>(
    live: &'a LiveIndex,
    generic: &'a Generic,
) -> impl Iterator<Item = (&'a str, &'a ServiceReport)> {
    live.index.all_pods().into_iter().filter_map(|pod| {
        let service = pod.service(generic.service.as_ref().ok()?)?;
        let is_selected = generic
            .selector
            .as_ref()
            .ok()?
            .matches(pod.name, pod.labels);
        (is_selected && service.readings.is_some()).then_some((pod.name, service))
    })
}

impl Answer {
    /// The only one, or else the one whose file has the same name.
    pub fn edit_for(&self, file: &Path) -> Result<&FileEdit> {
        let mut edits: Vec<_> = self.edits.iter().collect();
        if edits.len() > 1 {
            edits.retain(|edit| Path::new(&edit.path).file_name() == file.file_name());
        }
        if let [edit] = edits[..] {
            return Ok(edit);
        }
        let paths: Vec<&str> = self.edits.iter().map(|edit| edit.path.as_str()).collect();
        bail!(
            "cannot tell which file {} is a copy of; give it the name of one of {}",
            file.display(),
            paths.join(", ")
        )
    }
}

/// Without context lines. Empty if the file has the values already.
///
/// A pod can write anything into its report, so each of its lines is given its sign here, and none is taken as it is.
pub fn as_reported(edit: &FileEdit) -> Result<String> {
    let refuse = |cause: &str| {
        let keys: Vec<String> = edit.keys.iter().map(|key| key.key.join(".")).collect();
        anyhow!(
            "There is no diff for {} in {}: {cause}. Give --file with your copy of it.",
            keys.join(", "),
            edit.path
        )
    };
    if let Some(message) = &edit.message {
        return Err(refuse(message));
    }
    if edit.hunks.is_empty() {
        return Ok(String::new());
    }

    let path = header_path(Path::new(&edit.path));
    let mut text = format!("--- a/{path}\n+++ b/{path}\n");
    let (mut all_removed, mut all_added) = (0, 0);
    for hunk in &edit.hunks {
        let [removed, added] = [&hunk.removed, &hunk.added].map(|lines| lines.lines().count());
        let before = hunk.after as usize;
        let new_before = (before + all_added).saturating_sub(all_removed);
        text += &format!(
            "@@ -{} +{} @@\n",
            range(before, removed),
            range(new_before, added)
        );
        text += &signed('-', &hunk.removed);
        text += &signed('+', &hunk.added);
        all_removed += removed;
        all_added += added;
    }
    let acts_on_terminal = |letter: char| letter.is_control() && !"\t\r\n".contains(letter);
    if text.contains(acts_on_terminal) || edit.path.contains(char::is_control) {
        return Err(refuse("it has a control character"));
    }
    Ok(text)
}

/// An empty range names the line before it.
fn range(lines_before: usize, count: usize) -> String {
    format!("{},{count}", lines_before + count.min(1))
}

fn signed(sign: char, lines: &str) -> String {
    let mut text = String::new();
    for line in lines.split_inclusive('\n') {
        text.push(sign);
        text += line;
        if !line.ends_with('\n') {
            text += "\n\\ No newline at end of file\n";
        }
    }
    text
}

/// Relative, and with `/` on any system. As in Git's diffs, a tab ends a name that has a space.
pub fn header_path(path: &Path) -> String {
    let mut parts = Vec::new();
    for component in path.components() {
        if let Component::Normal(part) = component {
            parts.push(part.to_string_lossy());
        }
    }
    let mut path = parts.join("/");
    if path.contains(' ') {
        path.push('\t');
    }
    path
}
