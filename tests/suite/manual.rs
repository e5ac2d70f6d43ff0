//! Checks that the manual holds together: its links, the pages that the code names, and its index.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use regex::Regex;

use crate::support::{Folder, finish, repository};

const INDEX: &str = "docs/README.md";

static CODE_SPAN: LazyLock<Regex> = LazyLock::new(|| pattern(r"``.+?``|`[^`]*`"));
static HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^#{1,6} +(.+)"));
/// `[text](target)`, or the definition `[name]: target`.
static LINK: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:\]\(|^\[[^\]]+\]: +)([^)\s]+)"));
static LINK_IN_HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"\]\([^)]*\)"));
static URL: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(https?://|mailto:)\S+"));
/// It ends before the full stop of a sentence.
static DOCS_PATH: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bdocs/[\w./-]*\w(#[\w-]+)?"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).unwrap()
}

/// The files that Git tracks, as paths from the repository's root.
fn tracked(pathspecs: &[&str]) -> Vec<String> {
    let mut git = Command::new("git");
    git.current_dir(repository(""));
    git.args(["ls-files", "-z", "--"]).args(pathspecs);
    let listing = finish(&mut git, "").ok();
    let files: Vec<String> = listing.split_terminator('\0').map(String::from).collect();
    assert!(!files.is_empty(), "Git tracks nothing like {pathspecs:?}");
    files
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// The lines outside fenced code blocks, each with its number.
fn prose(markdown: &str) -> Vec<(usize, &str)> {
    let mut lines = Vec::new();
    let mut in_code = false;
    for (number, line) in (1..).zip(markdown.lines()) {
        if line.trim_start().starts_with("```") {
            in_code = !in_code;
        } else if !in_code {
            lines.push((number, line));
        }
    }
    lines
}

/// The targets of a page's relative links, each with the number of its line.
fn relative_links(markdown: &str) -> Vec<(usize, String)> {
    let mut links = Vec::new();
    for (number, line) in prose(markdown) {
        let line = CODE_SPAN.replace_all(line, "code");
        for link in LINK.captures_iter(&line) {
            if !URL.is_match(&link[1]) {
                links.push((number, link[1].to_owned()));
            }
        }
    }
    links
}

/// The paths under `docs/` that a source file names, each with the number of its line.
fn docs_paths(source: &str) -> Vec<(usize, String)> {
    let mut paths = Vec::new();
    for (number, line) in (1..).zip(source.lines()) {
        let line = URL.replace_all(line, "");
        for path in DOCS_PATH.find_iter(&line) {
            paths.push((number, path.as_str().to_owned()));
        }
    }
    paths
}

/// The anchors that GitHub gives a page's headings. A repeated one gets a number.
fn anchors(markdown: &str) -> BTreeSet<String> {
    let mut anchors = BTreeSet::new();
    for (_, line) in prose(markdown) {
        let Some(heading) = HEADING.captures(line) else {
            continue;
        };
        let slug = slug(&heading[1]);
        let mut anchor = slug.clone();
        let mut repeats = 0;
        while !anchors.insert(anchor) {
            repeats += 1;
            anchor = format!("{slug}-{repeats}");
        }
    }
    anchors
}

fn slug(heading: &str) -> String {
    let text = LINK_IN_HEADING.replace_all(heading.trim(), "");
    let mut slug = text.to_lowercase().replace(' ', "-");
    slug.retain(|character| character.is_alphanumeric() || matches!(character, '-' | '_'));
    slug
}

/// The file and the anchor that a link in `page` leads to.
fn resolve<'link>(page: &Path, link: &'link str) -> (PathBuf, Option<&'link str>) {
    let (path, anchor) = match link.split_once('#') {
        Some((path, anchor)) => (path, Some(anchor)),
        None => (link, None),
    };
    if path.is_empty() {
        return (page.to_owned(), anchor);
    }
    (page.parent().unwrap().join(path), anchor)
}

/// Why a link in `page` leads nowhere, if it does.
fn fault(page: &Path, link: &str) -> Option<&'static str> {
    let (mut file, anchor) = resolve(page, link);
    if !file.exists() {
        return Some("no such file");
    }
    let anchor = anchor?;
    if file.is_dir() {
        file.push("README.md");
    }
    if !file.exists() || !anchors(&read(&file)).contains(anchor) {
        return Some("no such heading");
    }
    None
}

fn broken_links(page: &Path) -> Vec<String> {
    let mut broken = Vec::new();
    for (line, link) in relative_links(&read(page)) {
        if let Some(fault) = fault(page, &link) {
            broken.push(format!("{line}: {link}: {fault}"));
        }
    }
    broken
}

#[test]
fn every_relative_link_leads_somewhere() {
    let mut broken = Vec::new();
    for page in tracked(&["*.md"]) {
        for link in broken_links(&repository(&page)) {
            broken.push(format!("{page}:{link}"));
        }
    }
    assert!(broken.is_empty(), "\n{}", broken.join("\n"));
}

#[test]
fn every_page_that_the_code_names_exists() {
    // The code names pages from the repository's root, as the README does.
    let readme = repository("README.md");
    let mut broken = Vec::new();
    for file in tracked(&["src", "crates", "deploy", "config"]) {
        for (line, path) in docs_paths(&read(&repository(&file))) {
            if let Some(fault) = fault(&readme, &path) {
                broken.push(format!("{file}:{line}: {path}: {fault}"));
            }
        }
    }
    assert!(broken.is_empty(), "\n{}", broken.join("\n"));
}

#[test]
fn the_index_lists_every_page() {
    let index = repository(INDEX);
    let mut listed = BTreeSet::new();
    for (_, link) in relative_links(&read(&index)) {
        let (file, _) = resolve(&index, &link);
        listed.insert(file);
    }

    let mut missing = tracked(&["docs/*.md"]);
    missing.retain(|page| page != INDEX && !listed.contains(&repository(page)));
    assert!(missing.is_empty(), "{INDEX} lacks {missing:?}");
}

#[test]
fn a_missing_file_or_heading_is_found_and_code_is_skipped() {
    let folder = Folder::new();
    folder.write(
        "guide/README.md",
        "# 1. Run `set --for`!\n## Limits\n## Limits\n```sh\n# A comment\n```\n",
    );
    let lines = [
        "# Top",
        "[a](#top) [b](guide#1-run-set---for) [c](guide/README.md#limits-1)",
        "[d](https://example.com/gone) `[e](gone.md)`",
        "[`f`](gone.md) [g](#bottom)",
        "[h]: guide/README.md#a-comment",
    ];
    folder.write("page.md", lines.join("\n"));

    assert_eq!(
        broken_links(&folder.path("page.md")),
        [
            "4: gone.md: no such file",
            "4: #bottom: no such heading",
            "5: guide/README.md#a-comment: no such heading",
        ]
    );
}

#[test]
fn a_page_is_found_in_a_sentence_but_not_in_a_url() {
    let source = "// See docs/a.md.\n// https://example.com/docs/b, and docs/c/d.md#some-heading.";
    let paths = [(1, "docs/a.md"), (2, "docs/c/d.md#some-heading")];
    assert_eq!(
        docs_paths(source),
        paths.map(|(line, path)| (line, path.to_owned()))
    );
}
