//! The recipe `jvm`, against real JVMs. Each test goes by the lines that the app logs.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Write},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use rustix::process::Signal;

use super::{NOBODY, pod_with_recipe};
use crate::fleet::get::get;
use crate::support::{
    Finished, Folder, Generic, Program, TestPod, eventually_eq, finish, generic, repository,
    wrapped,
};

const LOGBACK: &[&str] = &["slf4j-api", "logback-core", "logback-classic"];
const LOG4J: &[&str] = &["log4j-api", "log4j-core"];
const BRIDGES: &[&str] = &["jul-to-slf4j", "log4j-api", "log4j-to-slf4j"];

/// In each of these, the root is at INFO, `shop` at WARN, and the other two loggers inherit.
const LOGBACK_XML: &str = r#"<configuration scan="true" scanPeriod="100 milliseconds">
  <appender name="out" class="ch.qos.logback.core.ConsoleAppender">
    <!-- filter -->
    <encoder><pattern>%logger=%msg;</pattern></encoder>
  </appender>
  <root level="INFO"><appender-ref ref="out"/></root>
  <logger name="shop" level="WARN"/>
</configuration>"#;
const LOG4J_XML: &str = r#"<Configuration>
  <Appenders>
    <Console name="out"><PatternLayout pattern="%c=%m;"/></Console>
    <Console name="own"><PatternLayout pattern="%c=%m;"/></Console>
  </Appenders>
  <Loggers>
    <Root level="INFO"><AppenderRef ref="out"/></Root>
    <Logger name="shop" level="WARN" additivity="false"><AppenderRef ref="own"/></Logger>
  </Loggers>
</Configuration>"#;
const JUL_PROPERTIES: &str = "handlers=java.util.logging.ConsoleHandler
java.util.logging.SimpleFormatter.format=%3$s=%5$s;
.level=INFO
shop.level=WARNING";
/// It trusts the app, and nothing else.
const POLICY: &str = r#"grant codeBase "file:${user.dir}/classes/" {
  permission java.security.AllPermission;
};"#;

const AT_REST: &str = "audit=info;";
const CART_AT_DEBUG: &str = "audit=info;shop.Cart=debug;shop.Cart=info;";

static CLASSES: LazyLock<PathBuf> = LazyLock::new(|| {
    let classes = Path::new(env!("CARGO_TARGET_TMPDIR")).join("jvm");
    let mut javac = Command::new("javac");
    javac.current_dir(repository("tests/suite/programs/jvm"));
    javac.args(["-cp", &class_path(&[LOGBACK, BRIDGES].concat())]);
    javac.args(["--release", "8", "-proc:none", "-d"]);
    javac.arg(&classes);
    javac.args(["App.java", "JarLauncher.java", "SpringApplication.java"]);
    finish(&mut javac, "").ok();
    classes
});

fn class_path(libraries: &[&str]) -> String {
    let jars = libraries.iter();
    let jars = jars.map(|name| format!(":/usr/share/java/{name}.jar"));
    format!("classes{}", String::from_iter(jars))
}

fn install_app(folder: &Folder) {
    let mut copy = folder.command("cp");
    finish(copy.arg("-r").arg(&*CLASSES).arg("classes"), "").ok();
    fs::remove_dir_all(folder.path("classes/org/springframework")).unwrap();
    folder.write("logback.xml", LOGBACK_XML);
    folder.write("log4j2.xml", LOG4J_XML);
    folder.write("logging.properties", JUL_PROPERTIES);
}

/// Its sidecar runs, and sees only the JVMs of this test.
fn pod(more_config: &str) -> TestPod {
    let config = "recipe: jvm\nprocess: {name: '^java$', cmdline: 'FOLDER '}\n";
    let mut pod = pod_with_recipe(&format!("{config}{more_config}"));
    install_app(&pod);
    pod.start_sidecar();
    pod
}

