//! What happens to a change when the app exits, and to an app that starts while a change is refused.

use super::*;

const IN_A_FILE: &str = "
service: app
process: {name: app}
parameters:
  level: {type: string, default: warn}
files: [{path: conf, template: '{{ parameters.level }}'}]
reload: reload";

/// An app that has been up for a minute.
fn running(config: &str) -> Scenario {
    let mut scenario = Scenario::new(config);
    scenario.run();
    scenario.wait(60.0).run();
    scenario
}

fn without_reload() -> String {
    IN_A_FILE.replace("reload: reload", "")
}

impl Scenario {
    /// Gives what runs when the process exits after so many seconds.
    fn exit_after(&mut self, seconds: f64) -> String {
        self.wait(seconds).stop_process().run()
    }

    fn restart_app(&mut self) -> String {
        self.wait(1.0).start_process().run()
    }

    /// The app exits twice, each time after three seconds. Gives what then runs.
    fn crash_twice(&mut self) -> String {
        assert_eq!(self.exit_after(3.0), "");
        self.restart_app();
        self.exit_after(3.0)
    }

    fn open_files(&mut self) -> &mut Self {
        self.inputs.files_read_at = Some(self.inputs.ticks);
        self.expect("")
    }

    #[track_caller]
    fn expect_report(&mut self, reason: &str, words: &str) -> &mut Self {
        let report = &self.status().generics[0];
        assert_eq!(report.reason.as_deref(), Some(reason), "{report:?}");
        assert!(report.message.contains(words), "{report:?}");
        self
    }
}

#[test]
fn the_second_exit_takes_a_change_out_until_it_is_reapplied() {
    let mut scenario = running(IN_A_FILE);
    scenario.set("g", json!({"level": "bad"})).run();

    assert_eq!(scenario.crash_twice(), "conf=warn");
    scenario.expect_report("AppCrashed", "exited 2 times, at most 3.0 s after");

    assert_eq!(scenario.restart_app() + &scenario.exhaust_retries(), "");
    scenario.wait(3600.0).restart().list().expect("");
    assert_eq!(scenario.exit_after(1.0) + &scenario.restart_app(), "");
    scenario.expect_states("g Failed");
    scenario.reapply("g", "1").expect("conf=bad, reload");
}

#[test]
fn an_edit_goes_back_to_the_version_that_ran_and_then_to_the_one_that_started() {
    let mut scenario = running(IN_A_FILE);
    scenario.set("g", json!({"level": "reloads"})).run();
    scenario.wait(60.0).set("g", json!({"level": "bad"})).run();

    assert_eq!(scenario.crash_twice(), "conf=reloads");
    scenario.restart_app();
    assert_eq!(scenario.crash_twice(), "");
    scenario.restart_app();
    assert_eq!(scenario.exit_after(3.0), "conf=warn");
}

#[test]
fn two_quick_restarts_do_not_cost_a_value_that_a_restart_wipes() {
    let mut scenario = running(CONFIG);
    scenario.set("g", json!({"tag.a": "x"})).run();

    scenario.crash_twice();

    assert!(scenario.restart_app().contains("tag a x"));
    scenario.expect_states("g Applied");
}

#[test]
fn a_value_that_the_app_has_started_with_and_stayed_up_is_no_suspect() {
    let mut scenario = running(IN_A_FILE);
    scenario.set("g", json!({"level": "good"})).run();
    scenario.wait(60.0).start_process().run();
    scenario.wait(121.0).run();

    for _ in 0..5 {
        assert_eq!(scenario.exit_after(1.0) + &scenario.restart_app(), "");
    }
    scenario.expect_states("g Applied");
}

#[test]
fn an_app_that_is_slow_to_crash_loses_the_change_at_its_third_exit() {
    let mut scenario = running(IN_A_FILE);
    scenario.set("g", json!({"level": "bad"})).run();
    for _ in 0..2 {
        assert_eq!(scenario.exit_after(45.0) + &scenario.restart_app(), "");
    }
    assert_eq!(scenario.exit_after(45.0), "conf=warn");
}

#[test]
fn reloads_that_restart_the_app_take_nothing_out() {
    let mut scenario = running(&IN_A_FILE.replace(
        "  level:",
        "  tag.*: {enable: 'on', disable: 'off'}\n  level:",
    ));
    scenario.set("g", json!({"level": "good"})).run();
    for name in ["a", "b", "c"] {
        assert_eq!(scenario.exit_after(0.1) + &scenario.restart_app(), "");
        scenario
            .set(name, json!({format!("tag.{name}"): true}))
            .run();
    }
    scenario.expect_states("a Applied, b Applied, c Applied, g Applied");
}

#[test]
fn an_exit_without_the_change_clears_it() {
    let mut scenario = running(IN_A_FILE);
    scenario.set("g", json!({"level": "good"})).run();
    scenario.crash_twice();

    scenario.restart_app();
    scenario.exit_after(3.0);

    scenario.expect_report("WaitingForApp", "the change was not the cause");
    scenario.restart_app();
    scenario.wait(9.0).expect("");
    scenario.wait(1.0).expect("conf=good, reload");
}

