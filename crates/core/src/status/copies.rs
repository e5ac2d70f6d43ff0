//! Says what the base of a copy keeps from being in effect.

use super::view::StatusView;
use crate::{
    edited_file::edit_all_even_if_paused,
    reason::{Explanation, Reason},
};

impl StatusView<'_> {
    /// The copies that do not follow their base.
    pub fn copy_failures(&self) -> Vec<Explanation> {
        let mut failures = Vec::new();
        for (path, base) in &self.inputs.bases {
            if let Err(problem) = &base.content {
                let message = format!("{} is not kept up to date: {problem}", path.display());
                failures.push(Reason::WriteFailed.because(message));
            }
        }
        failures
    }

    /// Why the key of one of these parameters, which were applied, is no longer in its copy.
    pub fn why_left_out_of_copy(&self, names: &[&String]) -> Option<Explanation> {
        if self.inputs.bases.is_empty() {
            return None;
        }
        // A copy follows its base also while the pod is paused, when the diff has no edited files.
        let when_paused =
            self.state.desired.is_paused().then(|| {
                edit_all_even_if_paused(&self.diff.current, self.state.context(self.inputs))
            });
        let files = when_paused
            .as_ref()
            .unwrap_or(&self.diff.current_files.edited);
        names.iter().find_map(|&name| {
            let path = &self
                .state
                .service()
                .parameter(name)
                .ok()?
                .edit
                .as_ref()?
                .path;
            self.inputs.bases.get(path)?;
            let failure = match files.get(path)? {
                Ok(edited) => edited.left_out.get(name)?,
                Err(failure) => failure,
            };
            Some(Reason::WriteFailed.because(format_args!("{name} is not in effect: {failure}")))
        })
    }

    /// Whether a base takes a key of this Generic again, which has yet to be written and loaded.
    pub fn has_key_to_put_back(&self, uid: &str) -> bool {
        self.inputs.bases.keys().any(|path| {
            let Some(Ok(edited)) = self.diff.current_files.edited.get(path) else {
                return false;
            };
            let recorded = self.state.applied.files.keys_in(path);
            let expected = edited.keys.iter().filter(|key| key.owner == uid);
            expected.count() > recorded.filter(|key| key.owner == uid).count()
        })
    }
}
