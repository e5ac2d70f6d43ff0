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

const SHELLS: [&str; 7] = ["ash", "bash", "dash", "ksh", "mksh", "sh", "zsh"];

macro_rules! built_in {
    ($($name:literal,)*) => {
        &[$(($name, include_str!(concat!("../../../config/functions/", $name))),)*]
    };
}

#[rustfmt::skip]
static BUILT_IN: &[(&str, &str)] = built_in![
    "app.sh",
    "blocks.sh",
    "copies.sh",
    "envoy.sh",
    "haproxy-reload.sh",
    "haproxy-socket.sh",
    "haproxy.sh",
    "mysql-list.sh",
    "mysql-login.sh",
    "mysql.sh",
    "nginx-plan.sh",
    "nginx-scan.sh",
    "nginx.sh",
    "passwords.sh",
    "pgbouncer.sh",
    "postgresql.sh",
    "prometheus.sh",
    "prometheus-config.sh",
    "psql.sh",
    "redis-client.sh",
    "redis-conf.sh",
    "redis-list.sh",
    "redis-login.sh",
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
    if item.contains('\0') {
        return Err("shell code cannot hold a NUL".to_owned());
    }
    // One word alone defines nothing, so it is a name even where its `.sh` has been left out.
    let is_code =
        item.contains(|character: char| character.is_whitespace() || "=(".contains(character));
    if is_code || item.is_empty() {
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

/// The interpreter, with the words that make it read the functions and then run the command that follows as one more
/// word. One that is not a shell could not read them, and stays as it is.
pub fn with_prelude(mut interpreter: Vec<String>, items: &[Text]) -> Vec<String> {
    if !items.is_empty() && is_shell(&interpreter) {
        interpreter.push(format!(r#"eval "${VARIABLE}"; eval "shift; $1""#));
        interpreter.push("sh".to_owned());
    }
    interpreter
}

/// Whether it is like `sh -c` or `/usr/bin/env bash -euc`.
pub fn is_shell(interpreter: &[String]) -> bool {
    let names_shell = |word: &String| SHELLS.contains(&word.rsplit('/').next().unwrap_or(word));
    let takes_command = |word: &String| word.starts_with('-') && word.contains('c');
    let mut from_shell = interpreter.iter().skip_while(|word| !names_shell(word));
    from_shell.any(takes_command)
}

#[cfg(test)]
mod tests;
