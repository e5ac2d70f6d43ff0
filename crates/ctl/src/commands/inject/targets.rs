//! Decides which workloads get the sidecar, and why the others do not.

use std::collections::BTreeMap;

use configurator_config::{RECIPES, Recipe};

use super::{
    Request,
    out_of_reach::namespace_flag,
    problem::{Refusal, Warning},
    program,
    program::Usage,
    record::Record,
    refused::Refused,
    survey::{Candidate, Survey},
    workload::command_line,
};

pub const JAVA_IS_LEFT: &str = "a JVM, for which to give --recipe jvm";

/// How sure it is that the sidecar is meant for a workload.
pub enum Fit {
    Sure,
    /// It runs a JVM, and no config was named. A server that has a recipe of its own is more likely to be meant.
    Java,
    /// Its images tell nothing.
    Possible,
    Unlikely(Doubt),
    /// The sidecar is not meant for it, unless `--workload` says so.
    Excluded(Doubt),
    /// It runs the program, and the sidecar cannot work there.
    Barred(Refusal),
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Doubt {
    #[error("a Helm hook")]
    Hook,
    #[error("only a client of {0}")]
    Client(&'static str),
    #[error("a Sentinel, not a server")]
    Sentinel,
    #[error("no image of {0}")]
    OtherProgram(String),
    #[error("no image that a recipe is known for")]
    UnknownProgram,
    #[error("no container `{0}`")]
    NoContainer(String),
}

pub enum Verdict {
    Inject(Option<Warning>),
    /// With the reason, unless the user has named other workloads or is told of it anyway.
    Leave(Option<String>),
}

/// A verdict for each of the survey's candidates.
pub fn decide(survey: &Survey, request: &Request) -> Result<Vec<Verdict>, Refused> {
    if !request.selection.workloads.is_empty() {
        return named(survey, request);
    }
    let fit_of = |it: &Candidate| (!it.is_out_of_reach).then(|| fit(it, request));
    let fits: Vec<Option<Fit>> = survey.candidates.iter().map(fit_of).collect();
    let has = |wanted: fn(&Fit) -> bool| fits.iter().flatten().any(wanted);
    let mut out_of_reach = survey.out_of_reach.iter();
    let program_is_found = has(|fit| matches!(fit, Fit::Sure | Fit::Barred(_)))
        || out_of_reach
            .any(|(_, object)| request.programs().any(|it| Some(it.name) == object.recipe));
    let mut out_of_reach = survey.out_of_reach.iter();
    let has_server = program_is_found || out_of_reach.any(|(_, object)| object.recipe.is_some());
    let has_possible = has(|fit| matches!(fit, Fit::Possible));
    if !program_is_found {
        check_guess(survey, &fits, request)?;
    }

    let leave = |reason: String| Verdict::Leave(Some(reason));
    let verdicts = fits.into_iter().map(|fit| match fit {
        None => Verdict::Leave(None),
        Some(Fit::Sure) => Verdict::Inject(None),
        Some(Fit::Java) if has_server => leave(JAVA_IS_LEFT.to_owned()),
        Some(Fit::Java) => Verdict::Inject(None),
        Some(Fit::Possible) if program_is_found => leave(other_program(request).to_string()),
        Some(Fit::Possible) => Verdict::Inject(None),
        Some(Fit::Unlikely(doubt)) if !program_is_found && !has_possible => {
            Verdict::Inject(Some(Warning::Unlikely(doubt)))
        }
        Some(Fit::Unlikely(doubt) | Fit::Excluded(doubt)) => leave(doubt.to_string()),
        Some(Fit::Barred(refusal)) => leave(refusal.to_string()),
    });
    let verdicts: Vec<Verdict> = verdicts.collect();
    if verdicts.iter().any(|it| matches!(it, Verdict::Inject(_))) {
        return Ok(verdicts);
    }
    match why_none(survey, request) {
        Some(refused) => Err(refused),
        None => Ok(verdicts),
    }
}

/// A whole app's manifests have many unknown images. To inject them all would restart the app for the sake of one server.
fn check_guess(survey: &Survey, fits: &[Option<Fit>], request: &Request) -> Result<(), Refused> {
    // A mesh adds Envoy to a pod of any image.
    let has_own_image =
        |recipe: &Recipe| recipe.image_pattern().is_some() && recipe.name != "envoy";
    if !request.has_only_recipes() || !request.programs().all(has_own_image) {
        return Ok(());
    }
    let mut possible = Vec::new();
    for (candidate, fit) in survey.candidates.iter().zip(fits) {
        if matches!(fit, Some(Fit::Possible)) {
            possible.push(candidate);
        }
    }
    let [first, others @ ..] = &possible[..] else {
        return Ok(());
    };
    let were_chosen_before = possible.iter().all(|it| it.is_injected());
    if were_chosen_before || others.iter().all(|other| share_an_image(first, other)) {
        return Ok(());
    }
    let refusal = Refusal::SeveralWorkloads(program_names(request));
    Err(Refused::among(first, &possible, refusal))
}

fn share_an_image(one: &Candidate, other: &Candidate) -> bool {
    let others = program::containers(other.pod());
    let mut images = program::containers(one.pod()).iter().map(program::image);
    images.any(|image| others.iter().any(|it| program::image(it) == image))
}

pub fn chosen<'a>(survey: &'a Survey, verdicts: &[Verdict]) -> Vec<&'a Candidate> {
    let judged = survey.candidates.iter().zip(verdicts);
    let chosen = judged.filter(|(_, verdict)| matches!(verdict, Verdict::Inject(_)));
    chosen.map(|(candidate, _)| candidate).collect()
}

