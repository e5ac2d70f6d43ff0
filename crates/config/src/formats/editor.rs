//! Reads, sets and restores many keys of one file, which is parsed a fixed number of times.

use std::{
    cell::LazyCell,
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use configurator_api::Scalar;

use super::{
    Format, FormatError, OriginalKey,
    detect::{self, Hint},
    document::{Addition, Found, Removal},
    lines,
    original::State,
    reader::Reader,
    splice::{self, Splice},
};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Edits the keys of one file. [`crate::KeyEdit::editor`] makes it.
#[derive(Clone, Copy, Debug)]
pub struct Editor {
    format: Format,
    hint: Hint,
}

/// A key of the file.
#[derive(Clone, Copy, Debug)]
pub struct Key<'a> {
    pub parts: &'a [String],
    /// Given if the key is set already. It tells how the file was read then, and so where the key is.
    pub original: Option<&'a OriginalKey>,
}

#[derive(Debug)]
pub struct Edited {
    pub file: Vec<u8>,
    /// What undoes each key, in the order of the keys. It replaces the original that was given.
    pub originals: Vec<OriginalKey>,
}

impl Editor {
    pub(crate) fn new(format: Format, path: &Path) -> Self {
        let hint = Hint::new(format, path);
        Self { format, hint }
    }

    /// The value of each key, without quotes or escapes.
    pub fn get_all(self, file: &[u8], keys: &[Key]) -> Vec<Result<Option<String>, FormatError>> {
        let (_, text) = split_byte_order_mark(file);
        let value = |found: Found| found.effective().map(|last| last.value.clone());
        let found = self.find_all(text, keys).into_iter();
        found.map(|found| found.map(value)).collect()
    }

    /// What would give each key the text that it has in `file`.
    pub fn originals(self, file: &[u8], keys: &[Key]) -> Result<Vec<OriginalKey>, FormatError> {
        let (_, text) = split_byte_order_mark(file);
        let reader = self.reader(text, keys);
        let document = reader.parse(text, &parts_of(keys))?;
        let mut originals = Vec::new();
        for key in keys {
            let found = document.find(key.parts)?;
            originals.push(OriginalKey::new(text, &found, self.format, reader.dialect));
        }
        Ok(originals)
    }

    /// `file` with each key set to its value.
    pub fn set_all(self, file: &[u8], values: &[(Key, &Scalar)]) -> Result<Edited, FormatError> {
        let (mark, text) = split_byte_order_mark(file);
        // A key that was set under other rules stays as it is while it has its value. Otherwise it starts afresh.
        let mut originals = self.originals_to_leave(text, values);
        let mut undone = Vec::new();
        let mut to_set = Vec::new();
        for (&(mut key, value), left) in values.iter().zip(&originals) {
            if left.is_some() {
                continue;
            }
            if self.is_outdated(key) {
                undone.push(key);
                key.original = None;
            }
            to_set.push((key, value));
        }
        let mut text = self.restore(text, &undone)?;
        let mut taken = self.set(&mut text, &to_set)?.into_iter();
        for original in originals.iter_mut().filter(|original| original.is_none()) {
            *original = taken.next();
        }
        Ok(Edited {
            file: [mark, &text].concat(),
            originals: originals.into_iter().flatten().collect(),
        })
    }

    /// `file` with each key as it was when its original was taken. A key without an original is left alone.
    pub fn restore_all(self, file: &[u8], keys: &[Key]) -> Result<Vec<u8>, FormatError> {
        let (mark, text) = split_byte_order_mark(file);
        Ok([mark, &self.restore(text, keys)?].concat())
    }

    /// Whether `key` was set by an earlier release, or when the config named another format.
    fn is_outdated(self, key: Key) -> bool {
        key.original
            .is_some_and(|original| original.format() != Some(self.format))
    }

