use configurator_api::Blob;
use configurator_util::text::{quoted, tail};

use super::Secrets;

fn with_variable(name: &str, value: &str, is_used: bool) -> Secrets {
    let mut secrets = Secrets::default();
    secrets.add_variable(name, value, is_used);
    secrets
}

fn with_file(name: &str, content: &str) -> Secrets {
    let mut secrets = Secrets::default();
    secrets.add_file(name, Blob::new(content.into()));
    secrets
}

#[test]
fn a_password_is_hidden_in_each_spelling_and_when_it_is_cut() {
    let password = "p@ss \"wörd\"+1234567";
    let secrets = with_variable("DB_PASSWORD", &format!("{password}\n"), false);
    let table = [
        (format!("-p{password}."), "-p***."),
        (quoted(password), "\"***\""),
        (regex::escape(password), "***"),
        ("/p%40ss%20%22w%C3%B6rd%22%2B1234567/".to_owned(), "/***/"),
        (tail(password, 9).to_owned(), "***"),
    ];
    for (message, expected) in table {
        assert_eq!(secrets.hide(&message), expected);
    }
}

#[test]
fn a_variable_is_judged_by_its_name_its_value_and_its_use() {
    let table = [
        ("PGPASSWORD", "abc", false, "got ***"),
        ("PGPASSWORD", "1", false, "got ***"),
        ("MARIADB_RANDOM_ROOT_PASSWORD", "1", false, "got 1"),
        ("ALLOW_EMPTY_PASSWORD", "yes", false, "got yes"),
        ("RANDOM_PASSWORD", "abc", false, "got ***"),
        ("LICENSE", "swordfish", true, "got ${LICENSE}"),
        ("LICENSE", "k9x2m4q7z", false, "got ${LICENSE}"),
        ("PASSWORD_OLD", "swordfish", false, "got ${PASSWORD_OLD}"),
        ("POLICY", "allkeys-lru", false, "got allkeys-lru"),
        ("LEVEL", "debug", true, "got debug"),
        ("PORT", "5432", true, "got 5432"),
        ("POD_NAME", "web-5d8f7c-x2", true, "got web-5d8f7c-x2"),
    ];
    for (name, value, is_used, expected) in table {
        let secrets = with_variable(name, value, is_used);
        assert_eq!(secrets.hide(&format!("got {value}")), expected);
    }
}

#[test]
fn the_labels_config_is_no_secret_but_one_with_other_keys_may_be() {
    let message = "check of pgbouncer exited 2: give password_env";
    for config in [
        "recipe: pgbouncer\n",
        "recipe: pgbouncer\nwith:\n  password_env: \"LOGIN\"\n",
    ] {
        let secrets = with_file("config.yaml", config);
        assert_eq!(secrets.hide_in_output(message), message);
    }
    let secrets = with_file("config.yaml", "recipe: redis\nenv:\n  LOGIN: k9x2m4q7z\n");
    assert_eq!(secrets.hide_in_output("got k9x2m4q7z"), "got ***");
}

#[test]
fn a_very_short_password_leaves_other_words_whole() {
    let secrets = with_variable("PASSWORD", "e", false);
    assert_eq!(secrets.hide("check exited: e"), "check exited: ***");
    assert_eq!(
        with_variable("PASSWORD", "", true).hide("as it is"),
        "as it is"
    );
}

#[test]
fn output_that_quotes_a_secret_file_keeps_only_the_programs_own_words() {
    let file = "upstream db.internal topsecretvalue;\r\nrequirepass abcde\r\n";
    let secrets = with_file("app.conf", file);

    let output = "line 1: bad word \"topsecretvalue\"; line 2: bad word \"abcde\"";
    assert_eq!(
        secrets.hide_in_output(output),
        "line 1: bad word \"***\"; line 2: bad word \"***\""
    );
    assert_eq!(secrets.hide("upstream is 5"), "upstream is 5");
}

#[test]
fn a_password_from_nowhere_is_hidden_where_output_names_it() {
    let table = [
        (
            "bad line: db.password = letmein",
            "bad line: db.password = ***",
        ),
        (
            r#"{"apiKey": "k9x2m4q7z", "n": 1}"#,
            r#"{"apiKey": "***", "n": 1}"#,
        ),
        (
            "Access denied (using password: YES)",
            "Access denied (using password: YES)",
        ),
        (
            "unknown key: max_connections2",
            "unknown key: max_connections2",
        ),
        ("password=", "password="),
    ];
    for (output, expected) in table {
        assert_eq!(Secrets::default().hide_in_output(output), expected);
    }
}

#[test]
fn paths_and_plain_words_that_a_secret_file_happens_to_hold_stay() {
    let mut secrets = with_file(
        "nginx.conf",
        "worker_connections 64;\ninclude /etc/nginx/http.inc;\n",
    );
    secrets.add_file("username", Blob::new("postgres".into()));

    let output = "connection to postgres failed in /etc/nginx/http.inc:1";
    assert_eq!(secrets.hide_in_output(output), output);
}

#[test]
fn a_password_stays_hidden_after_it_has_been_rotated() {
    with_file("password", "the-old-0ne").add_earlier_values();
    let mut secrets = with_file("password", "a-newer-1");
    secrets.add_earlier_values();

    assert_eq!(secrets.hide("refused the-old-0ne"), "refused ***");
}
