//! Cuts a report down to a size that can be stored, and says so in it.
//!
//! The largest part is cut first, a step at a time, so that one part's excess does not cost the others anything. The
//! Generics' entries go last, because they are what a pipeline waits for.

use std::{borrow::Cow, io};

use configurator_api::{ConfigReport, report::GenericState};
use configurator_util::text::{abridged, head};
use serde::Serialize;
use strum::{EnumIter, IntoEnumIterator};

const MAX_SHORT_TEXT_BYTES: usize = 80;
/// A part that takes less than the limit divided by this is not worth losing.
const SMALL_PART_DIVISOR: usize = 16;
/// Room for the longest note in one service's message.
const NOTE_BYTES: usize = 400;

/// One way to make a report smaller. Within one part of the report, the mildest comes first.
#[derive(Clone, Copy, PartialEq, EnumIter)]
enum Cut {
    DropHistory,
    DropReadings,
    AbridgeMessages,
    ShortenMessages,
    DropMessages,
    ShortenValues,
    DropValues,
    DropDescriptions,
    DropParameters,
    DropLabels,
}

/// `object` as it is if it takes at most `limit` bytes, or else as much of it as does.
pub fn truncate(object: &ConfigReport, limit: usize) -> Cow<'_, ConfigReport> {
    if stored_size(object) <= limit {
        return Cow::Borrowed(object);
    }
    let room = limit.saturating_sub(NOTE_BYTES * object.report.services.len());
    let mut object = object.clone();
    let mut made = Vec::new();
    while stored_size(&object) > room
        && let Some(cut) = next_cut(&object, &made, limit / SMALL_PART_DIVISOR)
    {
        cut.apply(&mut object);
        made.push(cut);
    }
    omit_generics(&mut object, room);

    let note = describe(&made, object.report.omitted_generics, limit);
    for service in &mut object.report.services {
        service.note(&note);
    }
    Cow::Owned(object)
}

/// The mildest cut left for the largest part that is over `min_part_size`.
fn next_cut(object: &ConfigReport, made: &[Cut], min_part_size: usize) -> Option<Cut> {
    let mut choice = None;
    let mut largest = min_part_size;
    for cut in Cut::iter() {
        let size = cut.size_of_part(object);
        if size > largest && !made.contains(&cut) {
            choice = Some(cut);
            largest = size;
        }
    }
    choice
}

impl Cut {
    fn size_of_part(self, object: &ConfigReport) -> usize {
        let services = object.report.services.iter();
        match self {
            Self::AbridgeMessages | Self::ShortenMessages | Self::DropMessages => {
                let of_services = services.map(|service| &service.message);
                let of_generics = object.report.generics.iter().map(|entry| &entry.message);
                let messages = of_services.chain(of_generics);
                messages
                    .filter(|message| !message.is_empty())
                    .map(stored_size)
                    .sum()
            }
            Self::ShortenValues | Self::DropValues => services
                .map(|service| stored_size(&service.in_effect))
                .sum(),
            Self::DropDescriptions | Self::DropParameters => services
                .map(|service| stored_size(&service.parameters))
                .sum(),
            Self::DropHistory => services.map(|service| stored_size(&service.history)).sum(),
            Self::DropReadings => services.map(|service| stored_size(&service.readings)).sum(),
            Self::DropLabels => stored_size(&object.metadata.labels),
        }
    }

    fn apply(self, object: &mut ConfigReport) {
        let services = object.report.services.iter_mut();
        match self {
            Self::AbridgeMessages => rewrite_messages(object, abridged),
            Self::ShortenMessages => rewrite_messages(object, shortened),
            Self::DropMessages => rewrite_messages(object, |_| String::new()),
            Self::ShortenValues => {
                for parameter in services.flat_map(|service| &mut service.in_effect) {
                    parameter.value = shortened(&parameter.value);
                }
            }
            Self::DropValues => {
                for service in services {
                    service.in_effect.clear();
                }
            }
            Self::DropDescriptions => {
                for parameter in services.flat_map(|service| &mut service.parameters) {
                    parameter.description.clear();
                }
            }
            Self::DropParameters => {
                for service in services {
                    service.parameters.clear();
                }
            }
            Self::DropHistory => {
                for service in services {
                    service.history = None;
                }
            }
            Self::DropReadings => {
                for readings in services.flat_map(|service| &mut service.readings) {
                    readings.values.clear();
                    readings.edits.clear();
                }
            }
            Self::DropLabels => object.metadata.labels = None,
        }
    }
}

fn rewrite_messages(object: &mut ConfigReport, rewrite: fn(&str) -> String) {
    for service in &mut object.report.services {
        service.message = rewrite(&service.message);
    }
    for entry in &mut object.report.generics {
        entry.message = rewrite(&entry.message);
    }
}

fn shortened(text: &str) -> String {
    if text.len() <= MAX_SHORT_TEXT_BYTES {
        return text.to_owned();
    }
    format!("{}...", head(text, MAX_SHORT_TEXT_BYTES))
}

/// Leaves out entries until the report fits, and counts them. Those that have work left or have failed stay longest.
fn omit_generics(object: &mut ConfigReport, room: usize) {
    let mut size = stored_size(object);
    if size <= room {
        return;
    }
    let entries = &mut object.report.generics;
    entries.sort_by_key(|entry| match entry.state {
        GenericState::Waiting | GenericState::Failed => 0,
        GenericState::Rejected | GenericState::Applied => 1,
        GenericState::Overridden | GenericState::Expired => 2,
    });
    let mut omitted = 0;
    while size > room
        && let Some(entry) = entries.pop()
    {
        size -= stored_size(&entry);
        omitted += 1;
    }
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    if omitted > 0 {
        object.report.omitted_generics = Some(omitted);
    }
}