/// A line for each reason, with the workloads that were left for it.
pub fn notes_on_the_rest(survey: &Survey, verdicts: &[Verdict]) -> Vec<String> {
    let mut by_reason: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for (candidate, verdict) in survey.candidates.iter().zip(verdicts) {
        if let Verdict::Leave(Some(reason)) = verdict {
            let workloads = by_reason.entry(reason).or_default();
            workloads.push(candidate.workload.to_string());
        }
    }
    let lines = by_reason.into_iter();
    lines
        .map(|(reason, workloads)| format!("left {}: {reason}", workloads.join(", ")))
        .collect()
}

fn named(survey: &Survey, request: &Request) -> Result<Vec<Verdict>, Refused> {
    let selection = &request.selection;
    for (place, object) in &survey.out_of_reach {
        // A bare name may also be that of the Deployment from which a Rollout takes its pods.
        let only_means_it = |name: &String| {
            let mut reachable = survey.candidates.iter().filter(|it| !it.is_out_of_reach);
            object.is_called(name) && !reachable.any(|it| it.workload.is_called(name))
        };
        if selection.workloads.iter().any(only_means_it) {
            return Err(Refused::out_of_reach(place, object));
        }
    }
    let mut verdicts = Vec::new();
    for candidate in &survey.candidates {
        if candidate.is_out_of_reach || !selection.includes(&candidate.workload) {
            verdicts.push(Verdict::Leave(None));
        } else if let Some(refusal) = ingress_refusal(candidate, request) {
            return Err(Refused::of(candidate, refusal));
        } else {
            verdicts.push(Verdict::Inject(None));
        }
    }
    Ok(verdicts)
}

/// The error for a run that injects nothing. `None` if it was given no more than hooks, as a post-renderer may be.
fn why_none(survey: &Survey, request: &Request) -> Option<Refused> {
    let mut candidates: Vec<&Candidate> = survey.candidates.iter().collect();
    candidates.retain(|it| !it.is_out_of_reach && !it.is_helm_hook());
    for candidate in &candidates {
        if let Some(refusal) = ingress_refusal(candidate, request) {
            return Some(Refused::of(candidate, refusal));
        }
    }
    let has_recipe = survey
        .out_of_reach
        .iter()
        .find(|(_, it)| it.recipe.is_some());
    if let Some((place, object)) = has_recipe {
        return Some(Refused::out_of_reach(place, object));
    }
    let Some(first) = candidates.first() else {
        let (place, object) = survey.out_of_reach.first()?;
        return Some(Refused::out_of_reach(place, object));
    };
    let refusal = match fit(first, request) {
        Fit::Excluded(Doubt::NoContainer(name)) => Refusal::no_such_container(&name, first.pod()),
        Fit::Excluded(doubt @ (Doubt::Client(_) | Doubt::Sentinel)) => Refusal::NotAServer(doubt),
        _ => Refusal::unknown_program(candidates.iter().map(|it| it.pod())),
    };
    Some(Refused::of(first, refusal))
}

