//! Decides how long a `set` lasts and why it was made, where the command line does not say.

use std::{str::FromStr, time::Duration};

use anyhow::{Result, bail};
use configurator_api::{Generic, Signature, generic::SetNotes, lifetime, lifetime::Limit};
use configurator_util::{text::quoted, time::after};
use jiff::{Timestamp, Unit};
use kube::api::ObjectMeta;

const HOW_TO_REMOVE: &str = "--for never removes the expiry";

/// The value of `--for`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lifetime {
    For(Duration),
    Never,
}

impl FromStr for Lifetime {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "never" {
            return Ok(Self::Never);
        }
        match lifetime::parse(text) {
            Ok(lifetime) => Ok(Self::For(lifetime)),
            Err(error) => Err(format!("{error}; `never` means no expiry")),
        }
    }
}

impl Lifetime {
    /// Refuses more than the owner allows.
    pub fn check(self, limit: Limit) -> Result<()> {
        match self {
            Self::For(lifetime) if lifetime <= limit.max_ttl.duration() => Ok(()),
            _ => bail!(
                "{limit}, so it cannot be set for longer; give --for {} or less, and `extend` it if you need more time",
                limit.max_ttl
            ),
        }
    }
}

/// What a `set` says, and what it meets.
pub struct Situation<'a> {
    pub lifetime: Option<Lifetime>,
    pub reason: Option<&'a str>,
    pub limit: Option<Limit<'a>>,
    /// The Generic or the rollout of the same name.
    pub previous: Option<&'a Generic>,
    /// The Generics that it takes a parameter over from on some pod. `None` stands for one that no other has set.
    pub overridden: Vec<Option<&'a Generic>>,
    pub now: Timestamp,
}

pub struct Terms {
    pub expiry: Option<Timestamp>,
    pub reason: Option<String>,
    pub notes: SetNotes,
    /// Each says of a choice that the user did not make where it comes from.
    remarks: Vec<String>,
}

impl Terms {
    pub fn of(situation: &Situation) -> Self {
        let start = whole_second(situation.now);
        let (expiry, remark) = situation.expiry(start);
        let mut terms = Self {
            expiry,
            reason: situation.reason.map(str::to_owned),
            notes: SetNotes {
                renewed: expiry.map(|_| start),
                ..SetNotes::default()
            },
            remarks: Vec::from_iter(remark),
        };
        if terms.reason.is_none()
            && let Some(earlier) = situation.live_previous()
            && let Some(reason) = &earlier.author.reason
        {
            terms.reason = Some(reason.clone());
            let remark = format!("kept the reason {}", quoted(reason));
            terms.remarks.push(remark);
        }
        terms.reason.take_if(|reason| reason.is_empty());
        terms
    }

    pub fn signature(&self, unsigned: &Signature) -> Signature {
        let mut signature = unsigned.clone();
        signature.reason.clone_from(&self.reason);
        signature
    }

    pub fn stamp(&self, metadata: &mut ObjectMeta) {
        self.notes.write_to(metadata);
    }

    /// `until 2027-01-05T10:00:00Z; kept the earlier expiry (--for never removes the expiry)`
    pub fn describe(&self) -> String {
        let mut text = match self.expiry {
            Some(time) => format!("until {time}"),
            None => "until it is unset".to_owned(),
        };
        for remark in &self.remarks {
            text += &format!("; {remark}");
        }
        text
    }
}

impl<'a> Situation<'a> {
    /// With a remark, unless it is what the user asked for or expects.
    fn expiry(&self, start: Timestamp) -> (Option<Timestamp>, Option<String>) {
        match self.lifetime {
            Some(Lifetime::For(lifetime)) => return (Some(expiry_after(start, lifetime)), None),
            Some(Lifetime::Never) => return (None, None),
            None => {}
        }
        let kept = self.continued().and_then(expiry_of);
        if let Some(limit) = self.limit
            && !limit.max_ttl.allows(start, kept)
        {
            return (Some(limit.max_ttl.after(start)), Some(limit.to_string()));
        }
        let mut remark = match self.continued() {
            Some(_) if kept.is_none() => return (None, None),
            Some(_) if self.live_previous().is_some() => "kept the earlier expiry".to_owned(),
            Some(other) => format!("kept the expiry of {}, which it overrides", other.name),
            None => return (None, self.why_nothing_is_kept()),
        };
        if self.limit.is_none() {
            remark += &format!(" ({HOW_TO_REMOVE})");
        }
        (kept, Some(remark))
    }

