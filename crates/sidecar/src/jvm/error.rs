//! Why a JVM cannot be asked. A report shows only the last 300 bytes of what a `get` prints, so these are short.

use std::io;

use configurator_api::agent::User;

/// By these words the core tells that a change is Waiting, and has not failed.
pub const STILL_STARTING: &str = "the JVM is still starting";

#[derive(Debug, thiserror::Error)]
pub enum JvmError {
    #[error("{0}")]
    Starting(String),
    #[error("it is not a HotSpot JVM; a native image or a script takes no agent")]
    NotAJvm,
    #[error("{0}")]
    NoLogging(String),
    #[error("it is OpenJ9, and only HotSpot is supported; try the recipe spring-boot or logback")]
    OpenJ9,
    #[error("it is older than Java 8; try the recipe logback")]
    TooOld,
    #[error(
        "it runs as {0}, which the sidecar cannot become; give both the same runAsUser and runAsGroup"
    )]
    OtherUser(User),
    #[error(
        "the kernel hides it from its own user, as it does if java has file capabilities; remove those"
    )]
    Hidden,
    #[error(
        "it cannot write to /tmp ({0}); mount an emptyDir there, as `configurator inject` does"
    )]
    NoTemporaryFolder(io::Error),
    #[error("it forbids attaching; start it without -XX:+DisableAttachMechanism")]
    AttachDisabled,
    #[error(
        "its options in {0} cannot be read, and may forbid attaching; start it with -XX:+StartAttachListener"
    )]
    UnknownOptions(String),
    #[error("it does not take the attach signal; start it with -XX:+StartAttachListener")]
    IgnoresSignal,
    #[error(
        "its attach socket in /tmp has been deleted or replaced; restart it, with a /tmp of its own"
    )]
    SocketLost,
    #[error(
        "it forbids agents; start it with -XX:+EnableDynamicAgentLoading, as by JAVA_TOOL_OPTIONS"
    )]
    AgentsForbidden,
    #[error(
        "it kept the agent from starting, as a Security Manager does; start it without one, or use the app's own API for levels"
    )]
    SecurityManager,
    #[error("its runtime lacks the module java.instrument; add that to jlink's --add-modules")]
    NoInstrumentModule,
    #[error("it did not load the agent ({0}); its own log may say why")]
    NotLoaded(String),
    #[error(
        "this program was built without a JDK, and so has no Java agent; use Configurator's image, or a released program"
    )]
    NoJar,
    #[error("it does not answer; it may be stopped, or out of memory")]
    Silent,
    /// In the agent's words.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl JvmError {
    pub fn starting(why: &str) -> Self {
        Self::Starting(why.to_owned())
    }

    /// Whether the process logs nothing, as a wrapper or a launcher. Beside a JVM that does, it is left out.
    pub fn is_of_bystander(&self) -> bool {
        matches!(self, Self::NotAJvm | Self::NoLogging(_))
    }

    pub fn describe(&self, pid: i32, is_one_of_several: bool) -> String {
        let mut text = match self {
            Self::Starting(_) => format!("{STILL_STARTING} (process {pid}): {self}"),
            _ => format!("the JVM (process {pid}): {self}"),
        };
        if is_one_of_several {
            text += "; if it is not the app, name that with the recipe's setting `command`";
        }
        text
    }
}

impl From<procfs::ProcError> for JvmError {
    fn from(error: procfs::ProcError) -> Self {
        Self::Io(io::Error::other(error))
    }
}

impl From<rustix::io::Errno> for JvmError {
    fn from(error: rustix::io::Errno) -> Self {
        Self::Io(error.into())
    }
}