pub fn fit(candidate: &Candidate, request: &Request) -> Fit {
    let pod = candidate.pod();
    if let Some(name) = &request.selection.container
        && !program::containers(pod).iter().any(|it| it.name() == name)
    {
        return Fit::Excluded(Doubt::NoContainer(name.clone()));
    }
    if let Some(refusal) = ingress_refusal(candidate, request) {
        return Fit::Barred(refusal);
    }
    if was_injected_alike(candidate, request) {
        return Fit::Sure;
    }
    if candidate.is_helm_hook() {
        return Fit::Excluded(Doubt::Hook);
    }
    let usages = wanted_programs(request).into_iter().filter_map(|recipe| {
        let (usage, is_java) = program::rank(pod, recipe)?;
        Some((usage, is_java, recipe.name))
    });
    let doubt = match usages.min() {
        Some((Usage::Server, true, _)) if !request.names_config() => return Fit::Java,
        Some((Usage::Server, ..)) => return Fit::Sure,
        Some((Usage::Sentinel, ..)) => Doubt::Sentinel,
        Some((Usage::Client, _, name)) => Doubt::Client(name),
        None if !request.names_config() => Doubt::UnknownProgram,
        None if request.has_only_recipes() && program::has_only_known_images(pod) => {
            other_program(request)
        }
        None => return Fit::Possible,
    };
    if request.names_config() {
        Fit::Unlikely(doubt)
    } else {
        Fit::Excluded(doubt)
    }
}

fn wanted_programs(request: &Request) -> Vec<&'static Recipe> {
    if request.names_config() {
        request.programs().collect()
    } else {
        RECIPES.iter().collect()
    }
}

/// Whether an earlier run chose it, and this one asks for no other recipe.
fn was_injected_alike(candidate: &Candidate, request: &Request) -> bool {
    if !request.names_config() {
        return candidate.is_injected();
    }
    let record = Record::read(&candidate.object).ok().flatten();
    let mut earlier = record.iter().flat_map(|record| &record.recipes);
    // A recipe with no images of its own is for any workload, also one that has been added since.
    let has_images = |recipe: &&Recipe| recipe.image_pattern().is_some();
    earlier.any(|usage| {
        request
            .programs()
            .filter(has_images)
            .any(|it| it.name == usage.recipe)
    })
}

fn other_program(request: &Request) -> Doubt {
    Doubt::OtherProgram(program_names(request))
}

fn program_names(request: &Request) -> String {
    let names: Vec<&str> = request.programs().map(|recipe| recipe.name).collect();
    names.join(" or ")
}

fn ingress_refusal(candidate: &Candidate, request: &Request) -> Option<Refusal> {
    let (controller, proxy) = program::ingress_controller(candidate.pod())?;
    let is_for_proxy = wanted_programs(request).iter().any(|it| it.name == proxy);
    // A config of the user's own may well be for something else in the pod.
    if !is_for_proxy || (candidate.is_injected() && !request.names_config()) {
        return None;
    }
    let words = command_line(controller);
    let config_map = words.iter().find_map(|word| {
        let (flag, value) = word.split_once('=')?;
        let names_it = matches!(
            flag.trim_start_matches('-'),
            "configmap" | "nginx-configmaps"
        );
        value.rsplit('/').next().filter(|_| names_it)
    });
    let namespace = namespace_flag(&candidate.object);
    let command = match config_map {
        Some(name) => format!("kubectl edit configmap {name}{namespace}"),
        None => format!("kubectl get configmaps{namespace}"),
    };
    Some(Refusal::IngressController { proxy, command })
}
