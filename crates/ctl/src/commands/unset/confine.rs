//! Keeps `unset` with a target from undoing anything on other pods. A Generic goes from all of its pods or from none.

use anyhow::{Error, anyhow};
use configurator_api::generic::PodSelector;

use super::selection::Selection;
use crate::{
    cluster::ClusterOptions,
    notice::{Notice, Viewpoint},
    output::escape::escape_for_terminal,
    subject::{Extent, Known},
};

/// A Generic that is left, since it reaches other pods too.
pub struct Wider {
    name: String,
    other_pods: String,
}

impl Selection {
    /// Leaves out what is not within `target`, and gives those among them that reach it all the same.
    pub fn confine(
        &mut self,
        target: &PodSelector,
        known: &Known,
        viewpoint: &Viewpoint,
    ) -> Vec<Wider> {
        self.spared
            .retain(|generic| known.extent(generic, target) != Extent::Apart);
        let mut wider = Vec::new();
        self.to_change
            .retain(|generic| match known.extent(generic, target) {
                Extent::Within | Extent::WithinForNow => true,
                Extent::Beyond(others) if !generic.has_expired(viewpoint.now) => {
                    wider.push(Wider {
                        name: generic.name.clone(),
                        other_pods: viewpoint.width.list(&others),
                    });
                    false
                }
                Extent::Beyond(_) | Extent::Apart => false,
            });
        wider
    }

    /// A notice for each Generic to remove that would also have reached pods outside `target` once they start.
    pub fn notices_of_later_pods(
        &self,
        target: &PodSelector,
        known: &Known,
        viewpoint: &Viewpoint,
    ) -> Vec<Notice> {
        let mut notices = Vec::new();
        for generic in &self.to_change {
            if known.extent(generic, target) == Extent::WithinForNow
                && !generic.has_expired(viewpoint.now)
            {
                let text = format!(
                    "{} reaches no other pod now, but selects {}, so pods that start later do without it too",
                    generic.name,
                    viewpoint.width.pod_selector(generic.selector.as_ref().ok())
                );
                notices.push(Notice {
                    text: escape_for_terminal(&text),
                    needs_consent: true,
                    subject: text,
                });
            }
        }
        notices
    }
}

impl Wider {
    fn describe(&self) -> String {
        format!("{} also reaches {}", self.name, self.other_pods)
    }

    pub fn notice(&self) -> Notice {
        let text = format!("{}, so it stays", self.describe());
        Notice {
            text: escape_for_terminal(&text),
            needs_consent: false,
            subject: text,
        }
    }
}

/// For a command that cannot do what it was asked without removing these.
pub fn refusal(wider: &[Wider], cluster: &ClusterOptions) -> Error {
    let reasons: Vec<String> = wider.iter().map(Wider::describe).collect();
    let mut unset = vec!["unset"];
    unset.extend(wider.iter().map(|generic| generic.name.as_str()));
    anyhow!(
        "{}\nA Generic cannot be undone on only some of its pods. To give these another value, `set` it on them. To undo it on all: {}",
        reasons.join("\n"),
        cluster.command_line(&unset)
    )
}
