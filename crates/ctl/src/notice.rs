//! What a command says before it touches a Generic that is there already: what that sets, whose it is, and why.

use configurator_api::{Author, Generic, Keeper};
use jiff::Timestamp;

use crate::output::{format, format::Width, style::Cell};

/// Of the values, and of the reason.
const MAX_PART_WIDTH: usize = 120;

/// What a command is about to do to a Generic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Act {
    Replaces,
    Overrides,
    LosesTo,
    Extends,
    Removes,
    Leaves,
    /// It keeps a value in effect that another no longer sets.
    Uncovers,
}

impl Act {
    fn verb(self) -> &'static str {
        match self {
            Self::Replaces => "replaces",
            Self::Overrides => "overrides",
            Self::LosesTo => "loses to",
            Self::Extends => "extends",
            Self::Removes => "removes",
            Self::Leaves => "leaves",
            Self::Uncovers => "still in effect:",
        }
    }

    fn writes_to_it(self) -> bool {
        matches!(self, Self::Replaces | Self::Extends | Self::Removes)
    }
}

pub struct Notice {
    /// One line, safe to print.
    pub text: String,
    /// Whether it changes what someone else has set.
    pub needs_consent: bool,
    /// Equal for two notices of the same thing, whose texts differ as time runs down.
    pub subject: String,
}

/// Who reads the notices, and when.
pub struct Viewpoint<'a> {
    /// `None` if the cluster does not say who the user is.
    pub user: Option<&'a str>,
    pub now: Timestamp,
    pub width: Width,
}

impl Viewpoint<'_> {
    /// Whether it is certain that the user set it, and that no program keeps it.
    pub fn owns(&self, generic: &Generic) -> bool {
        let author = &generic.author;
        author.keeper.is_none() && self.is_user(author.user.as_deref())
    }

    /// Whether someone else set, extended or manages it. Once it has expired, only a program that manages it counts.
    pub fn concerns_others(&self, generic: &Generic) -> bool {
        let author = &generic.author;
        if generic.has_expired(self.now) {
            return author.keeper.is_some();
        }
        let extender = author.extended_by.as_deref();
        !self.owns(generic) || (extender.is_some() && !self.is_user(extender))
    }

    /// `overrides log_level=debug, set by ann for INC-42, 59m left (Generic debug on web-0)`
    ///
    /// It shows the values of `parameters`, or all if that is empty. A ConfigRollout is given as the Generic that it
    /// amounts to.
    pub fn notice(
        &self,
        act: Act,
        kind: &str,
        generic: &Generic,
        parameters: &[&str],
        pods: &[&str],
    ) -> Notice {
        let mut text = format!(
            "{} {}, {}, {}",
            act.verb(),
            self.shorten(&assignments(generic, parameters)),
            self.origin(&generic.author),
            self.time_left(generic),
        );
        if let Ok(priority) = generic.priority
            && priority != 0
        {
            text += &format!(", priority {priority}");
        }
        text += &format!(" ({kind} {}", generic.name);
        if !pods.is_empty() {
            text += &format!(" on {}", self.width.list(pods));
        }
        text += ")";
        if let Some(keeper @ (Keeper::Flux | Keeper::ArgoCd)) = generic.author.keeper
            && act.writes_to_it()
        {
            text += &format!("; {keeper} may put it back");
        }

        let needs_consent = match act {
            // Extending an expired Generic applies it again, so its owner matters even then.
            Act::Extends => !self.owns(generic),
            Act::Replaces | Act::Overrides | Act::Removes => self.concerns_others(generic),
            Act::LosesTo | Act::Leaves | Act::Uncovers => false,
        };
        let version = (&generic.uid, generic.generation, &generic.author);
        Notice {
            text: Cell::new(text).into_text(),
            needs_consent,
            subject: format!("{act:?} {parameters:?} {version:?}"),
        }
    }

    fn origin(&self, author: &Author) -> String {
        let mut text = match (author.keeper, &author.user, &author.tool) {
            (Some(keeper), _, _) => format!("managed by {keeper}"),
            (None, Some(user), _) => format!("set by {}", self.name_of(user)),
            (None, None, Some(tool)) => format!("last written with {tool}"),
            (None, None, None) => "set by an unknown user".to_owned(),
        };
        if let Some(reason) = &author.reason {
            let link = if author.is_edited { ", first set" } else { "" };
            text += &format!("{link} for {}", self.shorten(reason));
        }
        if let Some(user) = &author.extended_by {
            text += &format!(", extended by {}", self.name_of(user));
        }
        text
    }

    fn time_left(&self, generic: &Generic) -> String {
        match generic.expiry {
            Ok(Some(time)) if time > self.now => {
                format!("{} left", format::time_between(self.now, time))
            }
            Ok(Some(time)) => format!("expired {} ago", format::time_between(time, self.now)),
            Ok(None) | Err(_) => "no expiry".to_owned(),
        }
    }

    fn name_of<'a>(&self, user: &'a str) -> &'a str {
        if self.is_user(Some(user)) {
            "you"
        } else {
            user
        }
    }

    fn is_user(&self, name: Option<&str>) -> bool {
        name.is_some() && name == self.user
    }

    fn shorten(&self, text: &str) -> String {
        self.width.fit(text, MAX_PART_WIDTH).into_text()
    }
}

