//! Remembers what editing a file gave, so that it is parsed only when it or one of its keys has changed.
//!
//! Each round of a service's loop asks what its files should hold, and nearly always with the same inputs.

use std::{
    collections::{BTreeMap, VecDeque},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use configurator_api::Scalar;
use configurator_config::{FileOwner, KeyEdit};
use configurator_util::digest::Digest;

use crate::{
    applied::EditedKey,
    artifact::Content,
    copied_file::{CopyBase, SetKey},
    edited_file::{DesiredKey, EditedFile},
    failure::Failure,
    inputs::ExistingFile,
    resolved::Winner,
};

/// Enough for what is applied, for a change that is being retried, and for what follows that change.
const MAX_ANSWERS_PER_FILE: usize = 4;

type Answer = Result<EditedFile, Failure>;

/// It changes no decision. Its clones share their content.
#[derive(Clone, Default)]
pub struct EditCache(Arc<Mutex<Answers>>);

#[derive(Default)]
struct Answers {
    /// The one that was used last is at the back.
    by_path: BTreeMap<PathBuf, VecDeque<(Question, Answer)>>,
    #[cfg(test)]
    misses: usize,
}

/// All that the edit of a file depends on.
#[derive(Clone, PartialEq)]
pub(super) struct Question {
    content: Digest,
    attributes: (u32, FileOwner),
    base: Option<(Option<Digest>, Vec<SetKey>)>,
    /// Each parameter's name, edit, winner and default.
    desired: Vec<(String, KeyEdit, Winner, Option<Scalar>)>,
    applied: Vec<EditedKey>,
}

impl Question {
    pub fn new(
        file: &ExistingFile,
        base: Option<&CopyBase>,
        desired: &[&DesiredKey<'_>],
        applied: &[&EditedKey],
    ) -> Self {
        let base = base.map(|base| {
            let content = base.content.as_ref().ok();
            (content.map(|blob| blob.digest), base.other_keys.clone())
        });
        let desired = desired.iter().map(|key| {
            (
                key.parameter.to_owned(),
                key.edit.clone(),
                key.winner.clone(),
                key.default.cloned(),
            )
        });
        Self {
            content: file.content.digest,
            attributes: (file.mode, file.owner),
            base,
            desired: desired.collect(),
            applied: applied.iter().map(|&key| key.clone()).collect(),
        }
    }

    /// The question that follows once `edited` is written and recorded, and its answer: the file is as it should be.
    fn after(&self, edited: &EditedFile) -> Option<(Self, Answer)> {
        let Content::File(content) = &edited.artifact.content else {
            return None;
        };
        let question = Self {
            content: content.digest,
            applied: edited.keys.clone(),
            ..self.clone()
        };
        let mut unchanged = edited.clone();
        unchanged.artifact.edited_from = Some(content.digest);
        Some((question, Ok(unchanged)))
    }
}

impl EditCache {
    pub(super) fn get_or_edit(
        &self,
        path: &Path,
        file: &ExistingFile,
        question: Question,
        edit: impl FnOnce() -> Answer,
    ) -> Answer {
        let mut cache = self.lock();
        let mut answers = cache.by_path.remove(path).unwrap_or_default();
        answers.retain(|(asked, _)| asked.content == question.content);

        let known = answers.iter().position(|(asked, _)| *asked == question);
        let mut answer = match known.and_then(|index| answers.remove(index)) {
            Some((_, answer)) => answer,
            None => {
                #[cfg(test)]
                {
                    cache.misses += 1;
                }
                edit()
            }
        };
        if let Ok(edited) = &mut answer {
            if !edited.differs() {
                // An idle sidecar then has the file in memory only once.
                edited.artifact.content = Content::File(file.content.clone());
            }
            if edited.differs() || edited.keys != question.applied {
                answers.extend(question.after(edited));
            }
        }
        answers.push_back((question, answer.clone()));
        answers.drain(..answers.len().saturating_sub(MAX_ANSWERS_PER_FILE));
        cache.by_path.insert(path.to_owned(), answers);
        answer
    }

    /// Frees what is known of a file in which no key is set.
    pub(super) fn forget(&self, path: &Path) {
        self.lock().by_path.remove(path);
    }

    /// How often a file has been parsed and edited.
    #[cfg(test)]
    pub(super) fn misses(&self) -> usize {
        self.lock().misses
    }

    fn lock(&self) -> MutexGuard<'_, Answers> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