    /// The original of each outdated key that needs no change.
    fn originals_to_leave(
        self,
        text: &[u8],
        values: &[(Key, &Scalar)],
    ) -> Vec<Option<OriginalKey>> {
        let mut left = vec![None; values.len()];
        let outdated: Vec<usize> = (0..values.len())
            .filter(|&index| self.is_outdated(values[index].0))
            .collect();
        let keys: Vec<Key> = outdated.iter().map(|&index| values[index].0).collect();
        let mut afresh = keys.clone();
        afresh.iter_mut().for_each(|key| key.original = None);
        let then = self.find_all(text, &keys);
        let now = self.find_all(text, &afresh);
        for ((index, then), now) in outdated.into_iter().zip(then).zip(now) {
            let (key, value) = values[index];
            // Whoever names a new format wants the value written for it.
            let earlier_format = key.original.and_then(OriginalKey::format);
            let has_same_format = earlier_format.is_none() && self.format == self.format.family();
            if holds(then, value) && (has_same_format || holds(now, value)) {
                left[index] = key.original.cloned();
            }
        }
        left
    }

    /// The reader for new edits. Keys that are set already pin it, so that no value can change how the file is read.
    fn reader(self, text: &[u8], keys: &[Key]) -> Reader {
        let mut originals = keys.iter().filter_map(|key| key.original);
        let pinned = originals.find_map(|original| original.dialect_for(self.format));
        let detect = || detect::dialect(self.format, self.hint, text, &parts_of(keys));
        Reader::current(pinned.unwrap_or_else(detect))
    }

    /// The indices of the keys that each reader finds.
    fn by_reader(self, text: &[u8], keys: &[Key]) -> BTreeMap<Reader, Vec<usize>> {
        let for_new_keys = LazyCell::new(|| self.reader(text, keys));
        let by_headers = LazyCell::new(|| detect::ini_by_headers(text));
        let mut groups: BTreeMap<Reader, Vec<usize>> = BTreeMap::new();
        for (index, key) in keys.iter().enumerate() {
            let reader = match key.original {
                Some(original) => {
                    original.reader(self.format, || detect::legacy_ini(*by_headers, key.parts))
                }
                None => *for_new_keys,
            };
            groups.entry(reader).or_default().push(index);
        }
        groups
    }

    fn find_all(self, text: &[u8], keys: &[Key]) -> Vec<Result<Found, FormatError>> {
        let mut found = BTreeMap::new();
        for (reader, indices) in self.by_reader(text, keys) {
            let parts: Vec<_> = indices.iter().map(|&index| keys[index].parts).collect();
            let document = reader.parse(text, &parts);
            for (index, key) in indices.into_iter().zip(parts) {
                let result = match &document {
                    Ok(document) => document.find(key),
                    Err(error) => Err(error.clone()),
                };
                found.insert(index, result);
            }
        }
        found.into_values().collect()
    }

    /// Sets keys of which none is outdated, and gives their originals.
    fn set(
        self,
        text: &mut Vec<u8>,
        values: &[(Key, &Scalar)],
    ) -> Result<Vec<OriginalKey>, FormatError> {
        if values.is_empty() {
            return Ok(Vec::new());
        }
        let keys: Vec<Key> = values.iter().map(|(key, _)| *key).collect();
        for key in &keys {
            self.format.check_key(key.parts)?;
        }
        let reader = self.reader(text, &keys);
        let document = reader.parse(text, &parts_of(&keys))?;
        // A block that someone added since must not hold up the undo of another key, which sets these again.
        let is_in_effect = |(key, value): &(Key, &Scalar)| {
            key.original.is_some() && holds(document.find(key.parts), value)
        };
        if !values.iter().all(is_in_effect) {
            document.check_structure()?;
        }

        let mut originals = Vec::new();
        let mut splices = Vec::new();
        let mut additions = Vec::new();
        for &(key, value) in values {
            let found = document.find(key.parts)?;
            originals.push(match key.original {
                Some(original) => original.clone(),
                None => OriginalKey::new(text, &found, self.format, reader.dialect),
            });
            let write = || document.write_value(key.parts, value);
            match found.effective() {
                Some(last) if last.holds(value) => {}
                Some(last) => {
                    let was_added = key
                        .original
                        .is_some_and(|original| original.value().is_none());
                    if !was_added {
                        document.check_replacement(key.parts, value)?;
                    }
                    splices.push(Splice::replace(last.after_key.clone(), write()?));
                }
                None => additions.push(Addition {
                    key: key.parts,
                    after_key: write()?,
                }),
            }
        }
        splices.extend(document.add(&additions)?);
        drop(document);

        let edited = splice::apply(text, splices)?;
        check_read_back(reader, &edited, values)?;
        *text = edited;
        Ok(originals)
    }