fn assignments(generic: &Generic, only: &[&str]) -> String {
    let mut assignments = Vec::new();
    for (name, value) in generic.parameters.iter().flatten() {
        if only.is_empty() || only.contains(&name.as_str()) {
            assignments.push(format!("{name}={value}"));
        }
    }
    if assignments.is_empty() {
        return "no values".to_owned();
    }
    assignments.join(" ")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const NOW: &str = "2027-01-05T10:01:00Z";

    /// As Ann reads it, at [`NOW`].
    fn removal_of(mut metadata: Value, ttl: &str) -> Notice {
        metadata["name"] = json!("debug");
        metadata["uid"] = json!("u");
        metadata["creationTimestamp"] = json!("2027-01-05T10:00:00Z");
        let parameters = json!({"level": "debug"});
        let spec = json!({"service": "web", "ttl": ttl, "config": {"parameters": parameters}});
        let object = json!({"metadata": metadata, "spec": spec});
        let generic = Generic::from_json(&object.to_string()).unwrap();
        let viewpoint = Viewpoint {
            user: Some("ann"),
            now: NOW.parse().unwrap(),
            width: Width::Normal,
        };
        viewpoint.notice(Act::Removes, "Generic", &generic, &[], &[])
    }

    fn set_by(user: &str, generation: i64) -> Value {
        let annotations = json!({"rtcfg.dvext.io/set-by": user, "rtcfg.dvext.io/reason": "INC-42"});
        json!({"generation": generation, "annotations": annotations})
    }

    #[test]
    fn consent_is_needed_unless_nobody_else_would_miss_it() {
        let mut extended = set_by("ann", 1);
        extended["annotations"]["rtcfg.dvext.io/extended-by"] = json!("bob");
        let mut in_git = set_by("ann", 1);
        in_git["labels"] = json!({"kustomize.toolkit.fluxcd.io/name": "shop"});
        #[rustfmt::skip]
        let table = [
            (set_by("ann", 1), "1h", false, "level=debug, set by you for INC-42, 59m left (Generic debug)"),
            (set_by("bob", 1), "1h", true, "level=debug, set by bob for INC-42, 59m left"),
            (set_by("bob", 1), "10s", false, "expired 50s ago"),
            (set_by("ann", 2), "1h", true, "set by an unknown user, first set for INC-42"),
            (extended, "1h", true, "set by you for INC-42, extended by bob"),
            (in_git, "10s", true, "(Generic debug); Flux may put it back"),
            (set_by("bob\x1b[2J\nx", 1), "1h", true, r"set by bob\u{1b}[2J | x"),
        ];
        for (metadata, ttl, needs_consent, words) in table {
            let notice = removal_of(metadata, ttl);
            assert!(notice.text.contains(words), "{}", notice.text);
            assert_eq!(notice.needs_consent, needs_consent, "{}", notice.text);
        }
    }
}
