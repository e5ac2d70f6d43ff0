//! A regex that matches as the regex crate's does, in a few kilobytes.
//!
//! `\w` stands for all of Unicode's letters, so `[\w.-]{1,63}` compiles to 15 MiB. But only the characters of the text
//! at hand matter. So each class is narrowed to those before it is compiled: once for all ASCII texts, and anew for any
//! other.
//!
//! regex-lite is small too, but would accept different values.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
};

use regex_automata::meta;
use regex_syntax::{
    hir::{Capture, Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Look, Repetition},
    is_word_character,
};

/// The regex crate's own limit.
const MAX_COMPILED_BYTES: usize = 10 << 20;
const MAX_CACHE_BYTES: usize = 256 << 10;

#[derive(Clone, Debug)]
pub struct LeanRegex(Arc<Compiled>);

#[derive(Debug)]
struct Compiled {
    source: String,
    extent: Extent,
    for_ascii: meta::Regex,
}

/// How much of a text must match.
#[derive(Clone, Copy, Debug)]
enum Extent {
    Anywhere,
    Whole,
}

/// Where a regex matched.
#[derive(Debug, PartialEq)]
pub struct Found<'a> {
    /// Empty if the group took no part in the match. `None` if the regex has no groups.
    pub first_group: Option<&'a str>,
}

impl LeanRegex {
    /// A regex that may match anywhere in a text.
    pub fn new(source: &str) -> Result<Self, regex::Error> {
        Self::compile(source, Extent::Anywhere)
    }

    /// A regex that must match all of a text.
    pub fn whole(source: &str) -> Result<Self, regex::Error> {
        Self::compile(source, Extent::Whole)
    }

    fn compile(source: &str, extent: Extent) -> Result<Self, regex::Error> {
        let for_ascii = compile_for(&parse(source, extent)?, &alphabet([]))?;
        Ok(Self(Arc::new(Compiled {
            source: source.to_owned(),
            extent,
            for_ascii,
        })))
    }

    pub fn as_str(&self) -> &str {
        &self.0.source
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.search(text, |regex, text| regex.is_match(text))
            .unwrap_or(false)
    }

    pub fn find<'a>(&self, text: &'a str) -> Option<Found<'a>> {
        let first_group = self.search(text, first_group)??;
        Some(Found {
            first_group: first_group.map(|range| text.get(range).unwrap_or_default()),
        })
    }

    /// `None` if the regex is past its size limit for this text.
    fn search<T>(&self, text: &str, run: fn(&meta::Regex, &str) -> T) -> Option<T> {
        if text.is_ascii() {
            return Some(run(&self.0.for_ascii, text));
        }
        let hir = parse(&self.0.source, self.0.extent).ok()?;
        let stand_ins = stand_ins(text, &hir);
        let simplified: String = text.chars().map(|c| stand_ins[&c]).collect();
        let regex = compile_for(&hir, &alphabet(stand_ins.into_values())).ok()?;
        Some(run(&regex, &simplified))
    }
}

impl PartialEq for LeanRegex {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

/// `None` without a match, and `Some(None)` for a regex without groups.
fn first_group(regex: &meta::Regex, text: &str) -> Option<Option<Range<usize>>> {
    let mut captures = regex.create_captures();
    regex.captures(text, &mut captures);
    if !captures.is_match() {
        return None;
    }
    if captures.group_len() == 1 {
        return Some(None);
    }
    let range = captures.get_group(1).map_or(0..0, |span| span.range());
    Some(Some(range))
}

fn parse(source: &str, extent: Extent) -> Result<Hir, regex::Error> {
    let hir =
        regex_syntax::parse(source).map_err(|error| regex::Error::Syntax(error.to_string()))?;
    Ok(match extent {
        Extent::Anywhere => hir,
        Extent::Whole => Hir::concat(vec![Hir::look(Look::Start), hir, Hir::look(Look::End)]),
    })
}

/// All of ASCII, and these characters.
fn alphabet(others: impl IntoIterator<Item = char>) -> ClassUnicode {
    let others = others.into_iter().map(|c| ClassUnicodeRange::new(c, c));
    ClassUnicode::new(others.chain([ClassUnicodeRange::new('\0', '\x7f')]))
}

fn compile_for(hir: &Hir, alphabet: &ClassUnicode) -> Result<meta::Regex, regex::Error> {
    // The lazy DFA builds only the states that it meets. The other fast engines take their memory in advance.
    let config = meta::Config::new()
        .nfa_size_limit(Some(MAX_COMPILED_BYTES))
        .hybrid_cache_capacity(MAX_CACHE_BYTES)
        .onepass(false)
        .backtrack(false);
    meta::Builder::new()
        .configure(config)
        .build_from_hir(&narrow(hir, alphabet))
        .map_err(|_| regex::Error::CompiledTooBig(MAX_COMPILED_BYTES))
}

/// The parser limits how deep a regex nests, and so this recursion.
fn narrow(hir: &Hir, alphabet: &ClassUnicode) -> Hir {
    let narrow_all = |parts: &[Hir]| parts.iter().map(|part| narrow(part, alphabet)).collect();
    match hir.kind() {
        HirKind::Class(Class::Unicode(class)) => {
            let mut class = class.clone();
            class.intersect(alphabet);
            Hir::class(Class::Unicode(class))
        }
        HirKind::Repetition(repetition) => Hir::repetition(Repetition {
            sub: Box::new(narrow(&repetition.sub, alphabet)),
            ..*repetition
        }),
        HirKind::Capture(capture) => Hir::capture(Capture {
            index: capture.index,
            name: None,
            sub: Box::new(narrow(&capture.sub, alphabet)),
        }),
        HirKind::Concat(parts) => Hir::concat(narrow_all(parts)),
        HirKind::Alternation(parts) => Hir::alternation(narrow_all(parts)),
        _ => hir.clone(),
    }
}

/// For each character of the text, the first that the regex cannot tell from it. So a text of ten thousand different
/// letters needs no larger an alphabet than a text of one.
fn stand_ins(text: &str, hir: &Hir) -> BTreeMap<char, char> {
    let mut tests = CharacterTests::default();
    tests.collect(hir);
    let mut first_of_its_kind = BTreeMap::new();
    let mut stand_ins = BTreeMap::new();
    for c in text.chars() {
        stand_ins.entry(c).or_insert_with(|| {
            if c.is_ascii() || tests.literals.contains(&c) {
                return c;
            }
            // An equal length keeps the positions of a match right for the real text.
            let kind = (c.len_utf8(), is_word_character(c), tests.classes_with(c));
            *first_of_its_kind.entry(kind).or_insert(c)
        });
    }
    stand_ins
}

/// All that a regex compares a character with.
#[derive(Default)]
struct CharacterTests<'a> {
    literals: BTreeSet<char>,
    classes: Vec<&'a ClassUnicode>,
}

