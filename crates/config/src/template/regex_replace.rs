//! Replaces the matches of a regex within a template's limits.

use std::{collections::HashMap, sync::Arc, time::Duration};

use configurator_util::text::{quoted, regex_fault};
use minijinja::{Error, ErrorKind, State, Value};
use regex::{Regex, RegexBuilder};

use super::{
    filters::{input_bytes, input_text},
    limits::{
        cost::{REWRITTEN_BYTES_PER_STEP, take_steps},
        limit::{Limit, MAX_TEXT_BYTES},
    },
};

const MAX_REGEX_BYTES: usize = 4096;
/// A regex is compiled within the first of these that is enough, and costs steps by it.
const REGEX_SIZE_LIMITS: [usize; 3] = [16 << 10, 256 << 10, 8 << 20];
const MAX_CACHED_REGEX_BYTES: usize = 4 << 20;
/// Steps cannot bound this: with a regex such as `a.*b|a`, finding each match may take a scan of all the rest.
const MAX_SEARCH_TIME: Duration = Duration::from_millis(700);
const STEPS_PER_SEARCHED_BYTE: usize = 2;
const STEPS_PER_MATCH: usize = 16;

/// The regexes of one rendering, kept so that a loop does not compile the same one each time round.
#[derive(Default)]
struct Regexes {
    compiled: HashMap<String, Arc<Regex>>,
    compiled_bytes: usize,
    search_time: Duration,
}

impl Regexes {
    fn of<'a>(state: &'a mut State<'_, '_>) -> &'a mut Self {
        state.get_or_insert_extension_with(Self::default)
    }

    fn insert(&mut self, pattern: &str, regex: &Arc<Regex>, bytes: usize) {
        if self.compiled_bytes > MAX_CACHED_REGEX_BYTES {
            self.compiled.clear();
            self.compiled_bytes = 0;
        }
        self.compiled.insert(pattern.to_owned(), Arc::clone(regex));
        self.compiled_bytes += bytes;
    }

    fn add_search_time(&mut self, time: Duration) -> Result<(), Limit> {
        self.search_time += time;
        if self.search_time > MAX_SEARCH_TIME {
            return Err(Limit::RegexTime);
        }
        Ok(())
    }
}

/// In the replacement, `$1`, `${1}` and `${name}` stand for groups, as in Go.
pub fn regex_replace(
    state: &mut State<'_, '_>,
    value: &Value,
    pattern: &str,
    replacement: &str,
) -> Result<String, Error> {
    let input = input_bytes("regex_replace", value)?;
    let text = input_text("regex_replace", &input)?;
    let regex = compile(state, pattern)?;
    take_steps(state, text.len() * STEPS_PER_SEARCHED_BYTE)?;
    let group_uses = replacement.matches('$').count();
    let mut replaced = String::new();
    let mut copied_up_to = 0;
    let mut matches = regex.captures_iter(text);
    loop {
        let started = cpu_time();
        let next = matches.next();
        Regexes::of(state).add_search_time(cpu_time().saturating_sub(started))?;
        let Some(captures) = next else { break };
        let found = captures.get_match();
        replaced.push_str(&text[copied_up_to..found.start()]);
        if replaced.len() + replacement.len() + group_uses * found.len() > MAX_TEXT_BYTES {
            return Err(Limit::Text.into());
        }
        take_steps(state, STEPS_PER_MATCH + group_uses)?;
        captures.expand(replacement, &mut replaced);
        copied_up_to = found.end();
    }
    replaced.push_str(&text[copied_up_to..]);
    Ok(replaced)
}

/// Unlike the wall clock, this stands still while the pod is throttled.
#[cfg(target_os = "linux")]
fn cpu_time() -> Duration {
    use rustix::time::{ClockId, clock_gettime};
    clock_gettime(ClockId::ThreadCPUTime)
        .try_into()
        .unwrap_or_default()
}

/// An operator's own machine is not throttled.
#[cfg(not(target_os = "linux"))]
fn cpu_time() -> Duration {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default()
}

fn compile(state: &mut State<'_, '_>, pattern: &str) -> Result<Arc<Regex>, Error> {
    if let Some(regex) = Regexes::of(state).compiled.get(pattern) {
        return Ok(Arc::clone(regex));
    }
    if pattern.len() > MAX_REGEX_BYTES {
        return Err(Limit::Regex.into());
    }
    for size_limit in REGEX_SIZE_LIMITS {
        take_steps(state, size_limit / REWRITTEN_BYTES_PER_STEP)?;
        match RegexBuilder::new(pattern).size_limit(size_limit).build() {
            Ok(regex) => {
                let regex = Arc::new(regex);
                Regexes::of(state).insert(pattern, &regex, size_limit);
                return Ok(regex);
            }
            Err(regex::Error::CompiledTooBig(_)) => {}
            Err(error) => {
                let message = format!(
                    "regex_replace: bad regex {}: {}",
                    quoted(pattern),
                    regex_fault(&error)
                );
                return Err(Error::new(ErrorKind::InvalidOperation, message));
            }
        }
    }
    Err(Limit::Regex.into())
}
