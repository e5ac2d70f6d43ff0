//! How `recipe: redis` finds its way to servers that are set up as images and charts do it.

use std::{
    env, fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use super::{pod_with_recipe, unprivileged};
use crate::support::{
    Program, TestPod, eventually, eventually_eq, finish, free_port, generic, repository, wrapped,
};

pub const VALKEY: &str = "valkey-server=9.1.0";
const ODD_PASSWORD: &str = r#"s3cr3t "a' \n*$(b)"#;
/// The same, as CONFIG REWRITE writes it.
const ODD_PASSWORD_QUOTED: &str = r#""s3cr3t\x20\"a' \\n*$(b)""#;
const TLS_FILES: &str =
    "--tls-cert-file server.pem --tls-key-file server.key --tls-ca-cert-file ca.crt";

#[derive(Clone, Copy, PartialEq)]
enum Flavour {
    Redis,
    /// Its sidecar has nothing but valkey-cli and BusyBox.
    Valkey,
}

/// Runs each function as a test of Redis, and as one of Valkey.
macro_rules! for_both {
    ($($test:ident,)*) => {$(
        mod $test {
            #[test]
            fn redis() {
                super::$test(super::Flavour::Redis);
            }

            #[test]
            fn valkey() {
                super::$test(super::Flavour::Valkey);
            }
        }
    )*};
}

for_both![
    a_password_is_found_in_each_variable_and_file,
    a_password_is_found_in_the_config_and_what_it_includes,
    an_acl_user_is_found_where_the_default_one_may_not_configure,
    tls_is_found_also_with_a_client_certificate,
    a_secret_may_be_rotated_before_the_server,
    a_server_may_be_rotated_before_the_secret,
    a_sentinel_and_a_master_are_left_alone,
    a_server_without_config_says_so,
    settings_override_what_would_be_found,
];

struct Setup {
    pod: TestPod,
    flavour: Flavour,
    port: u16,
    /// How the test itself reaches the server.
    client_options: String,
    password: String,
}

impl Setup {
    fn new(flavour: Flavour) -> Self {
        let port = free_port();
        let setup = Self {
            pod: pod_with_recipe(""),
            flavour,
            port,
            client_options: format!("-p {port}"),
            password: String::new(),
        };
        setup.configure("{}");
        fs::create_dir(setup.pod.path("data")).unwrap();
        setup.pod.install_busybox("bin");
        let link = |program: PathBuf, name: &str| {
            symlink(program, setup.pod.path("bin").join(name)).unwrap()
        };
        match flavour {
            Flavour::Redis => link(on_path("redis-server"), "redis-server"),
            Flavour::Valkey => {
                let programs = finish(
                    Command::new(repository("scripts/conda-program")).arg(VALKEY),
                    "",
                )
                .ok();
                let programs = Path::new(programs.trim());
                link(programs.join("valkey-server"), "valkey-server");
                link(programs.join("valkey-server"), "redis-server");
                link(programs.join("valkey-cli"), "valkey-cli");
            }
        }
        setup
    }

    /// The recipe with these settings. Its `process` takes only this test's servers, whose titles have the folder.
    fn configure(&self, with: &str) {
        let recipe = fs::read_to_string(repository("config/redis.yaml")).unwrap();
        let (_, process) = recipe.split_once("\nprocess:\n").unwrap();
        let (process, _) = process.split_once("\ntimeout:").unwrap();
        let folder = self.pod.path("bin");
        let process = format!("process:\n{process}\n  cmdline: {}", folder.display());
        self.pod.write(
            "config.yaml",
            format!("recipe: redis\nwith: {with}\n{process}"),
        );
    }

    fn server_command(&self) -> Command {
        match self.flavour {
            Flavour::Redis => self.command("bin/redis-server"),
            Flavour::Valkey => self.command("bin/valkey-server"),
        }
    }

    fn command(&self, program: &str) -> Command {
        self.pod.command(self.pod.path(program).to_str().unwrap())
    }

    /// With these arguments, and with the test's password if it has one.
    fn start_server(&self, arguments: &str) -> Program {
        self.start(self.server_command(), arguments)
    }

    fn start(&self, mut command: Command, arguments: &str) -> Program {
        let arguments = arguments.replace("PORT", &self.port.to_string());
        command
            .args(arguments.split(' '))
            .args(["--bind", "127.0.0.1", "--save", ""]);
        if !self.password.is_empty() {
            command.args(["--requirepass", &self.password]);
        }
        let server = Program::start(&mut command);
        server.expect_log("eady to accept connections");
        server
    }

    fn sidecar_command(&self, variables: &[(&str, &str)]) -> Command {
        let mut command = self.pod.sidecar_command("run");
        if self.flavour == Flavour::Valkey {
            command.env("PATH", self.pod.path("bin"));
        }
        command.envs(variables.iter().copied());
        command
    }

    fn start_sidecar(&mut self, variables: &[(&str, &str)]) {
        self.pod.launch(&mut self.sidecar_command(variables));
        self.pod.sidecar().expect_log(" ready\n");
    }

    #[track_caller]
    fn ask(&self, command: &str) -> String {
        self.ask_at(&self.client_options, command)
    }

    #[track_caller]
    fn ask_at(&self, options: &str, command: &str) -> String {
        let mut client = self.pod.command("redis-cli");
        client
            .arg("-e")
            .args(options.split(' '))
            .args(command.split(' '));
        if !self.password.is_empty() {
            client.env("REDISCLI_AUTH", &self.password);
        }
        finish(&mut client, "").ok()
    }

    fn change_password(&mut self, password: &str) {
        self.ask(&format!("config set requirepass {password}"));
        self.password = password.to_owned();
    }

    fn failed_logins(&self) -> u32 {
        let errors = self.ask("info errorstats");
        let count = errors
            .lines()
            .find_map(|line| line.strip_prefix("errorstat_WRONGPASS:count="));
        count.map_or(0, |count| count.parse().unwrap())
    }

    fn logs_each_command(&self) -> bool {
        self.ask("config get slowlog-log-slower-than")
            .ends_with("\n0\n")
    }

    #[track_caller]
    fn set(&self) {
        self.pod
            .apply(generic("slow").service("redis").set("slowlog_micros", 0));
        self.pod.expect_state("slow", "Applied");
        self.ask("echo marker");
        assert!(self.ask("slowlog get -1").contains("marker"));
    }

    #[track_caller]
    fn undo(&self) {
        self.pod.delete("slow");
        self.pod.expect_undone("slow");
        assert!(!self.logs_each_command());
        self.ask("slowlog reset");
    }

    #[track_caller]
    fn set_and_undo(&self) {
        self.set();
        self.undo();
        assert!(!self.pod.sidecar().log().contains("s3cr3t"));
    }

    /// Waits until the service's report has these words.
    #[track_caller]
    fn expect_message(&self, words: &str) {
        let words_or_message = || {
            let message = self.pod.report()["services"][0]["message"].to_string();
            if message.contains(words) {
                words.to_owned()
            } else {
                message
            }
        };
        eventually_eq(words_or_message, words);
    }

    /// The server's certificate is not named as one that the sidecar would come upon.
    fn make_certificate(&mut self) {
        self.pod.certificate("server");
        fs::rename(self.pod.path("server.crt"), self.pod.path("server.pem")).unwrap();
        self.client_options += " --tls --cacert ca.crt --cert server.pem --key server.key";
    }
}

fn on_path(program: &str) -> PathBuf {
    let path = env::var_os("PATH").unwrap();
    let mut candidates = env::split_paths(&path).map(|folder| folder.join(program));
    candidates.find(|file| file.exists()).unwrap()
}

fn a_password_is_found_in_each_variable_and_file(flavour: Flavour) {
    let mut setup = Setup::new(flavour);
    setup.pod.write("unix", "s3cr3t-1\n");
    setup.pod.write("windows", "s3cr3t-2\r\n");
    let table = [
        ("REDIS_PASSWORD", ODD_PASSWORD, ODD_PASSWORD),
        ("REDISCLI_AUTH", "s3cr3t\n", "s3cr3t\n"),
        ("AUTH", "s3cr3t-0", "s3cr3t-0"),
        ("REDIS_ARGS", "--hz 9 --requirepass 's3cr3t 3'", "s3cr3t 3"),
        ("VALKEY_PASSWORD_FILE", "unix", "s3cr3t-1"),
        ("MY_REDIS_PASS_FILE", "windows", "s3cr3t-2"),
    ];
    for (variable, value, password) in table {
        setup.pod.sidecar = None;
        setup.password = password.to_owned();
        let _server = setup.start_server("--port PORT");
        setup.start_sidecar(&[(variable, value)]);
        setup.set_and_undo();
    }
}

#[test]
fn a_password_is_found_in_the_arguments_of_a_server_that_keeps_them() {
    let mut setup = Setup::new(Flavour::Redis);
    setup.password = ODD_PASSWORD.to_owned();
    let _server = setup.start_server("--port PORT --set-proc-title no");
    setup.start_sidecar(&[]);
    setup.set_and_undo();
}

fn a_password_is_found_in_the_config_and_what_it_includes(flavour: Flavour) {
    let mut setup = Setup::new(flavour);
    setup.pod.write("conf/redis.conf", "include more/*.inc\n");
    setup.pod.write(
        "more/login.inc",
        format!("  RequirePass {ODD_PASSWORD_QUOTED}\r\n"),
    );
    let _server = setup.start_server("conf/redis.conf --port PORT");
    setup.password = ODD_PASSWORD.to_owned();
    setup.start_sidecar(&[("REDIS_PASSWORD", "a-stale-one")]);
    eventually("the first reading", || {
        setup.pod.report()["services"][0]["readings"]["values"].is_array()
    });
    setup.set_and_undo();

    let failed_logins = setup.failed_logins();
    assert!(failed_logins > 0);
    setup.set_and_undo();
    assert_eq!(setup.failed_logins(), failed_logins);
}

fn an_acl_user_is_found_where_the_default_one_may_not_configure(flavour: Flavour) {
    let mut setup = Setup::new(flavour);
    let hash = finish(&mut Command::new("sha256sum"), "s3cr3t").ok();
    let table = [
        ("on nopass +@all -config", ">s3cr3t".to_owned(), ""),
        ("off", format!("#{}", &hash[..64]), "s3cr3t"),
    ];
    setup.client_options += " --user admin";
    for (default, rule, variable) in table {
        let users = format!(
            "user default {default}\nuser reader on >other +@read\nuser admin on {rule} ~* +@all\n"
        );
        setup.pod.sidecar = None;
        setup.pod.write("users.acl", users);
        setup.password.clear();
        let _server = setup.start_server("--port PORT --aclfile users.acl");
        setup.password = "s3cr3t".to_owned();
        setup.start_sidecar(&[("REDIS_PASSWORD", variable)]);
        setup.set_and_undo();
    }
}

fn tls_is_found_also_with_a_client_certificate(flavour: Flavour) {
    let mut setup = Setup::new(flavour);
    setup.make_certificate();
    setup.password = "s3cr3t".to_owned();
    let password = ("REDIS_PASSWORD", "s3cr3t");
    let only_tls = format!("--port 0 --tls-port PORT {TLS_FILES}");
    let server = setup.start_server(&format!("{only_tls} --tls-auth-clients no"));
    setup.start_sidecar(&[password]);
    setup.set_and_undo();

    drop(server);
    let _server = setup.start_server(&only_tls);
    setup.start_sidecar(&[password]);
    setup.expect_message("name one by REDIS_TLS_CERT_FILE and REDIS_TLS_KEY_FILE");

    let certificate = ("REDIS_TLS_CERT_FILE", "server.pem");
    setup.start_sidecar(&[password, certificate, ("REDIS_TLS_KEY_FILE", "server.key")]);
    setup.set_and_undo();
}

fn a_secret_may_be_rotated_before_the_server(flavour: Flavour) {
    let mut setup = Setup::new(flavour);
    let variables = [("REDIS_PASSWORD_FILE", "secret")];
    setup.password = "s3cr3t-old".to_owned();
    setup.pod.write("secret", "s3cr3t-old");
    let server = setup.start_server("--port PORT");
    setup.start_sidecar(&variables);
    setup.set();

    setup.pod.write("secret", "s3cr3t-new");
    setup.pod.kill_sidecar();
    setup.start_sidecar(&variables);
    setup.undo();
    setup.set();
    assert_eq!(setup.failed_logins(), 0);

    // A new process may have either.
    drop(server);
    let _server = setup.start_server("--port PORT");
    eventually("the value to be set again", || setup.logs_each_command());
    setup.pod.expect_state("slow", "Applied");
    setup.change_password("s3cr3t-new");
    setup.undo();
}

fn a_server_may_be_rotated_before_the_secret(flavour: Flavour) {
    let mut setup = Setup::new(flavour);
    setup.password = "s3cr3t-old".to_owned();
    setup.pod.write("secret", "s3cr3t-old");
    let _server = setup.start_server("--port PORT");
    setup.start_sidecar(&[("REDIS_PASSWORD_FILE", "secret")]);
    setup.set_and_undo();

    setup.change_password("s3cr3t-new");
    setup
        .pod
        .apply(generic("slow").service("redis").set("slowlog_micros", 0));
    let message = setup.pod.expect_state("slow", "Failed");
    let explanation =
        "(WRONGPASS); tried no password, secret; give `with: {password_env: VARIABLE}`";
    assert!(message.contains(explanation), "{message}");

    setup.pod.write("secret", "s3cr3t-new");
    setup.set_and_undo();
}

fn a_sentinel_and_a_master_are_left_alone(flavour: Flavour) {
    let mut setup = Setup::new(flavour);
    let (master_port, sentinel_port) = (free_port(), free_port());
    let _master = setup.start(
        setup.pod.command("redis-server"),
        &format!("--port {master_port}"),
    );
    setup.pod.write(
        "sentinel.conf",
        format!("bind 127.0.0.1\nport {sentinel_port}\n"),
    );
    let sentinel = Program::start(
        setup
            .command("bin/redis-server")
            .args(["sentinel.conf", "--sentinel"]),
    );
    sentinel.expect_log("Sentinel ID");
    let replica = format!("--port PORT --replicaof 127.0.0.1 {master_port}");
    let _replica = setup.start(setup.command("bin/redis-server"), &replica);
    setup.start_sidecar(&[("REDIS_MASTER_PORT_NUMBER", &master_port.to_string())]);

    setup.set_and_undo();

    for port in [sentinel_port, master_port] {
        setup.configure(&format!("{{port: {port}}}"));
        setup.start_sidecar(&[]);
        setup.expect_message(&format!("does not listen on port {port}"));
    }
    let commands = setup.ask_at(&format!("-p {master_port}"), "info commandstats");
    assert!(!commands.contains("cmdstat_config"), "{commands}");
}

fn a_server_without_config_says_so(flavour: Flavour) {
    let mut setup = Setup::new(flavour);
    setup
        .pod
        .write("redis.conf", "rename-command CONFIG \"\"\n");
    let _server = setup.start_server("redis.conf --port PORT");
    setup.start_sidecar(&[]);

    setup
        .pod
        .apply(generic("slow").service("redis").set("slowlog_micros", 0));

    let message = setup.pod.expect_state("slow", "Failed");
    assert!(
        message.contains("CONFIG command is renamed or disabled"),
        "{message}"
    );
}

fn settings_override_what_would_be_found(flavour: Flavour) {
    let mut setup = Setup::new(flavour);
    setup.make_certificate();
    let ports = format!(
        "--port {} --tls-port PORT --tls-auth-clients no {TLS_FILES}",
        free_port()
    );
    let _server = setup.start_server(&ports);
    setup.ask("acl setuser admin on >s3cr3t +@all");
    setup.pod.write("login", "s3cr3t\n");
    let login = setup.pod.path("login").display().to_string();
    let variables = [("LOGIN", "s3cr3t"), ("REDIS_PASSWORD", "wrong")];

    let failing = [
        (
            format!("{{password_file: {login}-gone}}"),
            "which is missing, empty or not readable",
        ),
        (
            format!("{{port: {}, tls: false}}", setup.port),
            "hung up, as one with TLS does",
        ),
        (
            "{user: nobody, password_env: LOGIN}".to_owned(),
            "tried password_env;",
        ),
    ];
    for (with, words) in failing {
        setup.pod.sidecar = None;
        setup.configure(&with);
        setup.start_sidecar(&variables);
        setup.expect_message(words);
    }

    for password in [
        "password_env: LOGIN".to_owned(),
        format!("password_file: {login}"),
    ] {
        setup.pod.sidecar = None;
        setup.configure(&format!("{{tls: true, user: admin, {password}}}"));
        setup.start_sidecar(&variables);
        setup.set_and_undo();
    }
}

#[test]
fn of_two_servers_the_one_on_the_given_port_is_taken_and_none_is_guessed() {
    let mut setup = Setup::new(Flavour::Redis);
    let other_port = free_port();
    let _older = setup.start_server(&format!("--port {other_port}"));
    let _server = setup.start_server("--port PORT");
    setup.start_sidecar(&[]);
    setup.expect_message("several servers run here");

    setup.configure(&format!("{{port: {}}}", setup.port));
    setup.start_sidecar(&[]);
    setup.set_and_undo();

    let commands = setup.ask_at(&format!("-p {other_port}"), "info commandstats");
    assert!(!commands.contains("cmdstat_config|set"), "{commands}");
}

#[test]
fn a_server_that_got_a_value_while_alone_gets_the_undo_and_the_other_nothing() {
    let mut setup = Setup::new(Flavour::Redis);
    // Tests cannot share 6379.
    let usual_port = free_port();
    let config = fs::read_to_string(setup.pod.path("config.yaml")).unwrap();
    let config = format!("{config}\nfunctions: ['USUAL_PORT={usual_port}']");
    setup.pod.write("config.yaml", config);
    let early = setup.start_server("--port PORT");
    setup.start_sidecar(&[]);
    setup.set();

    let _usual = setup.start_server(&format!("--port {usual_port}"));
    let message = setup.pod.expect_state("slow", "Failed");
    assert!(message.contains("while it ran alone"), "{message}");
    setup.undo();

    drop(early);
    let slow = generic("slow").service("redis").set("slowlog_micros", 0);
    setup.pod.apply(slow);
    setup.pod.expect_state("slow", "Waiting");
    let report_names_it = || setup.pod.report().to_string().contains("the chosen one of");
    eventually_eq(report_names_it, true);
    let commands = setup.ask_at(&format!("-p {usual_port}"), "info commandstats");
    assert!(!commands.contains("cmdstat_config|set"), "{commands}");
}

#[test]
fn a_password_that_may_not_be_remembered_is_found_each_time() {
    let mut setup = Setup::new(Flavour::Redis);
    let config = fs::read_to_string(setup.pod.path("config.yaml")).unwrap();
    let config = format!("{config}\nfunctions: ['may_remember_password() {{ false; }}']");
    setup.pod.write("config.yaml", config);
    setup.password = "s3cr3t".to_owned();
    let _server = setup.start_server("--port PORT");
    setup.start_sidecar(&[("REDIS_PASSWORD", "s3cr3t")]);

    setup.set_and_undo();

    assert_eq!(setup.failed_logins(), 0);
}

/// As with the official image, whose script drops to another user than the sidecar's.
#[test]
fn another_users_server_is_found_and_told_from_the_others_of_that_user() {
    let mut setup = Setup::new(Flavour::Redis);
    let as_nobody = |program: PathBuf| unprivileged(&setup.pod, "data", program);
    let commands = [(); 3].map(|()| as_nobody(setup.pod.path("bin/redis-server")));
    let other_port = free_port();
    let _other = setup.start(
        as_nobody(on_path("redis-server")),
        &format!("--port {other_port}"),
    );
    let start_sidecar = |setup: &mut Setup| {
        let without_ptrace = ["setpriv", "--bounding-set", "-sys_ptrace"];
        let sidecar = setup.sidecar_command(&[("REDIS_PASSWORD", "s3cr3t")]);
        setup.pod.launch(&mut wrapped(&without_ptrace, &sidecar));
    };
    let socket = setup.pod.path("data/redis.sock").display().to_string();
    let on_port = setup.client_options.clone();
    let table = [
        (
            format!("--port 0 --unixsocket {socket}"),
            format!("-s {socket}"),
        ),
        (
            "--port PORT --set-proc-title no".to_owned(),
            on_port.clone(),
        ),
        ("--port PORT".to_owned(), on_port),
    ];
    setup.password = "s3cr3t".to_owned();
    let mut server = None;
    for (command, (arguments, client_options)) in commands.into_iter().zip(table) {
        setup.pod.sidecar = None;
        drop(server.take());
        server = Some(setup.start(command, &arguments));
        setup.client_options = client_options;
        start_sidecar(&mut setup);
        setup.set_and_undo();
    }

    setup.configure(&format!("{{port: {other_port}}}"));
    start_sidecar(&mut setup);
    setup.expect_message("another server than process");
}