fn java(folder: &Folder, libraries: &[&str], arguments: &str) -> Command {
    let mut command = folder.command("java");
    command.arg(format!("-Dtest={}", folder.root().display()));
    command.args(["-Xmx64m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]);
    command.arg("-Dlogback.configurationFile=logback.xml");
    command.arg("-Dlog4j.configurationFile=log4j2.xml");
    command.args(["-cp", &class_path(libraries)]);
    command.args(arguments.split(' '));
    command
}

#[track_caller]
fn expect_lines(app: &Program, expected: &str) {
    let last_whole_line = || app.log().rsplit('\n').nth(1).map(str::to_owned);
    eventually_eq(last_whole_line, Some(expected.to_owned()));
}

fn level(name: &str, logger: &str, level: &str) -> Generic {
    let parameter = format!("logger.{logger}");
    generic(name).service("jvm").set(&parameter, level)
}

#[track_caller]
fn set(pod: &TestPod, name: &str, logger: &str, value: &str) {
    pod.apply(level(name, logger, value));
    pod.expect_state(name, "Applied");
}

#[track_caller]
fn unset(pod: &TestPod, name: &str) {
    pod.delete(name);
    pod.expect_undone(name);
}

/// Runs the recipe's command without a sidecar.
fn ask(folder: &Folder, app: &Program, request: &str) -> Finished {
    let mut command = folder.configurator();
    command.args(["jvm", "--pids", &app.pid().to_string()]);
    finish(command.args(request.split(' ')), "")
}

/// The ways to the agents' FIFOs that have this in their name.
fn fifos(app: &Program, name: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(format!("/proc/{}/fd", app.pid())).unwrap();
    let paths = files.filter_map(|file| Some(file.ok()?.path()));
    let has_name = |target: PathBuf| target.to_string_lossy().contains(name);
    Vec::from_iter(paths.filter(|path| fs::read_link(path).is_ok_and(has_name)))
}

fn agents_in(app: &Program) -> usize {
    fifos(app, ".requests").len()
}

fn levels_change_what_is_logged_and_go_back(libraries: &[&str], arguments: &str) {
    let pod = pod("");
    let mut app = Program::start(&mut java(&pod, libraries, arguments));
    expect_lines(&app, AT_REST);
    pod.expect_service("Ready", "");
    pod.catch_up();
    assert_eq!(agents_in(&app), 0);

    set(&pod, "cart", "shop.Cart", "DEBUG");
    expect_lines(&app, CART_AT_DEBUG);
    set(&pod, "root", "ROOT", "OFF");
    expect_lines(&app, "shop.Cart=debug;shop.Cart=info;");
    assert_eq!(
        ask(&pod, &app, "list").ok(),
        "logger.ROOT\tvalue=OFF\nlogger.shop\tvalue=WARN\nlogger.shop.Cart\tvalue=DEBUG\n"
    );
    unset(&pod, "root");
    unset(&pod, "cart");
    expect_lines(&app, AT_REST);

    // Only a logger that inherits again follows its parent.
    set(&pod, "shop", "shop", "DEBUG");
    expect_lines(&app, CART_AT_DEBUG);
    unset(&pod, "shop");
    expect_lines(&app, AT_REST);
    assert_eq!(
        ask(&pod, &app, "list").ok(),
        "logger.ROOT\tvalue=INFO\nlogger.shop\tvalue=WARN\n"
    );
    assert_eq!(agents_in(&app), 1);

    pod.write("stop", "");
    assert!(app.wait().success());
    for name in [".attach_pid#", ".java_pid#", ".configurator-jvm-#.jar"] {
        let name = name.replace('#', &app.pid().to_string());
        assert!(!Path::new("/tmp").join(&name).exists(), "{name}");
    }
}

#[test]
fn logback_takes_levels_and_goes_back() {
    levels_change_what_is_logged_and_go_back(LOGBACK, "App slf4j");
}

#[test]
fn log4j_takes_levels_and_goes_back() {
    levels_change_what_is_logged_and_go_back(LOG4J, "App log4j");
}

#[test]
fn java_util_logging_takes_levels_and_goes_back() {
    levels_change_what_is_logged_and_go_back(&[], "App jul");
}

#[test]
fn a_level_waits_for_spring_boot_and_reaches_each_bridge() {
    let pod = pod("");
    pod.write("hold", "");
    let mut copy = pod.command("cp");
    finish(copy.arg("-rT").arg(&*CLASSES).arg("classes"), "").ok();
    let libraries = class_path(&[LOGBACK, BRIDGES].concat());
    let launcher = "org.springframework.boot.loader.JarLauncher";
    let arguments = format!("-Dloader.path={libraries} {launcher} slf4j log4j jul");
    let app = Program::start(&mut java(&pod, &[], &arguments));
    app.expect_log("started");

    pod.apply(level("cart", "shop.Cart", "DEBUG"));
    let message = || pod.entry("cart")["message"].to_string();
    eventually_eq(|| message().contains("Spring Boot has not set up"), true);
    pod.expect_state("cart", "Waiting");

    pod.remove("hold");
    pod.expect_state("cart", "Applied");
    expect_lines(&app, &CART_AT_DEBUG.repeat(3));
    unset(&pod, "cart");
    expect_lines(&app, &AT_REST.repeat(3));
}

#[test]
fn a_level_is_set_again_in_a_new_jvm_once_that_has_started_its_own_logging() {
    let pod = pod("");
    let app = Program::start(&mut java(&pod, &[], "App jul"));
    set(&pod, "cart", "shop.Cart", "DEBUG");
    expect_lines(&app, CART_AT_DEBUG);

    pod.write("hold", "");
    pod.write("stop", "");
    { app }.wait();
    pod.remove("stop");
    let app = Program::start(&mut java(&pod, &[], "App jul"));
    eventually_eq(|| agents_in(&app), 1);
    pod.expect_state("cart", "Waiting");

    pod.remove("hold");
    expect_lines(&app, CART_AT_DEBUG);
    unset(&pod, "cart");
    expect_lines(&app, AT_REST);
}

#[test]
fn a_level_outlasts_a_reload_of_the_apps_config_and_goes_back_to_the_new_one() {
    let pod = pod("drift: {every: 300ms, action: repair}");
    let app = Program::start(&mut java(&pod, LOGBACK, "App slf4j"));
    set(&pod, "shop", "shop", "DEBUG");
    expect_lines(&app, CART_AT_DEBUG);

    let swapped = LOGBACK_XML
        .replace(r#"<root level="INFO">"#, r#"<root level="OFF">"#)
        .replace("WARN", "INFO");
    // Held, so that the reload is over before the repair.
    pod.sidecar().signal(Signal::STOP);
    pod.write("logback.xml", swapped);
    expect_lines(&app, "shop.Cart=info;");
    pod.sidecar().signal(Signal::CONT);
    expect_lines(&app, "shop.Cart=debug;shop.Cart=info;");

    unset(&pod, "shop");
    expect_lines(&app, "shop.Cart=info;");
}

#[test]
fn each_jvm_of_a_wrapper_and_of_another_user_goes_back_to_its_own_level() {
    let pod = pod("");
    pod.script("java", "#!/bin/sh\n\"$@\"\nexit\n");
    let wrapper = pod.path("java");
    let inner = java(&pod, &[], "App jul");
    let first = Program::start(&mut wrapped(&[wrapper.to_str().unwrap()], &inner));

    pod.write("logback.xml", LOGBACK_XML.replace("WARN", "INFO"));
    let mut command = java(&pod, LOGBACK, "App slf4j");
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    let second = Program::start(&mut command);

    set(&pod, "shop", "shop", "DEBUG");
    expect_lines(&first, CART_AT_DEBUG);
    expect_lines(&second, CART_AT_DEBUG);
    unset(&pod, "shop");
    expect_lines(&first, AT_REST);
    expect_lines(&second, "audit=info;shop.Cart=info;");
    pod.write("stop", "");
    for mut app in [first, second] {
        app.wait();
    }
}

#[test]
fn get_lists_the_loggers_of_a_jvm_that_has_no_agent_yet() {
    let pod = pod("");
    let app = Program::start(&mut java(&pod, &[], "App jul"));
    expect_lines(&app, AT_REST);
    pod.expect_service("Ready", "");

    let answer = get(&pod.namespace, "jvm -o json");

    let answer: serde_json::Value = serde_json::from_str(&answer).unwrap();
    let values = answer["values"].as_array().unwrap().iter();
    let levels = values.map(|it| format!("{}={}", it["parameter"], it["value"]));
    assert_eq!(
        Vec::from_iter(levels),
        [r#""logger.ROOT"="INFO""#, r#""logger.shop"="WARN""#]
    );
}

#[test]
fn a_process_that_cannot_take_the_agent_is_not_harmed_and_the_remedy_is_named() {
    let folder = Folder::new();
    install_app(&folder);
    folder.write("options", "-XX:+DisableAttachMechanism");
    folder.script("java", "#!/bin/sh\necho started\nexec sleep 1000\n");
    folder.write("policy", POLICY);
    let with = |options| java(&folder, &[], &format!("{options} App jul"));
    let lock_tmp = "mount --rbind /tmp /tmp && mount -o remount,bind,ro /tmp && exec \"$@\"";
    let unshare = ["unshare", "-rm", "sh", "-c", lock_tmp, "sh"];
    let table = [
        (
            with("-XX:-UsePerfData -XX:VMOptionsFile=options"),
            "without -XX:+DisableAttachMechanism",
        ),
        (
            with("-XX:-EnableDynamicAgentLoading"),
            "with -XX:+EnableDynamicAgentLoading",
        ),
        (
            with("-Djava.security.manager -Djava.security.policy=policy"),
            "a Security Manager",
        ),
        (wrapped(&unshare, &with("-ea")), "mount an emptyDir"),
        (folder.command("./java"), "not a HotSpot JVM"),
    ];
    for (mut command, remedy) in table {
        let mut app = Program::start(&mut command);
        app.expect_log("started");

        let error = ask(&folder, &app, "set shop DEBUG").failed();

        assert!(error.contains(remedy), "{error}");
        assert!(app.is_running(), "{remedy}");
        assert!(!app.log().contains("Full thread dump"), "{remedy}");
        assert!(!app.log().contains("Exception"), "{remedy}");
    }
}

#[test]
fn a_jvm_that_takes_no_signals_or_publishes_no_counters_is_reached() {
    let folder = Folder::new();
    install_app(&folder);
    let with = |options| java(&folder, &[], &format!("{options} App jul"));
    for command in [&mut with("-Xrs"), &mut with("-XX:-UsePerfData")] {
        let app = Program::start(command);
        expect_lines(&app, AT_REST);
        ask(&folder, &app, "set shop.Cart DEBUG").ok();
        expect_lines(&app, CART_AT_DEBUG);
    }
}

#[test]
fn a_level_goes_back_after_the_agent_has_run_out_of_memory() {
    let folder = Folder::new();
    install_app(&folder);
    let app = Program::start(&mut java(&folder, &[], "App jul"));
    expect_lines(&app, AT_REST);
    ask(&folder, &app, "set shop.Cart DEBUG").ok();
    expect_lines(&app, CART_AT_DEBUG);

    // A line as long as the heap fills it in the agent's thread, and leaves the app's alone.
    let mut requests = File::create(&fifos(&app, ".requests")[0]).unwrap();
    let replies = File::open(&fifos(&app, ".replies")[0]).unwrap();
    io::copy(&mut io::repeat(b'x').take(64 << 20), &mut requests).unwrap();
    requests.write_all(b"\nlast\t0\tlist\n").unwrap();
    let mut replies = BufReader::new(replies).lines();
    assert!(replies.any(|reply| reply.unwrap().starts_with("last\t")));

    ask(&folder, &app, "unset shop.Cart").ok();
    expect_lines(&app, AT_REST);
}

#[test]
fn an_undo_fails_only_if_the_jvm_that_is_out_of_reach_has_the_agent() {
    let folder = Folder::new();
    install_app(&folder);
    let app = Program::start(&mut java(&folder, &[], "App jul"));
    expect_lines(&app, AT_REST);
    // The kernel hides a process from another user namespace.
    let unset_from_outside = || {
        let mut command = folder.configurator();
        command.args(["jvm", "--pids", &app.pid().to_string(), "unset", "shop"]);
        finish(&mut wrapped(&["unshare", "-r"], &command), "")
    };
    unset_from_outside().ok();

    ask(&folder, &app, "set shop DEBUG").ok();

    let error = unset_from_outside().failed();
    assert!(error.contains("the kernel hides it"), "{error}");
}

#[test]
fn a_level_that_would_not_be_logged_fails_and_leaves_nothing_to_undo() {
    let pod = pod("");
    let filter = r#"<filter class="ch.qos.logback.classic.filter.ThresholdFilter"><level>INFO</level></filter>"#;
    let filtered = LOGBACK_XML.replace("<!-- filter -->", filter);
    pod.write("logback.xml", filtered);
    let limited = LOG4J_XML.replace(r#"ref="own""#, r#"ref="own" level="INFO""#);
    pod.write("log4j2.xml", limited);
    let table = [
        (LOGBACK, "App slf4j", "out has a ThresholdFilter"),
        (LOG4J, "App log4j", "own has a ThresholdFilter"),
        (&["slf4j-api", "slf4j-simple"], "App slf4j", "SimpleLogger"),
        (&[], "-XX:+DisableAttachMechanism App jul", "forbids"),
    ];
    for (libraries, arguments, cause) in table {
        let mut app = Program::start(&mut java(&pod, libraries, arguments));
        app.expect_log("audit");

        pod.apply(level("cart", "shop.Cart", "DEBUG"));

        let message = pod.expect_state("cart", "Failed");
        assert!(message.contains(cause), "{message}");
        unset(&pod, "cart");
        assert!(!app.log().contains("Full thread dump"));
        app.terminate();
    }
}
