//! Reads what HotSpot says of itself in `/tmp/hsperfdata_USER/PID`. The layout is that of OpenJDK's perfMemory.hpp.

use std::{fs::File, io::Read, path::Path};

use super::process::{Jvm, TEMPORARY_FOLDER};

const FOLDER_PREFIX: &str = "/hsperfdata_";
/// The most that -XX:PerfDataMemorySize allows.
const MAX_BYTES: u64 = 2 << 20;
const MAGIC: [u8; 4] = [0xca, 0xfe, 0xc0, 0xc0];
/// Where the header has these.
const FIRST_ENTRY: usize = 24;
const ENTRY_COUNT: usize = 28;
/// Where an entry has these. The last two are offsets from its start.
const ENTRY_LENGTH: usize = 0;
const ENTRY_NAME: usize = 4;
const ENTRY_DATA: usize = 16;

pub struct PerfData {
    pub has_started: bool,
    pub supports_attach: bool,
}

impl PerfData {
    /// Only a file that is among its `maps` is its own, and not that of an earlier JVM with the same pid.
    pub fn of(jvm: &Jvm, maps: &str) -> Option<Self> {
        let suffix = format!("/{}", jvm.own_pid().ok()?);
        let is_own = |line: &&str| line.contains(FOLDER_PREFIX) && line.ends_with(&suffix);
        let line = maps.lines().find(is_own)?;
        let name = &line[line.rfind(FOLDER_PREFIX)? + 1..];
        let path = jvm.reach(Path::new(TEMPORARY_FOLDER).join(name)).ok()?;

        let mut bytes = Vec::new();
        let mut file = File::open(path).ok()?.take(MAX_BYTES);
        file.read_to_end(&mut bytes).ok()?;
        Some(Self::parse(&bytes))
    }

    /// A JVM adds its counters as it starts.
    fn parse(bytes: &[u8]) -> Self {
        let end_of_start = counter(bytes, "sun.rt.createVmEndTime").and_then(<[u8]>::first_chunk);
        let capabilities = counter(bytes, "sun.rt.jvmCapabilities");
        Self {
            has_started: end_of_start.is_some_and(|time| i64::from_ne_bytes(*time) != 0),
            supports_attach: capabilities.is_some_and(|digits| digits.starts_with(b"1")),
        }
    }
}

fn counter<'a>(bytes: &'a [u8], wanted: &str) -> Option<&'a [u8]> {
    if !bytes.starts_with(&MAGIC) {
        return None;
    }
    let mut rest = bytes.get(number(bytes, FIRST_ENTRY)?..)?;
    for _ in 0..number(bytes, ENTRY_COUNT)? {
        let (entry, later) = rest.split_at_checked(number(rest, ENTRY_LENGTH)?)?;
        let name = entry.get(number(entry, ENTRY_NAME)?..)?;
        if name.split(|byte| *byte == 0).next() == Some(wanted.as_bytes()) {
            return entry.get(number(entry, ENTRY_DATA)?..);
        }
        rest = later;
    }
    None
}

fn number(bytes: &[u8], offset: usize) -> Option<usize> {
    let number = u32::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?);
    usize::try_from(number).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_file_that_is_half_written_is_of_a_jvm_that_has_not_started(
            numbers in prop::collection::vec(prop_oneof![0..64_u32, any::<u32>()], 0..40),
        ) {
            let mut bytes = MAGIC.to_vec();
            bytes.extend(numbers.into_iter().flat_map(u32::to_ne_bytes));
            prop_assert!(!PerfData::parse(&bytes).has_started);
        }
    }
}
