//! Takes known secrets out of a text.

use std::{cmp::Reverse, collections::HashSet, ops::Range};

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use configurator_api::Blob;
use configurator_util::secret::is_secret_name;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{
    judge::{self, MIN_SECRET_BYTES, Secrecy},
    memory,
};

const MASK: &str = "***";
/// A message may hold only a part of a secret, since output is cut and programs quote one word. A part of this length
/// is hidden too.
const FRAGMENT_BYTES: usize = 8;
/// A file with one line that is longer than this is not taken for a single value.
const MAX_VALUE_BYTES: usize = 4096;

#[derive(Default)]
pub struct Secrets {
    /// Each in every spelling, with what stands in for it.
    values: Vec<(String, String)>,
    /// The values that are certain to be secrets.
    certain: HashSet<String>,
    /// Every run of [`FRAGMENT_BYTES`] in the certain secrets, in every spelling.
    fragments: HashSet<[u8; FRAGMENT_BYTES]>,
    /// Any part of these may be a secret.
    files: Vec<Blob>,
}

/// A part of a text, and what stands in for it.
type Replacement<'a> = (Range<usize>, &'a str);

impl Secrets {
    pub(super) fn add_variable(&mut self, name: &str, value: &str, is_used: bool) {
        let value = value.trim();
        match judge::of_variable(name, value, is_used) {
            Secrecy::Public => {}
            Secrecy::Possible => {
                // The name says as much as the value would, if that is only a host.
                let stand_in = format!("${{{name}}}");
                for spelling in spellings(value) {
                    self.values.push((spelling, stand_in.clone()));
                }
            }
            Secrecy::Certain => self.add_secret(value),
        }
    }

    pub(super) fn add_file(&mut self, name: &str, content: Blob) {
        let text = str::from_utf8(content.bytes()).unwrap_or_default().trim();
        if judge::is_public_name(name) || judge::is_recipe_use(text) {
            return;
        }
        let is_one_value = text.len() <= MAX_VALUE_BYTES && !text.contains('\n');
        if is_one_value && (is_secret_name(name) || !judge::is_everyday_value(text)) {
            self.add_secret(text);
        }
        self.add_settings(content.bytes());
        self.files.push(content);
    }

    /// Takes only the settings of the file that are named as secrets.
    pub(super) fn add_settings(&mut self, file: &[u8]) {
        for value in judge::secret_settings(str::from_utf8(file).unwrap_or_default()) {
            if !judge::is_everyday_value(value) {
                self.add_secret(value);
            }
        }
    }

    /// A server may still have a password that has been rotated.
    pub(super) fn add_earlier_values(&mut self) {
        for value in memory::exchange_values(self.certain.iter()) {
            self.add_secret(&value);
        }
    }

    fn add_secret(&mut self, value: &str) {
        if value.is_empty() || !self.certain.insert(value.to_owned()) {
            return;
        }
        for spelling in spellings(value) {
            self.fragments.extend(spelling.as_bytes().array_windows());
            self.values.push((spelling, MASK.to_owned()));
        }
    }

    /// For a message in our own words, which may quote a value.
    pub fn hide(&self, message: &str) -> String {
        replace(message, self.find_values(message))
    }

    /// For what a program or a template has printed, which may quote any part of a file.
    pub fn hide_in_output(&self, output: &str) -> String {
        let mut found = self.find_values(output);
        found.extend(masked(judge::secret_assignments(output)));
        found.extend(masked(self.find_parts_of_files(output)));
        replace(output, found)
    }

    fn find_values(&self, text: &str) -> Vec<Replacement<'_>> {
        let mut found: Vec<_> = masked(find_fragments(text, &self.fragments)).collect();
        for (value, stand_in) in &self.values {
            found.extend(find_word(text, value).map(|range| (range, stand_in.as_str())));
        }
        found
    }

    /// The words of the output that the files have too, whole or in part. The files may be large and the output is not,
    /// so only what they share is kept.
    fn find_parts_of_files(&self, output: &str) -> Vec<Range<usize>> {
        let fragments_of_output: HashSet<_> = output.as_bytes().array_windows().collect();
        let words_of_output: HashSet<_> = judge::words(output).map(|(_, word)| word).collect();
        let mut shared_fragments = HashSet::new();
        let mut shared_words = HashSet::new();
        let mut found = Vec::new();
        for file in &self.files {
            let text = str::from_utf8(file.bytes()).unwrap_or_default().trim();
            let fragments = text.as_bytes().array_windows();
            shared_fragments
                .extend(fragments.filter(|fragment| fragments_of_output.contains(fragment)));
            let words = judge::words(text).map(|(_, word)| word);
            shared_words.extend(words.filter(|word| words_of_output.contains(word)));

            for value in judge::secret_settings(text).chain([text]) {
                if value.len() >= MIN_SECRET_BYTES && judge::is_everyday_value(value) {
                    found.extend(find_word(output, value));
                }
            }
        }

        for (start, word) in judge::words(output) {
            let is_whole = shared_words.contains(word) && !judge::is_everyday_value(word);
            // `connection` is no secret because a file has `worker_connections`.
            let is_part = !word.bytes().all(|byte| byte.is_ascii_alphabetic())
                && !find_fragments(word, &shared_fragments).is_empty();
            if (is_whole || is_part) && !judge::is_path(word) {
                found.push(start..start + word.len());
            }
        }
        found
    }
}

/// A value as it is, and as it stands in a quoted string, a regex, a URL and a Secret's manifest.
fn spellings(value: &str) -> HashSet<String> {
    let mut spellings = HashSet::from([
        value.to_owned(),
        value.escape_debug().to_string().replace("\\'", "'"),
        regex::escape(value),
        utf8_percent_encode(value, NON_ALPHANUMERIC).to_string(),
    ]);
    if value.len() >= MIN_SECRET_BYTES {
        spellings.insert(BASE64_STANDARD_NO_PAD.encode(value));
    }
    spellings
}

fn find_fragments(text: &str, fragments: &HashSet<[u8; FRAGMENT_BYTES]>) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for (start, fragment) in text.as_bytes().array_windows().enumerate() {
        if fragments.contains(fragment) {
            let end = start + FRAGMENT_BYTES;
            found.push(text.floor_char_boundary(start)..text.ceil_char_boundary(end));
        }
    }
    found
}

/// A very short value counts only as a whole word, since it is a part of too many others.
fn find_word(text: &str, value: &str) -> impl Iterator<Item = Range<usize>> {
    let ranges = text
        .match_indices(value)
        .map(|(start, value)| start..start + value.len());
    ranges.filter(|range| {
        let is_within_word = text[..range.start].ends_with(char::is_alphanumeric)
            || text[range.end..].starts_with(char::is_alphanumeric);
        range.len() > MIN_SECRET_BYTES || !is_within_word
    })
}

fn masked<'a>(ranges: Vec<Range<usize>>) -> impl Iterator<Item = Replacement<'a>> {
    ranges.into_iter().map(|range| (range, MASK))
}

/// Parts that overlap become one.
fn replace(text: &str, mut replacements: Vec<Replacement<'_>>) -> String {
    replacements.retain(|(range, _)| !range.is_empty());
    replacements.sort_by_key(|(range, _)| (range.start, Reverse(range.end)));
    let mut result = String::new();
    let mut done = 0;
    for (range, stand_in) in replacements {
        if range.start >= done {
            result.push_str(&text[done..range.start]);
            result.push_str(stand_in);
        }
        done = done.max(range.end);
    }
    result + &text[done..]
}
