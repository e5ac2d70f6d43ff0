//! Tells a container that plainly runs a JVM. Most have an image of the user's own, so its name is only one sign.
//!
//! The label goes by the same patterns, in templates/injection.yaml.

use std::sync::LazyLock;

use configurator_config::Recipe;
use regex::Regex;

use super::{manifest::Node, workload::command_line};

pub const RECIPE: &str = "jvm";
/// Where HotSpot opens its attach socket.
pub const TEMPORARY_FOLDER: &str = "/tmp";

/// HotSpot's runtimes, and well-known servers on it.
const IMAGE_NAMES: &str = "openjdk(-[0-9]+)?(-runtime)?|openjdk/jdk|eclipse-temurin|amazoncorretto|sapmachine|\
    zulu-openjdk(-[a-z]+)?|liberica-(openjdk|openjre|runtime)-[a-z-]+|java([0-9]+(-debian[0-9]+)?)?|jre|jdk|\
    tomcat|tomee|jetty|wildfly|keycloak|kafka|cp-kafka(-connect)?|zookeeper|cassandra|elasticsearch|opensearch|solr|trino";
/// For the command and its arguments, joined by spaces.
pub const COMMAND: &str = r"(^|[\s/;&])java\s+[-@$]";
/// For the name of a variable.
pub const VARIABLE: &str = "^(JAVA_TOOL_OPTIONS|JDK_JAVA_OPTIONS|JAVA_OPTS|JAVA_OPTIONS|JVM_OPTS|CATALINA_OPTS|SPRING_PROFILES_ACTIVE)$";

pub fn image_pattern() -> String {
    Recipe::pattern_for(IMAGE_NAMES)
}

pub fn is_run_by(container: &Node) -> bool {
    static PATTERNS: LazyLock<[Option<Regex>; 3]> =
        LazyLock::new(|| [&image_pattern(), COMMAND, VARIABLE].map(|it| Regex::new(it).ok()));
    let [Some(image), Some(command), Some(variable)] = &*PATTERNS else {
        return false;
    };
    let mut variables = container.get("env").items().iter();
    image.is_match(container.get("image").text().unwrap_or_default())
        || command.is_match(&command_line(container).join(" "))
        || variables.any(|it| variable.is_match(it.name()))
}
