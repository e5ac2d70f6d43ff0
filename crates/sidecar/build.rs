//! Compiles jvm-agent/ into the jar that is built into the program. Without a JDK that jar is empty.

use std::{
    env, fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    process::Command,
};

const SOURCES: &str = "jvm-agent";
/// If this is set, a missing JDK fails the build.
const REQUIRED: &str = "CONFIGURATOR_REQUIRE_JDK";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={SOURCES}");
    let output = PathBuf::from(env::var_os("OUT_DIR").ok_or(ErrorKind::NotFound)?);
    let jar = output.join("jvm-agent.jar");
    let Err(error) = build_jar(&output.join("classes"), &jar) else {
        return Ok(());
    };
    if env::var_os(REQUIRED).is_some() {
        return Err(error);
    }
    println!("cargo::rerun-if-env-changed={REQUIRED}");
    println!("cargo::warning=this program will not run the recipe jvm as a sidecar: {error}");
    fs::write(jar, "")
}

fn build_jar(classes: &Path, jar: &Path) -> io::Result<()> {
    if classes.exists() {
        fs::remove_dir_all(classes)?;
    }
    let mut javac = Command::new("javac");
    javac.args(["--release", "8", "-nowarn", "-d"]).arg(classes);
    for entry in fs::read_dir(SOURCES)? {
        let path = entry?.path();
        if path.extension().is_some_and(|end| end == "java") {
            javac.arg(path);
        }
    }
    run(&mut javac)?;

    let mut packer = Command::new("jar");
    packer.arg("cfm").arg(jar);
    packer.arg(Path::new(SOURCES).join("MANIFEST.MF"));
    run(packer.arg("-C").arg(classes).arg("."))
}

fn run(command: &mut Command) -> io::Result<()> {
    let problem = match command.status() {
        Ok(status) if status.success() => return Ok(()),
        Ok(status) => status.to_string(),
        Err(error) => error.to_string(),
    };
    let program = command.get_program().display();
    Err(io::Error::other(format!(
        "{program} of a JDK 11 or later has failed: {problem}"
    )))
}
