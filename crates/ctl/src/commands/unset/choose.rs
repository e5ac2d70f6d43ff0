//! Turns the command line of `unset` into what is to go, and what to say of it first.

use anyhow::{Result, bail};
use configurator_api::generic::PodSelector;

use super::{
    Args,
    confine::{self, Wider},
    dead_agents, rollouts,
    selection::Selection,
    target::UnsetTarget,
};
use crate::{
    notice::{Notice, Viewpoint},
    subject::{Known, Purpose, Subject, Words},
};

pub fn choose(
    args: &Args,
    words: &Words,
    pods: Option<PodSelector>,
    mut known: Known,
    viewpoint: &Viewpoint,
) -> Result<(Selection, Vec<Notice>)> {
    let subject = subject(args, words, pods, &known)?;
    let (target, chosen) = (UnsetTarget::of(&subject), subject.target());
    let mut chosen_pods = known.pods.clone();
    chosen_pods.retain(|pod| chosen.matches(pod.name, pod.labels));

    let rollouts = rollouts::add_to_generics(&mut known, &target);
    let mut selection = Selection::of(&target, &known, &chosen_pods);
    selection.defer_to_rollouts(&rollouts, &target);
    if args.mine {
        if viewpoint.user.is_none() {
            bail!(
                "the cluster does not say who you are, which --mine needs; see `kubectl auth whoami`"
            );
        }
        selection.keep_only_own(viewpoint);
    }
    let wider = selection.confine(&chosen, &known, viewpoint);
    if !wider.is_empty() && (selection.is_empty() || !subject.changes.is_empty()) {
        return Err(confine::refusal(&wider, &args.cluster));
    }

    let mut notices = selection.notices(&rollouts, &known.pods, viewpoint);
    notices.extend(selection.notices_of_later_pods(&chosen, &known, viewpoint));
    notices.extend(wider.iter().map(Wider::notice));
    selection.expand_rollouts(&rollouts, &known);
    selection.with_dead_agent =
        dead_agents::concerned(&selection, &target, args.mine, &chosen_pods);
    Ok((selection, notices))
}

fn subject(
    args: &Args,
    words: &Words,
    pods: Option<PodSelector>,
    known: &Known,
) -> Result<Subject> {
    if args.service.is_none() {
        return Subject::of(words, pods, Purpose::Deletion, known);
    }
    let subject = Subject {
        changes: Vec::new(),
        service: args.service.clone(),
        parameters: words.names.clone(),
        pods,
    };
    subject.require_existence(known)?;
    Ok(subject)
}
