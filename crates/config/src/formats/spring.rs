//! How Spring names properties, in YAML and in Java properties alike.

/// What comes before a logger's name, for Spring, .NET, Serilog and Micronaut. The name is one key, whatever dots it has.
const LOGGER_PREFIXES: [&[&str]; 5] = [
    &["logging", "level"],
    &["logging", "loglevel"],
    &["logging", ANY_PROVIDER, "loglevel"],
    &["serilog", "minimumlevel", "override"],
    &["logger", "levels"],
];

/// Stands for a name such as .NET's `Console`.
const ANY_PROVIDER: &str = "*";

/// A document with one of these keys counts only under some profiles or platforms.
pub const CONDITIONS: [&str; 3] = [
    "spring.config.activate.on-profile",
    "spring.config.activate.on-cloud-platform",
    "spring.profiles",
];

/// The prefix and the logger's name, if `path` names a logger.
pub fn split_logger(path: &str) -> Option<(&str, &str)> {
    LOGGER_PREFIXES.iter().find_map(|prefix| {
        let mut name = path;
        for &expected in *prefix {
            let (part, rest) = name.split_once('.')?;
            if expected != ANY_PROVIDER && !part.eq_ignore_ascii_case(expected) {
                return None;
            }
            name = rest;
        }
        Some(path.split_at(path.len() - name.len()))
    })
}

/// `a.b.c` for `a[b.c]` and `a.[b.c]`.
pub fn without_brackets(path: &str) -> String {
    if !path.contains('[') {
        return path.to_owned();
    }
    let dotted = path.replace(".[", ".").replace('[', ".").replace(']', "");
    dotted.trim_start_matches('.').to_owned()
}

/// The one spelling of all that Spring takes for the same property, such as `maxSize` and `max-size`.
pub fn relaxed(path: &str) -> String {
    let path = without_brackets(path);
    let relax = |text: &str| text.to_ascii_lowercase().replace(['-', '_'], "");
    match split_logger(&path) {
        Some((_, name)) if name.eq_ignore_ascii_case("root") => relax(&path),
        Some((prefix, name)) => relax(prefix) + name,
        None => relax(&path),
    }
}

/// As [`without_brackets`], but only where brackets can mean nothing else: around dots, or around a logger's name.
pub fn without_plain_brackets(path: &str) -> String {
    let dotted = without_brackets(path);
    let mut bracketed = path
        .split('[')
        .skip(1)
        .filter_map(|rest| rest.split_once(']'));
    if split_logger(&dotted).is_some() || bracketed.any(|(inside, _)| inside.contains('.')) {
        return dotted;
    }
    path.to_owned()
}
