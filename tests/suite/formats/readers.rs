//! The programs that read each format.

use std::process::Command;

use super::Settings;
use crate::support::{Folder, Program, finish};

/// Gives the settings of each of the files in a folder.
pub type Reader = fn(&Folder, &[String]) -> Vec<Settings>;

/// Runs a program that prints `key NUL value NUL` for each setting, and the byte 1 after each file.
fn run(command: &mut Command, files: &[String]) -> Vec<Settings> {
    let finished = finish(command.args(files), "");
    assert_eq!(finished.stderr, "");
    let parse = |file: &str| {
        let words: Vec<&str> = file.split_terminator('\0').collect();
        let pairs = words
            .chunks(2)
            .map(|pair| (pair[0].to_owned(), pair[1].to_owned()));
        pairs.collect()
    };
    finished.ok().split_terminator('\u{1}').map(parse).collect()
}

/// Runs `script` for each file, whose name is in `$file`.
fn for_each_file(folder: &Folder, script: &str, files: &[String]) -> Vec<Settings> {
    let script = format!("for file; do\n{script}\nprintf '\\1'; done");
    run(folder.command("bash").args(["-ec", &script, "bash"]), files)
}

pub fn java(folder: &Folder, files: &[String]) -> Vec<Settings> {
    let source = r#"class Read { public static void main(String[] files) throws Exception {
        for (var file : files) {
            var properties = new java.util.Properties();
            properties.load(new java.io.FileInputStream(file));
            properties.forEach((key, value) -> System.out.print(key + "\0" + value + "\0"));
            System.out.print("\1");
        }
    } }"#;
    folder.write("Read.java", source);
    let flags = [
        "-XX:TieredStopAtLevel=1",
        "-Dfile.encoding=UTF-8",
        "-Dstdout.encoding=UTF-8",
    ];
    run(folder.command("java").args(flags).arg("Read.java"), files)
}

pub fn shell(folder: &Folder, files: &[String]) -> Vec<Settings> {
    let script = r#"env -i HOME=/home /bin/sh -aec '. "./$0"; /usr/bin/env -0' "$file" | sed -z 's/=/\x00/'"#;
    for_each_file(folder, script, files)
}

/// As php.ini is read: without sections.
pub fn php(folder: &Folder, files: &[String]) -> Vec<Settings> {
    let script = r#"foreach (array_slice($argv, 1) as $file) {
        foreach (parse_ini_file($file) as $key => $value) echo "$key\0$value\0";
        echo "\1";
    }"#;
    run(folder.command("php").args(["-n", "-r", script]), files)
}

/// php-fpm must accept each file, but prints values in a form that cannot be read back. So PHP's parser gives them.
pub fn php_fpm(folder: &Folder, files: &[String]) -> Vec<Settings> {
    let script = r#"foreach (array_slice($argv, 1) as $file) {
        file_put_contents("main", "[global]\nerror_log = log\ninclude = " . realpath($file));
        exec(glob("/usr/sbin/php-fpm*")[0] . " -n -R -t -p . -y main 2>&1", $output, $status);
        if ($status) exit(implode("\n", $output));
        foreach (parse_ini_file($file, true) as $pool => $settings) foreach ($settings as $key => $value) {
            if (is_array($value)) foreach ($value as $name => $item) echo "$pool.{$key}[$name]\0$item\0";
            else echo "$pool.$key\0$value\0";
        }
        echo "\1";
    }"#;
    run(folder.command("php").args(["-n", "-r", script]), files)
}

/// `load` is an expression that gives the nested dictionaries in `text`.
fn python(folder: &Folder, load: &str, files: &[String]) -> Vec<Settings> {
    let script = format!(
        r#"import configparser, json, re, sys, tomllib, yaml
def ini(text):
    parser = configparser.ConfigParser()
    parser.read_string(text)
    return {{name: dict(parser[name]) for name in parser.sections()}}
def without_comments(text):
    text = re.sub(r'("(?:\\.|[^"\\])*")|//.*|/\*[\s\S]*?\*/', lambda match: match[1] or "", text)
    return re.sub(r'("(?:\\.|[^"\\])*")|,(?=\s*[]}}])', lambda match: match[1] or "", text)
def flatten(value, path):
    if not isinstance(value, dict):
        return [(".".join(path), value if isinstance(value, str) else repr(value))]
    return [pair for name in value for pair in flatten(value[name], path + [str(name)])]
def spring(text, profile):
    documents = [dict(flatten(document or {{}}, [])) for document in yaml.safe_load_all(text)]
    active = [each for each in documents if each.get("spring.config.activate.on-profile", profile) == profile]
    return {{key: value for document in active for key, value in document.items()}}
for file in sys.argv[1:]:
    text = open(file, encoding="utf-8-sig").read()
    pairs = flatten({load}, [])
    assert len(dict(pairs)) == len(pairs), "a key has a twin in " + text
    print("".join(f"{{key}}\0{{value}}\0" for key, value in pairs), end="\1")"#
    );
    run(
        folder
            .command("/usr/bin/python3")
            .args(["-Xutf8", "-c", &script]),
        files,
    )
}