    fn restore(self, text: &[u8], keys: &[Key]) -> Result<Vec<u8>, FormatError> {
        let mut keys = keys.to_vec();
        keys.retain(|key| key.original.is_some());
        let mut restored = text.to_vec();
        // The current rules come last in the map, and their edits were made last.
        for (reader, indices) in self.by_reader(text, &keys).into_iter().rev() {
            let group: Vec<Key> = indices.into_iter().map(|index| keys[index]).collect();
            restored = restore_with(reader, &restored, &group)?;
        }
        Ok(restored)
    }
}

fn holds(found: Result<Found, FormatError>, value: &Scalar) -> bool {
    found.is_ok_and(|found| found.effective().is_some_and(|last| last.holds(value)))
}

/// Text around a key can change how the new text reads, as a backslash that ends the file does.
fn check_read_back(
    reader: Reader,
    text: &[u8],
    values: &[(Key, &Scalar)],
) -> Result<(), FormatError> {
    let keys: Vec<_> = values.iter().map(|(key, _)| key.parts).collect();
    let document = reader.parse(text, &keys).map_err(after_our_edit)?;
    let mut offsets = BTreeSet::new();
    for (key, value) in values {
        let found = document.find(key.parts).map_err(after_our_edit)?;
        let last = found.effective().ok_or(FormatError::DoesNotReadBack)?;
        if last.value != value.to_string() {
            return Err(FormatError::DoesNotReadBack);
        }
        if !offsets.insert(last.after_key.start) {
            let line = lines::number(text, last.after_key.start);
            return Err(FormatError::SharedLine { line });
        }
    }
    Ok(())
}

/// A line of the edited text means nothing to the user, who never sees that text.
fn after_our_edit(error: FormatError) -> FormatError {
    match error {
        FormatError::FileTooLarge | FormatError::TooManyMembers | FormatError::TooManyTokens => {
            error
        }
        _ => FormatError::DoesNotReadBack,
    }
}

fn restore_with(reader: Reader, text: &[u8], keys: &[Key]) -> Result<Vec<u8>, FormatError> {
    let parts = parts_of(keys);
    let document = reader.parse(text, &parts)?;
    let mut splices = Vec::new();
    let mut removals = Vec::new();
    let mut deleted = Vec::new();
    for &Key {
        parts: key,
        original,
    } in keys
    {
        let Some(original) = original else {
            continue;
        };
        let occurrences = match (document.find(key), &original.state) {
            // Someone replaced a parent, and the key went with it.
            (Err(FormatError::NotAMapping { .. }), State::Absent { .. }) => continue,
            (found, _) => found?.occurrences,
        };
        let (first, kept_parents) = match &original.state {
            State::Absent { kept_parents } => (original.overridden(), *kept_parents),
            State::Present { text, .. } if occurrences.is_empty() => {
                let after_key = text.bytes().to_vec();
                deleted.push(Addition { key, after_key });
                continue;
            }
            State::Present {
                text, overrides, ..
            } => {
                // A line that was appended since overrides the original, and may hold a value that was set here.
                let index = (*overrides).min(occurrences.len() - 1);
                let after_key = occurrences[index].after_key.clone();
                splices.push(Splice::replace(after_key, text.bytes()));
                (index + 1, 0)
            }
        };
        if first < occurrences.len() {
            removals.push(Removal {
                key,
                first,
                kept_parents,
            });
        }
    }
    splices.extend(document.remove(&removals)?);
    drop(document);

    let mut restored = splice::apply(text, splices)?;
    let parse = |text| reader.parse(text, &parts).map_err(after_our_edit);
    let splices = parse(&restored)?.add(&deleted)?;
    if !splices.is_empty() {
        restored = splice::apply(&restored, splices)?;
        reader.parse(&restored, &parts).map_err(after_our_edit)?;
    }
    Ok(restored)
}

fn parts_of<'a>(keys: &[Key<'a>]) -> Vec<&'a [String]> {
    keys.iter().map(|key| key.parts).collect()
}

fn split_byte_order_mark(file: &[u8]) -> (&[u8], &[u8]) {
    match file.strip_prefix(BYTE_ORDER_MARK) {
        Some(text) => (BYTE_ORDER_MARK, text),
        None => (&[], file),
    }
}
