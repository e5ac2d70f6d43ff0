//! Collects a JVM's options from its command line, its variables, and the files that those name.

use std::{fs, io};

use super::process::Jvm;
use crate::process::read_lossy;

const VARIABLES: [&str; 3] = ["JAVA_TOOL_OPTIONS=", "JDK_JAVA_OPTIONS=", "_JAVA_OPTIONS="];
const FILE_PREFIXES: [&str; 3] = ["@", "-XX:VMOptionsFile=", "-XX:Flags="];
/// Files can name each other.
const MAX_FILES: usize = 32;
const MAX_FILE_BYTES: u64 = 4 << 20;

#[derive(Default)]
pub struct Options {
    words: Vec<String>,
    /// A file that may hold further options.
    pub unreadable_file: Option<String>,
}

impl Options {
    pub fn of(jvm: &Jvm) -> Self {
        let read = |name| read_lossy(jvm.pid(), name).unwrap_or_default();
        Self::collect(&read("cmdline"), &read("environ"), |path| {
            read_file(jvm, path).ok()
        })
    }

    /// Both texts have a NUL after each item.
    fn collect(arguments: &str, variables: &str, read: impl Fn(&str) -> Option<String>) -> Self {
        let mut pending = before_main_class(arguments);
        for variable in variables.split('\0') {
            let value = VARIABLES.iter().find_map(|it| variable.strip_prefix(it));
            pending.extend(words_in(value.unwrap_or_default()));
        }

        let mut options = Self::default();
        let mut files = 0;
        while let Some(word) = pending.pop() {
            let Some(path) = FILE_PREFIXES.iter().find_map(|it| word.strip_prefix(it)) else {
                options.words.push(word);
                continue;
            };
            files += 1;
            match read(path) {
                Some(text) if files <= MAX_FILES => pending.extend(words_in(&text)),
                _ => options.unreadable_file = Some(path.to_owned()),
            }
        }
        options
    }

    /// Whether any option turns on this `-XX` flag. That another may turn it off again is not relied on.
    pub fn enables(&self, flag: &str) -> bool {
        self.words.iter().any(|word| {
            let setting = match word.as_str() {
                "-Xrs" => "+ReduceSignalUsage",
                // A file of `-XX:Flags` has them without the prefix.
                word => word.trim_start_matches("-XX:"),
            };
            setting.strip_prefix('+') == Some(flag)
        })
    }
}

/// What follows the main class or the jar is the app's own.
fn before_main_class(arguments: &str) -> Vec<String> {
    let mut options: Vec<String> = Vec::new();
    for word in arguments.split('\0').skip(1) {
        let may_be_value = options.last().is_some_and(|last| {
            let is_long = last.starts_with("--") && !last.contains('=');
            is_long || ["-cp", "-classpath", "-p"].contains(&last.as_str())
        });
        if !word.starts_with(['-', '@']) && !may_be_value {
            break;
        }
        options.push(word.to_owned());
    }
    options
}

fn words_in(text: &str) -> Vec<String> {
    let lines = text.lines();
    let code = lines.filter(|line| !line.trim_start().starts_with('#'));
    let words = code.flat_map(str::split_whitespace);
    words.map(|word| word.replace(['"', '\''], "")).collect()
}

fn read_file(jvm: &Jvm, path: &str) -> io::Result<String> {
    let working_folder = fs::read_link(format!("/proc/{}/cwd", jvm.pid()))?;
    let path = jvm.reach(working_folder.join(path))?;
    let metadata = fs::metadata(&path)?;
    // Reading a pipe, such as /dev/stdin, would take input from the app.
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    Ok(String::from_utf8_lossy(&fs::read(path)?).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(command: &str, variable: &str) -> Options {
        let read = |path: &str| match path {
            "args" => Some("# -Xrs\n-Xmx1g \"-XX:Flags=flags\"".to_owned()),
            "flags" => Some("+DisableAttachMechanism".to_owned()),
            "loop" => Some("@loop".to_owned()),
            _ => None,
        };
        Options::collect(&command.replace(' ', "\0"), variable, read)
    }

    #[test]
    fn a_flag_is_found_wherever_the_jvm_takes_it_from() {
        let table = [
            ("java -cp a.jar -XX:+DisableAttachMechanism App", ""),
            ("java --add-modules a @args -jar a.jar", ""),
            ("java App", "A=b\0JDK_JAVA_OPTIONS=-ea @args\0"),
            ("java App", "JAVA_TOOL_OPTIONS=-XX:VMOptionsFile=args"),
            ("java App", "_JAVA_OPTIONS='-XX:+DisableAttachMechanism'"),
        ];
        for (command, variable) in table {
            let options = options(command, variable);
            assert!(options.enables("DisableAttachMechanism"), "{command}");
            assert!(!options.enables("ReduceSignalUsage"), "{command}");
        }
        assert!(options("java -Xrs App", "").enables("ReduceSignalUsage"));
    }

    #[test]
    fn the_apps_own_arguments_are_no_options() {
        let options = options("java -jar a.jar -Xrs @channel", "");

        assert!(!options.enables("ReduceSignalUsage"));
        assert_eq!(options.unreadable_file, None);
    }

    #[test]
    fn a_file_that_is_gone_or_never_ends_is_noted() {
        for name in ["gone", "loop"] {
            let options = options(&format!("java @{name} App"), "");
            assert_eq!(options.unreadable_file.as_deref(), Some(name));
        }
    }
}