pub fn configparser(folder: &Folder, files: &[String]) -> Vec<Settings> {
    python(folder, "ini(text)", files)
}

pub fn toml(folder: &Folder, files: &[String]) -> Vec<Settings> {
    python(folder, "tomllib.loads(text)", files)
}

pub fn json(folder: &Folder, files: &[String]) -> Vec<Settings> {
    python(folder, "json.loads(without_comments(text))", files)
}

pub fn yaml(folder: &Folder, files: &[String]) -> Vec<Settings> {
    python(folder, "yaml.safe_load(text) or {}", files)
}

/// Merges the documents as Spring does without a profile.
pub fn spring(folder: &Folder, files: &[String]) -> Vec<Settings> {
    python(folder, "spring(text, 'default')", files)
}

pub fn spring_in_production(folder: &Folder, files: &[String]) -> Vec<Settings> {
    python(folder, "spring(text, 'prod')", files)
}

pub const POSTGRES_KEYS: [&str; 4] = [
    "archive_command",
    "event_source",
    "log_line_prefix",
    "ssl_ca_file",
];

pub fn postgres(folder: &Folder, files: &[String]) -> Vec<Settings> {
    folder.write("postgresql.auto.conf", "");
    let script = format!(
        r#"programs=(/usr/lib/postgresql/*/bin/postgres)
        for key in {}; do
            printf '%s\0' "$key"
            "${{programs[0]}}" -C "$key" -D . -c config_file="$file" -c archive_mode=on | sed -z 's/\n$//'
            printf '\0'
        done"#,
        POSTGRES_KEYS.join(" ")
    );
    for_each_file(folder, &script, files)
}

pub fn mysql(folder: &Folder, files: &[String]) -> Vec<Settings> {
    let script = r#"for group in mysqld client mysqldump; do
        my_print_defaults --defaults-file="$file" "$group" |
            sed -E "/=/!s/$/=/; s/^--(loose-)?/$group./; :dash; s/^([^=]*)-/\1_/; t dash; s/=/\x00/" | tr '\n' '\0'
    done"#;
    for_each_file(folder, script, files)
}

pub fn redis(folder: &Folder, files: &[String]) -> Vec<Settings> {
    let read = |file: &String| {
        let mut command = folder.command("redis-server");
        command
            .arg(file)
            .args(["--port", "0", "--unixsocket", "socket", "--dir"])
            .arg(folder.root());
        command.args(["--daemonize", "no", "--logfile", "", "--pidfile", "pid"]);
        let server = Program::start(&mut command);
        server.expect_log("eady to accept connections");
        let query = ["-s", "socket", "--json", "-3", "config", "get", "*"];
        serde_json::from_str(&finish(folder.command("redis-cli").args(query), "").ok()).unwrap()
    };
    files.iter().map(read).collect()
}

pub fn pgbouncer(folder: &Folder, files: &[String]) -> Vec<Settings> {
    let sockets = tempfile::tempdir().unwrap();
    finish(folder.command("chmod").arg("777").arg(sockets.path()), "").ok();
    let sockets = sockets.path().to_str().unwrap();
    let own_lines =
        "listen_addr =\nauth_type = any\nauth_file =\nlogfile =\npidfile =\nadmin_users = admin";
    let main = format!("%include case\nunix_socket_dir = {sockets}\n{own_lines}\n");
    folder.write("main.ini", main);
    folder.write("case", "[pgbouncer]\n");
    let mut command = folder.command("/usr/sbin/pgbouncer");
    if rustix::process::geteuid().is_root() {
        command.args(["-u", "nobody"]);
    }
    let server = Program::start(command.arg("main.ini"));
    server.expect_log("process up");

    let script = format!(
        r#"cp "$file" case
        psql -XAtqz -h {sockets} -p 6432 -U admin pgbouncer -c RELOAD -c 'SHOW CONFIG' |
            sed -E 's/^([^\x00]*\x00[^\x00]*).*/pgbouncer.\1/' | tr '\n' '\0'"#
    );
    for_each_file(folder, &script, files)
}
