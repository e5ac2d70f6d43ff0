//! The recipe `logback`, against Logback in a JVM.

use super::pod_with;
use crate::support::{Program, TestPod, eventually_eq, generic};

const CLASS_PATH: &str = "/usr/share/java/logback-classic.jar:/usr/share/java/logback-core.jar:/usr/share/java/slf4j-api.jar";

const CONFIG: &str = r#"<configuration scan="true" scanPeriod="100 milliseconds">
  <appender name="out" class="ch.qos.logback.core.ConsoleAppender">
    <encoder><pattern>%logger=%level;</pattern></encoder>
  </appender>
  <root level="INFO"><appender-ref ref="out"/></root>
  <logger name="shop" level="WARN"/>
  <include optional="true" file="shared/logback.xml"/>
</configuration>"#;

/// Prints a line over and over, of what two loggers let through.
const APP: &str = r#"class App {
    public static void main(String[] arguments) throws Exception {
        while (true) {
            for (String name : new String[] {"audit", "shop.Shop$Cart"}) {
                org.slf4j.LoggerFactory.getLogger(name).debug("");
                org.slf4j.LoggerFactory.getLogger(name).info("");
            }
            System.out.println();
            Thread.sleep(50);
        }
    }
}"#;

fn last_whole_line(app: &Program) -> String {
    let log = app.log();
    let line = log.rsplit('\n').nth(1).unwrap_or("none yet");
    line.trim().to_owned()
}

/// Starts the app, and then its sidecar.
fn start(config: &str) -> (TestPod, Program) {
    let edits = [
        ("/run/configurator", "FOLDER/shared"),
        ("/dev/shm", "FOLDER"),
    ];
    let mut pod = pod_with("config/logback.yaml", &edits);
    pod.write("logback.xml", config);
    pod.write("App.java", APP);
    let mut command = pod.command("java");
    command.args(["-XX:TieredStopAtLevel=1", "-cp", CLASS_PATH]);
    command.args(["-Dlogback.configurationFile=logback.xml", "App.java"]);
    let app = Program::start(&mut command);
    eventually_eq(|| last_whole_line(&app), "audit=INFO;");
    pod.start_sidecar();
    (pod, app)
}

#[test]
fn a_level_waits_until_logback_includes_our_file() {
    let (pod, app) = start(&CONFIG.replace("shared/", "elsewhere/"));
    let quiet = |name| generic(name).service("logback").set("logger.audit", "OFF");

    pod.apply(quiet("unheard"));
    eventually_eq(|| pod.entry("unheard")["reason"].clone(), "WaitingForApp");
    pod.delete("unheard");
    pod.expect_undone("unheard");

    pod.apply(quiet("quiet"));
    eventually_eq(|| pod.entry("quiet")["reason"].clone(), "WaitingForApp");
    pod.write("logback.xml", CONFIG);
    pod.expect_state("quiet", "Applied");
    eventually_eq(|| last_whole_line(&app), "");
}

#[test]
fn levels_change_what_is_logged_and_go_back_to_the_apps_own() {
    let (pod, app) = start(CONFIG);

    let debug = generic("debug")
        .service("logback")
        .set("logger.ROOT", "OFF")
        .set("logger.shop.Shop$Cart", "DEBUG");
    pod.apply(debug);
    pod.expect_state("debug", "Applied");
    eventually_eq(
        || last_whole_line(&app),
        "shop.Shop$Cart=DEBUG;shop.Shop$Cart=INFO;",
    );

    pod.delete("debug");
    pod.expect_undone("debug");
    eventually_eq(|| last_whole_line(&app), "audit=INFO;");
}
