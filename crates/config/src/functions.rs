//! The shell code that a config's commands share: its `functions`, and the files under config/functions.

use configurator_util::{
    text::{quoted, suggest},
    yaml::ConfigError,
};

use crate::shape::Text;

/// The variable that carries the code to a command, where it would otherwise fill `ps` and each message.
pub const VARIABLE: &str = "CONFIGURATOR_FUNCTIONS";

/// Linux refuses to start a program with a variable of 128 KiB.
const MAX_FUNCTIONS_KIB: usize = 120;

macro_rules! built_in {
    ($($name:literal,)*) => {
        &[$(($name, include_str!(concat!("../../../config/functions/", $name))),)*]
    };
}

#[rustfmt::skip]
static BUILT_IN: &[(&str, &str)] = built_in![
    "app.sh",
    "blocks.sh",
    "haproxy.sh",
    "mysql.sh",
    "nginx-plan.sh",
    "nginx-scan.sh",
    "nginx.sh",
    "passwords.sh",
    "pgbouncer.sh",
    "postgresql.sh",
    "prometheus.sh",
    "psql.sh",
    "redis.sh",
];

/// The code of all items, in their order, so that a later one can redefine a function.
pub fn join(items: &[Text]) -> Result<String, ConfigError> {
    let mut code = String::new();
    for item in items {
        code += resolve(item.as_str()).map_err(|message| item.error(message))?;
        code.push('\n');
        if code.len() > MAX_FUNCTIONS_KIB * 1024 {
            return Err(item.error(format!(
                "`functions` is over its limit of {MAX_FUNCTIONS_KIB} KiB"
            )));
        }
    }
    Ok(code)
}

/// An item is the name of a built-in file, or else code.
pub fn resolve(item: &str) -> Result<&str, String> {
    let is_name = item.ends_with(".sh") && !item.contains(char::is_whitespace);
    if !is_name {
        return Ok(item);
    }
    match BUILT_IN.iter().find(|(name, _)| *name == item) {
        Some((_, code)) => Ok(code),
        None => Err(format!(
            "there is no built-in file {}; {}",
            quoted(item),
            suggest(item, BUILT_IN.iter().map(|(name, _)| *name))
        )),
    }
}

/// The words that make a shell read the functions, and then run the command that follows as one more word.
pub fn prelude() -> [String; 2] {
    let script = format!(r#"eval "${VARIABLE}"; eval "shift; $1""#);
    [script, "sh".to_owned()]
}
