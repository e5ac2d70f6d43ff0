//! Keeps the marked blocks that commands put into a copy, by config/functions/blocks.sh, when the copy is made again.

use std::{fs, path::Path};

const BEGIN: &str = "\n# BEGIN configurator\n";
/// The rest of its line is the text that the block stands in for.
const END: &str = "\n# END configurator ";

/// What the copy at `path` should hold in place of `text`.
pub fn with_blocks_of(path: &Path, text: Vec<u8>) -> Vec<u8> {
    // A link may lead into the base, and opening a pipe would wait.
    if !path.symlink_metadata().is_ok_and(|copy| copy.is_file()) {
        return text;
    }
    match fs::read(path) {
        Ok(held) => carry_over(&held, text),
        Err(_) => text,
    }
}

/// All blocks stay while the rest is the same. In a new text, only a block at the very end still has its place.
fn carry_over(held: &[u8], mut text: Vec<u8>) -> Vec<u8> {
    let mut owners_text = Vec::new();
    let mut last_block: &[u8] = &[];
    let mut rest = held;
    while let Some((before, block)) = split_before(rest, BEGIN)
        && let Some((_, end_mark)) = split_before(block, END)
        && let Some((replaced, line_end)) = split_before(&end_mark[END.len()..], "\n")
    {
        owners_text.extend_from_slice(before);
        owners_text.extend_from_slice(replaced);
        rest = &line_end[1..];
        if rest.is_empty() && replaced.is_empty() {
            last_block = block;
        }
    }
    owners_text.extend_from_slice(rest);

    if owners_text == text {
        return held.to_vec();
    }
    // A base may have been made from a file with a block, which must not be added again at each update.
    if split_before(&text, BEGIN).is_none() {
        text.extend_from_slice(last_block);
    }
    text
}

fn split_before<'a>(text: &'a [u8], mark: &str) -> Option<(&'a [u8], &'a [u8])> {
    let mut windows = text.windows(mark.len());
    let index = windows.position(|window| window == mark.as_bytes())?;
    Some(text.split_at(index))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn block(text: &str, replaced: &str) -> String {
        format!("{BEGIN}{text}{END}{replaced}\n")
    }

    fn updated(held: &str, text: &str) -> String {
        String::from_utf8(carry_over(held.as_bytes(), text.into())).unwrap()
    }

    #[test]
    fn blocks_stay_while_the_base_is_the_same() {
        let held = format!("{}log {};\n", block("top", ""), block("info", "warn"));
        assert_eq!(updated(&held, "log warn;\n"), held);
    }

    #[test]
    fn a_new_base_gets_only_the_block_at_the_end() {
        let last = block("last", "");
        let held = format!("{}old\n{last}", block("top", ""));
        assert_eq!(updated(&held, "new"), format!("new{last}"));
        assert_eq!(updated(&format!("{last}old"), "new"), "new");
    }

    #[test]
    fn a_block_of_the_base_is_not_doubled() {
        let base = format!("own{}", block("last", ""));
        assert_eq!(updated(&base, &base), base);
    }

    #[test]
    fn a_block_with_no_end_is_dropped() {
        assert_eq!(updated(&format!("own{BEGIN}half"), "own"), "own");
    }
}
