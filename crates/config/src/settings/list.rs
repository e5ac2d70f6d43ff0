//! Reads what `list` prints: a line for each setting, with its name and then fields such as `type=integer`.

use std::collections::BTreeMap;

use configurator_api::{
    Range,
    offer::folded,
    parameter::{Domain, Pattern},
};
use configurator_util::text::head;

use super::is_setting_name;

const MAX_LINES: usize = 4096;
/// The sidecar keeps 1 MiB of an output, so one that comes near that may have been cut.
const MAX_BYTES: usize = 1000 * 1000;
const MAX_TEXT_BYTES: usize = 300;
/// Programs give the limit of their own type for a number that has none.
const NO_LIMIT: f64 = 9e18;
/// A choice for which the program does not tell the values.
const ONE_WORD: &str = "[A-Za-z0-9_][A-Za-z0-9_.-]*";

/// One output of `list`.
pub struct Listing {
    pub settings: SettingList,
    /// What the program has now, by name. The name may also be that of a family's member.
    pub values: BTreeMap<String, String>,
}

#[derive(Debug, thiserror::Error)]
#[error("printed over the limit of 1 MB or {MAX_LINES} lines")]
pub struct TooLong;

/// What a program says of its settings, but for their values. Sorted by name.
#[derive(Debug, Default, PartialEq)]
pub struct SettingList(Vec<Listed>);

#[derive(Debug, PartialEq)]
pub(crate) struct Listed {
    pub name: String,
    /// `None` for free text.
    pub domain: Option<Domain>,
    pub description: String,
    pub needs_restart: bool,
    /// Why it can never be set.
    pub refused: Option<String>,
    /// Why it is offered only by its exact name.
    pub withheld: Option<String>,
    /// The setting for which this is a second name.
    pub alias: Option<String>,
}

/// What follows the name on a line.
struct Fields<'a>(&'a str);

impl Listing {
    /// A line without a tab, such as a client's warning, is skipped.
    pub fn parse(output: &str) -> Result<Self, TooLong> {
        if output.len() > MAX_BYTES || output.lines().count() > MAX_LINES {
            return Err(TooLong);
        }
        let mut by_folded_name = BTreeMap::<String, Listed>::new();
        let mut values = BTreeMap::new();
        for (name, fields) in output.lines().filter_map(|line| line.split_once('\t')) {
            let fields = Fields(fields);
            if let Some(value) = fields.raw("value") {
                values.insert(name.to_owned(), value.to_owned());
            }
            if !is_setting_name(name) {
                continue;
            }
            // A line break in a value can make up a line, which must not turn free text into a number.
            by_folded_name
                .entry(folded(name).collect())
                .and_modify(|first| first.refused = Some("the program lists it twice".to_owned()))
                .or_insert_with(|| Listed::new(name, &fields));
        }
        let mut settings = Vec::from_iter(by_folded_name.into_values());
        settings.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Self {
            settings: SettingList(settings),
            values,
        })
    }
}

impl SettingList {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Listed> {
        let index = self.0.binary_search_by_key(&name, |listed| &listed.name);
        self.0.get(index.ok()?)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Listed> {
        self.0.iter()
    }
}

impl Listed {
    fn new(name: &str, fields: &Fields<'_>) -> Self {
        let domain = fields.domain();
        let mut description = fields.text("description").unwrap_or_default();
        // An integer's domain has no room for a unit.
        if let (Some(Domain::Integer { .. }), Some(unit)) = (&domain, fields.text("unit")) {
            description = format!("{description} (in {unit})").trim_start().to_owned();
        }
        Self {
            name: name.to_owned(),
            domain,
            description,
            needs_restart: fields.get("restart").is_some_and(|word| word != "false"),
            refused: fields.text("refused"),
            withheld: fields.text("withheld"),
            alias: fields.text("alias"),
        }
    }

    pub fn is_free_text(&self) -> bool {
        self.domain.is_none()
    }
}

impl Fields<'_> {
    fn raw(&self, name: &str) -> Option<&str> {
        let mut fields = self.0.split('\t');
        fields.find_map(|field| field.strip_prefix(name)?.strip_prefix('='))
    }

    /// An empty field counts as absent.
    fn get(&self, name: &str) -> Option<&str> {
        let text = self.raw(name)?.trim();
        (!text.is_empty()).then_some(text)
    }

    /// For people to read.
    fn text(&self, name: &str) -> Option<String> {
        Some(head(self.get(name)?, MAX_TEXT_BYTES).replace(char::is_control, " "))
    }

    fn words(&self, name: &str) -> Vec<String> {
        let words = self.get(name).unwrap_or_default().split(',').map(str::trim);
        let is_word = |word: &&str| !word.is_empty() && !word.contains(char::is_control);
        words.filter(is_word).map(str::to_owned).collect()
    }

    fn real_limit(&self, name: &str) -> Option<f64> {
        let number: f64 = self.get(name)?.parse().ok()?;
        (number.abs() < NO_LIMIT).then_some(number)
    }

    fn integer_limit(&self, name: &str) -> Option<i64> {
        self.real_limit(name)?;
        self.get(name)?.parse().ok()
    }

    /// `None` for free text, which a type that is not known is taken for.
    fn domain(&self) -> Option<Domain> {
        let (values, suffixes) = (self.words("values"), self.words("suffixes"));
        let domain = match self.get("type")? {
            "boolean" | "enum" if !values.is_empty() => Domain::Enum { values },
            "boolean" => Domain::Enum {
                values: vec!["on".to_owned(), "off".to_owned()],
            },
            "enum" => Domain::text(Some(Pattern::lazy(ONE_WORD.to_owned()))),
            "integer" if suffixes.is_empty() => Domain::Integer {
                min: self.integer_limit("min"),
                max: self.integer_limit("max"),
            },
            kind @ ("integer" | "real") => Domain::String {
                pattern: None,
                range: Some(Box::new(Range {
                    min: self.real_limit("min"),
                    max: self.real_limit("max"),
                    unit: self.text("unit"),
                    suffixes,
                    real: kind == "real",
                })),
            },
            _ => return None,
        };
        Some(domain)
    }
}