fn describe(made: &[Cut], omitted_generics: Option<u32>, limit: usize) -> String {
    let mut losses = Vec::new();
    for cut in made {
        let loss = match cut {
            Cut::AbridgeMessages | Cut::ShortenMessages if made.contains(&Cut::DropMessages) => {
                continue;
            }
            Cut::AbridgeMessages if made.contains(&Cut::ShortenMessages) => continue,
            Cut::AbridgeMessages | Cut::ShortenMessages => "long messages are shortened",
            Cut::DropMessages => "messages are left out",
            Cut::ShortenValues if made.contains(&Cut::DropValues) => continue,
            Cut::ShortenValues => "long values are shortened",
            Cut::DropValues => "the values in effect are left out",
            Cut::DropDescriptions if made.contains(&Cut::DropParameters) => continue,
            Cut::DropDescriptions => "the parameters' descriptions are left out",
            Cut::DropParameters => "the list of parameters is left out",
            Cut::DropHistory => "the history is left out",
            Cut::DropReadings => "the readings are left out",
            Cut::DropLabels => "the pod's labels are left out",
        };
        losses.push(loss.to_owned());
    }
    if let Some(count) = omitted_generics {
        losses.push(format!(
            "{count} Generics are left out and may be in effect"
        ));
    }
    let kibibytes = limit / 1024;
    format!(
        "this report was cut to fit {kibibytes} KiB: {}",
        losses.join(", ")
    )
}

/// About how many bytes the API server stores for `value`.
pub fn stored_size(value: &impl Serialize) -> usize {
    let mut counter = ByteCounter(0);
    // Neither the counter nor any part of a report can fail.
    let _ = serde_json::to_writer(&mut counter, value);
    counter.0
}

struct ByteCounter(usize);

impl io::Write for ByteCounter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for byte in bytes {
            self.0 += match byte {
                // Go writes each of these as a six-byte escape.
                b'<' | b'>' | b'&' => 6,
                _ => 1,
            };
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use configurator_util::testing::seeded;
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    const LIMIT: usize = 16 * 1024;

    /// How many there are of something, and how long the text of each is.
    type Amount = (usize, usize);

    fn report(generics: Amount, values: Amount, parameters: Amount) -> ConfigReport {
        let repeat = |(count, length): Amount, item: fn(usize, String) -> Value| -> Vec<Value> {
            (0..count).map(|n| item(n, "é<".repeat(length))).collect()
        };
        let generics = repeat(generics, |n, text| {
            let state = if n % 100 == 99 { "Failed" } else { "Applied" };
            json!({"name": format!("g{n:04}"), "uid": "u", "generation": 1, "state": state, "message": text})
        });
        let values = repeat(
            values,
            |n, text| json!({"name": format!("p{n}"), "value": text, "generic": "g", "since": "2030-01-01T00:00:00Z"}),
        );
        let parameters = repeat(
            parameters,
            |n, text| json!({"name": format!("p{n}"), "type": "boolean", "description": text}),
        );
        let service =
            json!({"name": "app", "state": "Ready", "parameters": parameters, "inEffect": values});
        let report = json!({"services": [service], "generics": generics});
        ConfigReport::new(Default::default(), serde_json::from_value(report).unwrap())
    }

    #[test]
    fn only_the_part_that_is_too_large_is_cut() {
        let whole = report((3, 200), (10, 1000), (3, 200));
        let cut = &truncate(&whole, LIMIT).report;
        assert_eq!(cut.generics, whole.report.generics);
        assert_eq!(
            cut.services[0].parameters,
            whole.report.services[0].parameters
        );
        assert_eq!(cut.services[0].in_effect.len(), 10);
        assert_eq!(
            cut.services[0].message,
            "this report was cut to fit 16 KiB: long values are shortened"
        );
    }

    #[test]
    fn readings_that_are_cut_still_tell_get_that_it_was_answered() {
        let mut whole = report((3, 1), (1, 1), (1, 1));
        let values = vec![json!({"name": "p", "value": "x".repeat(1000)}); 20];
        let readings = json!({"values": values, "answered": ["reading-x7k2p"]});
        whole.report.services[0].readings = serde_json::from_value(readings).unwrap();

        let service = &truncate(&whole, LIMIT).report.services[0];

        assert!(service.message.ends_with("the readings are left out"));
        assert_eq!(
            service.readings.as_ref().unwrap().answered,
            ["reading-x7k2p"]
        );
    }

    #[test]
    fn failures_are_the_last_entries_to_go() {
        let whole = report((1000, 0), (1, 1), (1, 1));
        let cut = &truncate(&whole, LIMIT).report;
        let failures = cut
            .generics
            .iter()
            .filter(|entry| entry.state == GenericState::Failed);
        assert_eq!(failures.count(), 10);
        assert!(
            cut.services[0]
                .message
                .ends_with("Generics are left out and may be in effect")
        );
        assert_eq!(cut.services[0].parameters.len(), 1);
    }

    proptest! {
        #![proptest_config(seeded(40))]

        #[test]
        fn any_report_fits_and_accounts_for_every_generic(
            generics in (0..400usize, 0..40usize),
            values in (0..200usize, 0..40usize),
            parameters in (0..400usize, 0..40usize),
        ) {
            let whole = report(generics, values, parameters);
            let cut = truncate(&whole, LIMIT);
            prop_assert!(stored_size(&cut) <= LIMIT);
            let omitted = cut.report.omitted_generics.unwrap_or(0) as usize;
            prop_assert_eq!(cut.report.generics.len() + omitted, generics.0);
            prop_assert_eq!(*cut != whole, cut.report.services[0].message.contains("was cut"));
        }
    }
}
