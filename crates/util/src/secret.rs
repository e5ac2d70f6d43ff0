//! Tells by its name whether a variable, a file or a setting holds a secret.

/// A name that ends in one of these, such as `requirepass` or `dbPassword`.
const SECRET_ENDINGS: [&str; 14] = [
    "password",
    "passwd",
    "passphrase",
    "pass",
    "pwd",
    "_pw",
    "secret",
    "token",
    "key",
    "auth",
    "creds",
    "credential",
    "credentials",
    "dsn",
];
/// These end the names of secrets, and alone mean something else.
const HARMLESS_NAMES: [&str; 3] = ["key", "pwd", "oldpwd"];

/// Only the end counts, so `DB_PASSWORD` is one, and `password_encryption` is not.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let name = name.trim_end_matches(|character: char| !character.is_ascii_alphabetic());
    !HARMLESS_NAMES.contains(&name) && SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_of_a_name_tells() {
        for name in [
            "PGPASSWORD",
            "REDISCLI_AUTH",
            "MYSQL_PWD",
            "requirepass",
            "db.apiKey",
            "TOKEN_2",
        ] {
            assert!(is_secret_name(name), "{name}");
        }
        for name in [
            "PWD",
            "key",
            "key_buffer_size",
            "password_encryption",
            "auth.anonymous.enabled",
        ] {
            assert!(!is_secret_name(name), "{name}");
        }
    }
}