    /// The change that this one carries on: its namesake, or else temporary ones that had all that it sets.
    fn continued(&self) -> Option<&'a Generic> {
        if let Some(previous) = self.live_previous() {
            return Some(previous);
        }
        let is_temporary = |other: &Option<&Generic>| other.and_then(expiry_of).is_some();
        if self.overridden.iter().all(is_temporary) {
            self.last_to_expire()
        } else {
            None
        }
    }

    /// One that has expired is over. The controller may have deleted it or not, and that must make no difference.
    fn live_previous(&self) -> Option<&'a Generic> {
        self.previous
            .filter(|previous| !previous.has_expired(self.now))
    }

    fn last_to_expire(&self) -> Option<&'a Generic> {
        let overridden = self.overridden.iter().flatten().copied();
        overridden
            .filter(|other| expiry_of(other).is_some())
            .max_by_key(|other| expiry_of(other))
    }

    fn why_nothing_is_kept(&self) -> Option<String> {
        let cause = match (self.last_to_expire(), self.previous) {
            (Some(other), _) => format!("it sets more than {} and outlasts it", other.name),
            (None, Some(_)) => "the earlier expiry had passed".to_owned(),
            (None, None) => return None,
        };
        Some(format!("{cause} (add --for to give it an end)"))
    }
}

fn expiry_of(generic: &Generic) -> Option<Timestamp> {
    generic.expiry.clone().unwrap_or_default()
}

/// Kubernetes writes times in whole seconds.
pub fn whole_second(time: Timestamp) -> Timestamp {
    time.round(Unit::Second).unwrap_or(time)
}

pub fn expiry_after(start: Timestamp, lifetime: Duration) -> Timestamp {
    whole_second(after(start, lifetime))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Made at 09:00. It is now 10:00.
    fn generic(name: &str, ttl: Option<&str>) -> Generic {
        let metadata = json!({
            "name": name, "uid": name, "generation": 1,
            "creationTimestamp": "2027-01-05T09:00:00Z",
            "annotations": {"rtcfg.dvext.io/reason": format!("INC-{name}")},
        });
        let object = json!({"metadata": metadata, "spec": {"service": "web", "ttl": ttl}});
        Generic::from_json(&object.to_string()).unwrap()
    }

    fn plain<'a>() -> Situation<'a> {
        Situation {
            lifetime: None,
            reason: None,
            limit: None,
            previous: None,
            overridden: vec![None],
            now: "2027-01-05T09:59:59.7Z".parse().unwrap(),
        }
    }

    fn limit(text: &str) -> Limit<'static> {
        Limit {
            max_ttl: text.parse().unwrap(),
            parameter: "level",
        }
    }

    #[test]
    fn a_second_set_carries_on_the_first_and_says_so() {
        let live = generic("live", Some("3h"));
        let later = generic("later", Some("4h"));
        let expired = generic("expired", Some("1m"));
        let lasting = generic("lasting", None);
        let after = |previous| Situation {
            previous: Some(previous),
            ..plain()
        };
        let over = |overridden| Situation {
            overridden,
            ..plain()
        };
        let (hour, day) = (Some(limit("1h")), Some(limit("1d")));
        #[rustfmt::skip]
        let table = [
            (plain(), "it is unset", None),
            (after(&live), "12:00:00Z; kept the earlier expiry (--for never removes the expiry); kept the reason \"INC-live\"", Some("INC-live")),
            (Situation { reason: Some(""), ..after(&live) }, "removes the expiry)", None),
            (Situation { lifetime: "never".parse().ok(), reason: Some("new"), ..after(&live) }, "it is unset", Some("new")),
            (Situation { lifetime: "5m".parse().ok(), ..after(&live) }, "10:05:00Z; kept the reason \"INC-live\"", Some("INC-live")),
            (after(&expired), "it is unset; the earlier expiry had passed (add --for to give it an end)", None),
            (Situation { overridden: vec![Some(&live)], ..after(&lasting) }, "it is unset; kept the reason \"INC-lasting\"", Some("INC-lasting")),
            (over(vec![Some(&later), Some(&live)]), "13:00:00Z; kept the expiry of later, which it overrides (--for never removes the expiry)", None),
            (over(vec![Some(&live), None]), "it is unset; it sets more than live and outlasts it (add --for to give it an end)", None),
            (over(vec![Some(&lasting)]), "it is unset", None),
            (Situation { limit: hour, ..plain() }, "11:00:00Z; level has a maxTTL of 1h", None),
            (Situation { limit: hour, ..after(&expired) }, "11:00:00Z; level has a maxTTL of 1h", None),
            (Situation { limit: hour, reason: Some("r"), ..after(&live) }, "11:00:00Z; level has a maxTTL of 1h", Some("r")),
            (Situation { limit: day, reason: Some("r"), ..after(&live) }, "12:00:00Z; kept the earlier expiry", Some("r")),
        ];
        for (situation, ending, reason) in table {
            let terms = Terms::of(&situation);
            assert!(terms.describe().ends_with(ending), "{}", terms.describe());
            assert_eq!(terms.reason.as_deref(), reason, "{ending}");
            if let Some(limit) = situation.limit {
                assert!(
                    limit
                        .max_ttl
                        .allows(terms.notes.renewed.unwrap(), terms.expiry)
                );
            }
        }
    }

    #[test]
    fn no_more_than_the_limit_may_be_asked_for() {
        for (text, is_allowed) in [("1h", true), ("1h1s", false), ("never", false)] {
            let lifetime: Lifetime = text.parse().unwrap();
            assert_eq!(lifetime.check(limit("1h")).is_ok(), is_allowed, "{text}");
        }
    }
}
