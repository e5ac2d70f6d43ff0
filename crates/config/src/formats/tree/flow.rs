//! Adds and removes members between braces, in JSON, YAML and TOML.
//!
//! A member is added right after the last value or the opening brace, so the space before the closing brace never
//! changes, and removing added members in any order gives the text back.

use std::{collections::BTreeSet, ops::Range};

use super::mapping::{Member, NewMember, Style, with_shared_parents};
use crate::formats::{lines, splice::Splice};

/// The mark is a space before the colon.
pub fn is_marked(text: &[u8], member: &Member) -> bool {
    text[member.key.end..].starts_with(b" ")
}

pub struct Braces<'a> {
    pub text: &'a [u8],
    pub open: usize,
    pub members: &'a [Member],
}

impl Braces<'_> {
    pub fn add(&self, added: &[NewMember], style: &Style) -> Vec<Splice> {
        let indentation = self.member_indentation(style);
        let mut written = self.write(added, indentation.as_deref(), style);
        let Some(last) = self.members.last() else {
            return vec![Splice::insert(self.open + 1, written)];
        };
        let end = last.value.end;
        let comma = self.comma_after(end);
        // A comment after the last member stays on its line.
        let offset = match indentation {
            Some(_) => self.end_of_comment(comma.map_or(end, |comma| comma + 1), end),
            None => None,
        };
        match (offset, comma) {
            (Some(offset), Some(_)) => {
                written.push(b',');
                vec![Splice::insert(offset, written)]
            }
            (offset, _) => vec![
                Splice::insert(end, ","),
                Splice::insert(offset.unwrap_or(end), written),
            ],
        }
    }

    /// The members, with what follows the comma before them.
    fn write(&self, added: &[NewMember], indentation: Option<&[u8]>, style: &Style) -> Vec<u8> {
        let line_break = |depth: usize| match indentation {
            Some(indentation) => [
                lines::line_end(self.text),
                indentation,
                &style.step.repeat(depth),
            ]
            .concat(),
            None => Vec::new(),
        };
        let close = |written: &mut Vec<u8>, depths: Range<usize>| {
            for depth in depths.rev() {
                written.extend(line_break(depth));
                written.push(b'}');
            }
        };
        let mut written = Vec::new();
        let mut open_parents = 0;
        for (index, (member, shared)) in with_shared_parents(added).enumerate() {
            close(&mut written, shared..open_parents);
            if index > 0 {
                written.push(b',');
            }
            let follows_comma = index > 0 || !self.members.is_empty();
            if follows_comma && indentation.is_none() && style.colon.ends_with(b" ") {
                written.push(b' ');
            }
            open_parents = member.names.len() - 1;
            for (depth, name) in member.names.iter().enumerate().skip(shared) {
                written.extend(line_break(depth));
                written.extend(name);
                if depth == 0 && style.is_marked {
                    written.push(b' ');
                }
                if depth < open_parents {
                    written.extend(style.colon);
                    written.push(b'{');
                }
            }
            written.extend(member.after_key);
        }
        close(&mut written, 0..open_parents);
        written
    }

    /// The indentation of a new member, or `None` if members do not start lines of their own.
    fn member_indentation(&self, style: &Style) -> Option<Vec<u8>> {
        let text = self.text;
        let Some(last) = self.members.last() else {
            let ends_line = matches!(text[self.open + 1..], [b'\r' | b'\n', ..]);
            return ends_line.then(|| [lines::indentation(text, self.open), style.step].concat());
        };
        let before = &text[..last.key.start];
        let line_start = before.iter().rposition(|&byte| !lines::is_blank(byte))? + 1;
        (before[line_start - 1] == b'\n').then(|| before[line_start..].to_vec())
    }

    /// The end of the line of `value_end`, if only a JSON comment follows `offset` on it.
    fn end_of_comment(&self, offset: usize, value_end: usize) -> Option<usize> {
        let line_end = lines::end(self.text, value_end);
        let rest = self.text.get(offset..line_end)?.trim_ascii();
        let is_comment = rest.starts_with(b"//") || block_comment_length(rest) == Some(rest.len());
        is_comment.then_some(line_end)
    }

    /// Removes the members with these indices, and one comma with each.
    pub fn remove(&self, removed: &BTreeSet<usize>) -> Vec<Splice> {
        let mut splices = Vec::new();
        // The last comma so far that stays.
        let mut kept_comma = None;
        let mut previous_end = None;
        for run in self.runs(removed) {
            let start = self.members[run.start].key.start;
            let end = self.members[run.end - 1].value.end;
            let own_comma = self.comma_after(end);
            let previous = self.members[..run.start].last();
            if previous_end != Some(run.start) {
                kept_comma = previous.and_then(|member| self.comma_after(member.value.end));
            }
            previous_end = Some(run.end);

            match (previous, self.members.get(run.end)) {
                (Some(previous), _) if self.is_plain_comma(previous.value.end..start) => {
                    splices.push(Splice::delete(previous.value.end..end));
                    kept_comma = own_comma;
                }
                (None, Some(next)) if self.is_plain_comma(end..next.key.start) => {
                    splices.push(Splice::delete(start..next.key.start));
                }
                _ => {
                    let gap_start = previous.map_or(self.open + 1, |member| member.value.end);
                    let gap = &self.text[gap_start..start];
                    let rest =
                        lines::skip_blanks(self.text, own_comma.map_or(end, |comma| comma + 1));
                    let ends_line = matches!(self.text[rest..], [b'\r' | b'\n', ..]);
                    // The line break after a comment must stay if anything else is on the member's line.
                    let keeps_space = !gap.trim_ascii().is_empty() && !ends_line;
                    let first = if keeps_space {
                        start
                    } else {
                        lines::trimmed_comment_end(self.text, gap_start..start)
                    };
                    splices.push(Splice::delete(first..end));
                    // Where `#` starts a comment, a comma may follow the last member.
                    let spare_comma =
                        kept_comma.filter(|_| !gap.contains(&b'#') || gap.contains(&b'/'));
                    if let Some(comma) = own_comma.or(spare_comma) {
                        splices.push(Splice::delete(comma..comma + 1));
                    }
                }
            }
        }
        splices
    }

    /// The indices of removed members that have nothing but commas between them.
    fn runs(&self, removed: &BTreeSet<usize>) -> Vec<Range<usize>> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        for &index in removed {
            let gap = |run: &Range<usize>| {
                self.members[run.end - 1].value.end..self.members[index].key.start
            };
            match runs.last_mut() {
                Some(run) if run.end == index && self.is_plain_comma(gap(run)) => run.end += 1,
                _ => runs.push(index..index + 1),
            }
        }
        runs
    }

    fn is_plain_comma(&self, gap: Range<usize>) -> bool {
        self.text[gap].trim_ascii() == b","
    }

    /// The comma that follows `offset`, past any comments.
    fn comma_after(&self, mut offset: usize) -> Option<usize> {
        loop {
            offset = match &self.text[offset..] {
                [b',', ..] => return Some(offset),
                [b'#', ..] | [b'/', b'/', ..] => lines::next_start(self.text, offset),
                [byte, ..] if byte.is_ascii_whitespace() => offset + 1,
                rest => offset + block_comment_length(rest)?,
            };
        }
    }
}

/// The length of the `/* comment */` that `text` starts with.
fn block_comment_length(text: &[u8]) -> Option<usize> {
    let inside = text.strip_prefix(b"/*")?;
    let length = inside.windows(2).position(|pair| pair == b"*/")?;
    Some(length + "/**/".len())
}
