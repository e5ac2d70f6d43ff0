//! A MySQL or MariaDB server for a test.

use std::{env, path::PathBuf, process::Command};

use super::{pod_with, unprivileged};
use crate::support::{Finished, Folder, Program, TestPod, finish, free_port, repository};

pub const PASSWORD: &str = "s3 $ecret|\\";

const MYSQL_PACKAGES: [&str; 2] = ["mysql-server=9.6.0", "mysql-client=9.6.0"];

#[derive(Clone, Copy, PartialEq)]
pub enum Maker {
    MySql,
    MariaDb,
}

pub struct Server {
    pub port: u16,
    maker: Maker,
    folder: PathBuf,
    /// Where MySQL's programs are. MariaDB's are on the PATH.
    programs: Option<PathBuf>,
}

/// A pod with the recipe's config, which finds only the server in the subfolder `volume`.
pub fn pod_for_mysql() -> TestPod {
    let only_ours = "process:\n  cmdline: FOLDER/volume/\n";
    pod_with("config/mysql.yaml", &[("process:\n", only_ours)])
}

/// A password as SQL takes it.
pub fn literal(password: &str) -> String {
    format!("'{}'", password.replace('\\', "\\\\"))
}

impl Server {
    /// Makes its data. The users `root` and `app` have [`PASSWORD`], unless the statements of `setup` change that.
    pub fn create(pod: &Folder, maker: Maker, subfolder: &str, setup: &str) -> Self {
        let password = literal(PASSWORD);
        let users = format!(
            "CREATE USER IF NOT EXISTS app IDENTIFIED BY {password};
CREATE USER IF NOT EXISTS root IDENTIFIED BY {password};
GRANT ALL ON *.* TO root;
DROP USER IF EXISTS root@'127.0.0.1', root@'::1';
ALTER USER root@localhost IDENTIFIED BY {password};
{setup}\n"
        );
        pod.write(&format!("{subfolder}/users.sql"), users);
        let server = Self {
            port: free_port(),
            maker,
            folder: pod.path(subfolder),
            programs: (maker == Maker::MySql).then(mysql_programs),
        };
        let mut install = match &server.programs {
            Some(programs) => Command::new(programs.join("mysqld")),
            None => unprivileged(pod, subfolder, "mariadb-install-db"),
        };
        install.args(server.storage_arguments()).arg(match maker {
            Maker::MySql => "--initialize-insecure",
            Maker::MariaDb => "--skip-test-db",
        });
        finish(&mut install, "").ok();
        server
    }

    fn storage_arguments(&self) -> Vec<String> {
        let folder = self.folder.display();
        let of_maker: &[&str] = match self.maker {
            Maker::MySql => &[
                "--user=root",
                "--innodb-flush-method=nosync",
                "--performance-schema=OFF",
                "--skip-log-bin",
                "--mysqlx=OFF",
            ],
            Maker::MariaDb => &["--innodb-log-file-size=4M"],
        };
        let mut arguments = vec![
            "--no-defaults".to_owned(),
            "--innodb-buffer-pool-size=8M".to_owned(),
            "--skip-name-resolve".to_owned(),
            format!("--datadir={folder}/data"),
            // A server that starts deletes all temporary tables in that folder, also those of another test's server.
            format!("--tmpdir={folder}"),
        ];
        arguments.extend(of_maker.iter().map(ToString::to_string));
        arguments
    }

    pub fn command(&self) -> Command {
        let mut command = match &self.programs {
            Some(programs) => Command::new(programs.join("mysqld")),
            None => Command::new("/usr/sbin/mariadbd"),
        };
        command.args(self.storage_arguments());
        if self.maker == Maker::MariaDb && rustix::process::geteuid().is_root() {
            command.arg("--user=nobody");
        }
        command.args(["--bind-address=127.0.0.1", &format!("--port={}", self.port)]);
        command.arg(format!("--socket={}", self.socket().display()));
        command
            .arg("--init-file")
            .arg(self.folder.join("users.sql"));
        command.args(["--general-log-file=general", "--slow-query-log-file=slow"]);
        command.args(["--max-connections=40", "--connect-timeout=600"]);
        command
    }

    pub fn start(&self, command: &mut Command) -> Program {
        let process = Program::start(command.current_dir(&self.folder));
        process.expect_log("ready for connections");
        process
    }

    fn socket(&self) -> PathBuf {
        self.folder.join("mysql.sock")
    }

    /// The sidecar, with the client of this server's maker.
    pub fn sidecar_command(&self, pod: &TestPod) -> Command {
        let path = env::var_os("PATH").unwrap();
        let folders = self.programs.iter().cloned().chain(env::split_paths(&path));
        let mut command = pod.sidecar_command("run");
        command.env("PATH", env::join_paths(folders).unwrap());
        command
    }

    pub fn run(&self, user: &str, statement: &str) -> Finished {
        self.run_with(user, PASSWORD, statement)
    }

    pub fn run_with(&self, user: &str, password: &str, statement: &str) -> Finished {
        let mut command = match &self.programs {
            Some(programs) => Command::new(programs.join("mysql")),
            None => Command::new("mariadb"),
        };
        command.args(["--no-defaults", "-N", "-u", user, "-e", statement]);
        command.arg("--socket").arg(self.socket());
        finish(command.env("MYSQL_PWD", password), "")
    }
}

fn mysql_programs() -> PathBuf {
    let mut install = Command::new(repository("scripts/conda-program"));
    let output = install.args(MYSQL_PACKAGES).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().into()
}
