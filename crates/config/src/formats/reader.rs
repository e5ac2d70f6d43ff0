//! Parses a file in one dialect.

use super::{
    dialect::{Dialect, Rules},
    document::Document,
    error::{FormatError, MAX_FILE_BYTES},
    ini, json, kv, lines,
    paths::{Paths, Spelling},
    toml, yaml,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reader {
    pub dialect: Dialect,
    pub rules: Rules,
}

impl Reader {
    pub fn current(dialect: Dialect) -> Self {
        let rules = Rules::Current;
        Self { dialect, rules }
    }

    /// The document can be asked only about `keys`.
    pub fn parse<'a>(
        self,
        text: &'a [u8],
        keys: &[&[String]],
    ) -> Result<Box<dyn Document + 'a>, FormatError> {
        if text.len() > MAX_FILE_BYTES {
            return Err(FormatError::FileTooLarge);
        }
        lines::check(text)?;
        let spelling = match (self.rules, self.dialect) {
            (Rules::Legacy, _) => Spelling::Exact,
            (Rules::Current, Dialect::SpringYaml) => Spelling::Spring,
            (Rules::Current, _) => Spelling::Dotted,
        };
        let paths = || Paths::new(spelling, keys);
        Ok(match self.dialect {
            Dialect::Ini(dialect) => Box::new(ini::parse(text, dialect, self.rules, keys)?),
            Dialect::Kv(dialect) => Box::new(kv::parse(text, dialect, self.rules, keys)?),
            Dialect::Json | Dialect::Jsonc => Box::new(json::parse(text, self.dialect, paths())?),
            Dialect::Yaml | Dialect::SpringYaml => Box::new(yaml::parse(text, paths())?),
            Dialect::Toml | Dialect::LikeToml => {
                Box::new(toml::parse(text, self.dialect, paths())?)
            }
        })
    }
}