#[test]
fn the_exit_of_a_process_that_started_before_the_rollback_clears_nothing() {
    let mut scenario = running(IN_A_FILE);
    scenario.set("g", json!({"level": "bad"})).run();
    scenario.wait(3.0).start_process().expect("");
    scenario
        .wait(3.0)
        .start_process()
        .expect("conf=warn, reload");

    scenario.exit_after(3.0);

    scenario.expect_report("AppCrashed", "reapply");
}

#[test]
fn an_app_that_stays_down_without_a_change_is_offered_it_again() {
    let mut scenario = running(IN_A_FILE);
    scenario.set("g", json!({"level": "needed"})).run();
    scenario.crash_twice();
    scenario.restart_app();
    scenario.exit_after(3.0);

    scenario.wait(300.0).expect("");
    scenario.wait(60.0).expect("conf=needed");
}

#[test]
fn a_slow_start_keeps_its_value_and_two_failed_starts_do_not() {
    let mut scenario = Scenario::new(IN_A_FILE);
    scenario
        .stop_process()
        .set("g", json!({"level": "x"}))
        .expect("conf=x");
    scenario.wait(3600.0).expect("");
    scenario.open_files().wait(3600.0).expect("");

    scenario.open_files().wait(4.0).expect("conf=warn");

    scenario.expect_report("AppCrashed", "failed to come up 2 times");
    scenario.restart_app();
    scenario.wait(10.0).expect("conf=x, reload");
}

#[test]
fn without_a_process_key_an_app_that_reads_its_files_and_never_answers_has_failed_to_start() {
    let mut scenario = Scenario::new(&IN_A_FILE.replace("process: {name: app}", ""));
    scenario.failing = vec![("reload", Stage::Delivery)];
    scenario
        .stop_process()
        .set("g", json!({"level": "bad"}))
        .run();
    for _ in 0..2 {
        scenario.inputs.files_read_at = Some(scenario.wait(10.0).inputs.ticks);
        scenario.run();
    }

    assert!(scenario.wait(4.0).run().contains("conf=warn"));
    scenario.expect_report("AppCrashed", "failed to come up");
}

#[test]
fn a_value_that_the_app_stores_is_taken_back_while_the_app_is_down() {
    let mut scenario = running(CONFIG);
    scenario.set("g", json!({"level": "bad"})).run();
    scenario.exit_after(3.0);

    scenario
        .wait(15.0)
        .expect("level warn")
        .expect_states("g Failed");
}

#[test]
fn an_action_that_kills_the_app_before_it_answers_is_not_retried_for_ever() {
    let mut scenario = running(CONFIG);
    scenario.failing = vec![("bad", Stage::Action)];
    scenario.set("g", json!({"tag.a": "bad"}));

    let mut crashes = 0;
    for _ in 0..2000 {
        if scenario.run().contains("bad") {
            crashes += 1;
            scenario.exit_after(0.1);
            scenario.wait(1.0).start_process();
        } else {
            scenario.wait(1.0);
        }
    }

    assert_eq!(crashes, 4);
    scenario.expect_report("CrashAfterReapply", "exited 4 times");
}

#[test]
fn an_edit_of_the_config_is_rolled_back_with_the_file_that_it_brought() {
    let mut scenario = running(IN_A_FILE);
    let edited = IN_A_FILE.replace("files: [", "files: [{path: extra, template: bad}, ");
    scenario.configure(&edited).expect("extra=bad, reload");
    scenario.restart().list().expect("");

    assert_eq!(scenario.crash_twice(), "rm extra");

    scenario.restart().list().expect("");
    let message = scenario.status().service.message;
    assert!(
        message.starts_with("the latest version of the config: rolled back"),
        "{message}"
    );
    scenario
        .configure(&edited.replace("bad", "good"))
        .expect("extra=good");
}

#[test]
fn a_paused_pod_takes_nothing_out() {
    let mut scenario = running(IN_A_FILE);
    scenario.set("g", json!({"level": "bad"})).run();
    scenario.mode("paused");
    assert_eq!(scenario.crash_twice(), "");
    assert_eq!(scenario.next_wake(), None);
}

#[test]
fn a_refused_value_stays_out_of_the_files_while_the_app_is_down_or_starting() {
    let mut scenario = running(&format!("{IN_A_FILE}\ncheck: check"));
    scenario.failing = vec![("bad", Stage::Check)];
    scenario.set("g", json!({"level": "bad"})).run();

    assert_eq!(scenario.exit_after(0.1), "");
    scenario.set("other", json!({})).expect("");
    assert_eq!(scenario.restart_app(), "");
    scenario.wait(9.0).expect("");
    // A slow app may be reading its files even now, so it is reloaded, once.
    scenario
        .wait(1.0)
        .expect("try conf=bad, check! | check, reload | conf=bad, check, reload!");
    scenario.wait(10.0).expect("conf=bad, check, reload!");
}

#[test]
fn an_app_with_no_reload_that_may_have_read_a_refused_value_is_not_called_undone() {
    let mut scenario = running(&format!("{}\ncheck: check", without_reload()));
    scenario.failing = vec![("bad", Stage::Check)];
    scenario.restart_app();

    scenario.set("g", json!({"level": "bad"})).run();
    scenario.expect_report("CheckFailed", "restart the app");
    scenario.delete("g").expect("").restart().list().expect("");
    scenario.expect_report("RestartNeeded", "not undone");

    scenario.restart_app();
    scenario.expect_states("");
    assert_eq!(scenario.status().service.message, "");
}
