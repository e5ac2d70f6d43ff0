//! The built-in files app.sh and passwords.sh, in each shell that an image may have.

use std::{
    fs,
    net::TcpListener,
    os::unix::{
        fs::{chown, symlink},
        net::UnixListener,
    },
    process::{self, Command},
};

use crate::support::{Folder, Memory, Program, finish, repository};

const ODD_PASSWORD: &str = r#" a "b' \n*$(c) "#;

/// A folder, which also gives its name to the namespace that the commands remember things for.
struct Commands {
    folder: Folder,
    namespace: String,
    memory: Memory,
}

impl Commands {
    fn new() -> Self {
        let folder = Folder::new();
        folder.install_busybox("busybox");
        let namespace = folder.root().file_name().unwrap().display().to_string();
        let memory = Memory::of(&namespace, "web-0");
        Self {
            folder,
            namespace,
            memory,
        }
    }

    /// The script with dash, with bash, and with nothing but BusyBox.
    fn in_each_shell(&self, script: &str) -> [Command; 3] {
        let read =
            |name: &str| fs::read_to_string(repository("config/functions").join(name)).unwrap();
        let script = format!("{}{}{script}", read("app.sh"), read("passwords.sh"));
        let mut busybox = self
            .folder
            .command(self.folder.path("busybox/sh").to_str().unwrap());
        busybox.env("PATH", self.folder.path("busybox"));
        let mut shells = [
            self.folder.command("dash"),
            self.folder.command("bash"),
            busybox,
        ];
        for shell in &mut shells {
            shell
                .args(["-euc", &script])
                .env("POD_NAMESPACE", &self.namespace)
                .env("POD_NAME", "web-0")
                .env("CONFIGURATOR_SERVICE", "db");
        }
        shells
    }

    #[track_caller]
    fn expect(&self, script: &str, variables: &[(&str, &str)], expected: &str) {
        for mut shell in self.in_each_shell(script) {
            let finished = finish(shell.envs(variables.iter().copied()), "");
            assert_eq!(finished.stderr, "", "{:?}", shell.get_program());
            assert_eq!(finished.ok(), expected, "{:?}", shell.get_program());
        }
    }
}

#[test]
fn the_apps_options_variables_and_password_files_are_read_as_they_are() {
    let commands = Commands::new();
    commands
        .folder
        .write("password", format!("{ODD_PASSWORD}\r\n"));
    let mut app = commands.folder.command("sh");
    app.args([
        "-c",
        "echo up; sleep 600; :",
        "--db",
        "a b",
        "--db=c",
        "--db",
    ])
    .env("LOGIN", "the-old-one")
    .env("LOGIN_FILE", "password")
    .env("TEXT", "one\nFORGED=two");
    let app = Program::start(&mut app);
    app.expect_log("up");
    let pid = app.pid().to_string();
    let variables = [("CONFIGURATOR_PID", pid.as_str()), ("LOGIN", "the-new-one")];

    commands.expect(
        "app_option --db; app_option --other",
        &variables,
        "a b\nc\n",
    );
    commands.expect(
        "app_variable FORGED || app_variable TEXT",
        &variables,
        "one\nFORGED=two\n",
    );
    let passwords = format!("the-new-one\nthe-old-one\n{ODD_PASSWORD}\r\n{ODD_PASSWORD}\n");
    commands.expect("password_in UNSET LOGIN", &variables, &passwords);
}

#[test]
fn the_apps_own_addresses_are_listed_and_none_without_a_process() {
    let commands = Commands::new();
    let tcp = TcpListener::bind("127.0.0.2:0").unwrap();
    let path = commands.folder.path("a b.sock");
    let _unix = UnixListener::bind(&path).unwrap();
    let address = format!("127.0.0.2 {}", tcp.local_addr().unwrap().port());
    let script = format!(
        "{{ app_addresses; app_sockets; }} | grep -cxF -e '{address}' -e '{}' || true",
        path.display()
    );
    let other = Program::start(Command::new("sh").args(["-c", "echo up; sleep 600"]));
    other.expect_log("up");

    commands.expect(
        &script,
        &[("CONFIGURATOR_PID", &process::id().to_string())],
        "2\n",
    );
    commands.expect(&script, &[("CONFIGURATOR_PID", "")], "0\n");
    commands.expect(
        &script,
        &[("CONFIGURATOR_PID", &other.pid().to_string())],
        "0\n",
    );
}

#[test]
fn what_is_remembered_stays_with_its_pod_and_service() {
    let commands = Commands::new();
    let remember = r#"remember password "$LOGIN"; recall password; recall other"#;
    commands.expect(
        remember,
        &[("LOGIN", ODD_PASSWORD)],
        &format!("{ODD_PASSWORD}\n"),
    );

    commands.expect("recall password", &[], &format!("{ODD_PASSWORD}\n"));
    commands.expect("recall password", &[("CONFIGURATOR_SERVICE", "d")], "");
    commands.expect("recall password", &[("POD_NAME", "web-1")], "");
}

#[test]
fn no_password_is_left_in_the_nodes_memory() {
    let commands = Commands::new();
    // A test cannot choose to be in the namespace that the machine has booted with.
    let in_namespace = |number: u32| {
        format!(
            "readlink() {{ echo 'ipc:[{number}]'; }}
            remember password s3cr3t; remember port 1; recall password; recall port"
        )
    };
    let in_a_pod = [("KUBERNETES_SERVICE_HOST", "127.0.0.1")];

    commands.expect(&in_namespace(4_026_531_839), &in_a_pod, "1\n");
    commands.expect(&in_namespace(4_026_532_500), &in_a_pod, "s3cr3t\n1\n");
}

#[test]
fn another_users_folder_or_link_is_neither_read_nor_written() {
    let commands = Commands::new();
    let planted = format!("{}db+0", commands.memory.prefix());
    fs::create_dir(&planted).unwrap();
    fs::write(format!("{planted}/password"), "planted\n").unwrap();
    chown(&planted, Some(65534), None).unwrap();
    symlink(commands.folder.root(), format!("{planted}0")).unwrap();

    commands.expect("recall password", &[], "");
    commands.expect("remember password ours; recall password", &[], "ours\n");

    assert_eq!(
        fs::read_to_string(format!("{planted}/password")).unwrap(),
        "planted\n"
    );
    assert!(!commands.folder.has("password"));
}