impl<'a> CharacterTests<'a> {
    fn collect(&mut self, hir: &'a Hir) {
        match hir.kind() {
            HirKind::Literal(literal) => {
                self.literals
                    .extend(String::from_utf8_lossy(&literal.0).chars());
            }
            HirKind::Class(Class::Unicode(class)) => self.classes.push(class),
            other => other.subs().iter().for_each(|part| self.collect(part)),
        }
    }

    fn classes_with(&self, c: char) -> Vec<bool> {
        let contains = |class: &&ClassUnicode| {
            let ranges = class.ranges();
            let candidate = ranges.get(ranges.partition_point(|range| range.end() < c));
            candidate.is_some_and(|range| range.start() <= c)
        };
        self.classes.iter().map(contains).collect()
    }
}

#[cfg(test)]
mod tests {
    use regex::Regex;

    use super::*;

    #[test]
    fn random_regexes_match_as_in_the_regex_crate() {
        const ATOMS: [&str; 16] = [
            r"\w", r"\d", r"\s", r"\pL", r"\b", ".", "[^a]", "[а-г]", "a", "é", "я", "(?i:k)", "$",
            "^", r"(\S)", "(a|ж)",
        ];
        const JOINS: [&str; 8] = ["", "", "", "*", "+?", "?", "{1,2}", "|"];
        const CHARACTERS: [char; 16] = [
            'a', 'k', '7', ' ', '\n', 'é', 'è', 'б', 'в', 'ж', 'я', '٣', '\u{212a}', '語', '€',
            '😀',
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let mut source = String::new();
            for _ in 0..random.usize(1..4) {
                source += random.choice(ATOMS).unwrap();
                source += random.choice(JOINS).unwrap();
            }
            let anywhere = LeanRegex::new(&source).unwrap();
            let whole = LeanRegex::whole(&source).unwrap();
            let expected_anywhere = Regex::new(&source).unwrap();
            let expected_whole = Regex::new(&format!(r"\A(?:{source})\z")).unwrap();
            for _ in 0..20 {
                let text: String = (0..random.usize(0..5))
                    .map(|_| random.choice(CHARACTERS).unwrap())
                    .collect();
                let expected = expected_anywhere.captures(&text).map(|groups| Found {
                    first_group: (groups.len() > 1)
                        .then(|| groups.get(1).map_or("", |group| group.as_str())),
                });
                assert_eq!(anywhere.find(&text), expected, "{source} in {text:?}");
                assert_eq!(
                    whole.is_match(&text),
                    expected_whole.is_match(&text),
                    "{source} on {text:?}"
                );
            }
        }
    }

    #[test]
    fn a_long_run_of_letters_takes_any_script() {
        let name = LeanRegex::whole(r"\w{1,253}").unwrap();
        let different_letters = |count| ('\u{4e00}'..).step_by(7).take(count).collect::<String>();
        assert!(name.is_match("web_0"));
        assert!(name.is_match(&different_letters(253)));
        assert!(!name.is_match(&different_letters(254)));
        assert!(!name.is_match("né€"));
    }

    #[test]
    fn a_regex_cannot_escape_its_anchors_or_its_limit() {
        assert!(LeanRegex::whole("a)|(b").is_err());
        let error = LeanRegex::new("((a{1000}){1000}){1000}").unwrap_err();
        assert!(error.to_string().contains("size limit"), "{error}");
    }
}
