//! `set --steps`: checks the change as any `set` does, writes it as a ConfigRollout, and follows that.

use anyhow::{Result, bail};
use configurator_api::{
    Generic, Selector,
    object::GenericConfig,
    rollout::{DEFAULT_BAKE, DEFAULT_PRIORITY, RolloutSpec, StoredRollout},
};
use configurator_util::{
    console::print,
    time::{after, parse_duration},
};
use jiff::Timestamp;

use super::{command::Set, forecast::Forecast, preview::Preview, refused, write_rollout};
use crate::{
    clock,
    commands::rollout::{self, Target, follow_new, require_controller},
    consent::{Consent, Verdict},
    notice::Act,
    output::{escape::escape_for_terminal, format},
};

/// Keeps the default name apart from that of a plain `set` of the same parameters, which may be laid over it.
const NAME_SUFFIX: &str = "-rollout";

pub async fn set_in_steps(mut command: Set) -> Result<()> {
    if command.args.name.is_none() {
        command.key.name.push_str(NAME_SUFFIX);
    }

    let previous = command.review().await?;
    let has_expiry = command.expiry_in_place_of(previous.as_ref()).is_some();
    require_controller(command.cluster(), has_expiry)
        .await
        .map_err(refused)?;

    let (written, terms) = write_rollout::create_or_update(&command).await?;
    let line = describe_write(previous.as_ref(), &written);
    let line = escape_for_terminal(&format!("{line}, {}", terms.describe()));
    if command.args.dry_run {
        print(&format!("{line} (dry run)\n"))?;
        return Ok(());
    }
    print(&format!("{line}\n"))?;

    let target = Target {
        cluster: command.args.cluster,
        name: command.key.name,
        timeout: command.args.timeout,
    };
    follow_new(&command.connected.cluster, &target, &written).await
}

impl Set {
    pub(super) fn rollout_spec(&self, expires_at: Option<Timestamp>) -> RolloutSpec {
        RolloutSpec {
            selector: (&self.request.pods.selector).into(),
            service: self.request.service.clone(),
            config: GenericConfig {
                parameters: self.request.parameters.clone(),
            },
            priority: self.request.priority,
            expires_at,
            steps: self.args.staging.steps.clone(),
            bake: self.args.staging.bake.clone(),
            ..RolloutSpec::default()
        }
    }

    fn expiry_in_place_of(&self, previous: Option<&StoredRollout>) -> Option<Timestamp> {
        self.terms(previous.map(|previous| &previous.as_generic))
            .expiry
    }

    /// The rollout that this one would replace. Refuses one whose immutable fields differ.
    async fn previous_rollout(&self) -> Result<Option<StoredRollout>> {
        let name = &self.key.name;
        let mut all = rollout::list(self.cluster()).await?.into_iter();
        let Some(previous) = all.find(|rollout| rollout.name() == name) else {
            return Ok(None);
        };
        let new = self.rollout_spec(None);
        let selector = |spec: &RolloutSpec| Selector::try_from(spec.selector.clone()).ok();
        if let Ok(old) = &previous.spec
            && (old.service != new.service || selector(old) != selector(&new))
        {
            bail!(
                "{name} already exists for another service or other pods, and a rollout cannot change those; choose another --name"
            );
        }
        Ok(Some(previous))
    }

    /// Refuses a rollout that would expire before its bakes are over. One that has begun them may need less time.
    fn check_time_for_bakes(&self, previous: Option<&StoredRollout>) -> Result<()> {
        let Some(expiry) = self.expiry_in_place_of(previous) else {
            return Ok(());
        };
        let now = clock::now();
        let spec = self.rollout_spec(None);
        if let Some(previous) = previous
            && previous.revision() == spec.revision()
            && !previous.as_generic.has_expired(now)
        {
            return Ok(());
        }
        let bake = spec
            .bake
            .as_deref()
            .map_or(Ok(DEFAULT_BAKE), parse_duration)?;
        let bakes = u32::try_from(spec.steps.len() + 1)?;
        let end = after(now, bake.saturating_mul(bakes));
        if end >= expiry {
            let (needed, left) = (
                format::time_between(now, end),
                format::time_between(now, expiry),
            );
            bail!(
                "its {bakes} steps bake for {needed}, but it would expire in {left}; give a longer --for, a shorter --bake or fewer --steps"
            );
        }
        Ok(())
    }

    /// Checks the rollout, and says what it touches. Gives the rollout that it replaces.
    async fn review(&mut self) -> Result<Option<StoredRollout>> {
        let mut consent = Consent::new(self.args.change.yes);
        loop {
            if self.previous().is_some() {
                return Err(refused(format!(
                    "a Generic named {} already exists; choose another --name for the rollout",
                    self.key.name
                )));
            }
            self.check().await.map_err(refused)?;
            let previous = self.previous_rollout().await?;
            self.check_time_for_bakes(previous.as_ref())
                .map_err(refused)?;
            self.read_anew_for_dry_run().await;
            self.warn_of_service(self.args.dry_run);
            self.warn_of_unreported();

            let preview = self.preview_rollout(previous.as_ref());
            if self.args.dry_run {
                preview.print()?;
                return Ok(previous);
            }
            match consent.review(&preview.notices)? {
                Verdict::Proceed => return Ok(previous),
                Verdict::LookAgain => self.reload().await?,
                Verdict::Declined => return Err(refused("cancelled")),
            }
        }
    }

    /// What would have changed on the pods after the last step, and what that would touch.
    fn preview_rollout(&self, previous: Option<&StoredRollout>) -> Preview {
        let index = self.index();
        let viewpoint = self.connected.viewpoint(self.args.change.width());
        let next = Generic {
            priority: Ok(self.request.priority.unwrap_or(DEFAULT_PRIORITY)),
            ..self.request.to_generic(&self.key.name, None, None)
        };

        let mut existing = index.all_generics();
        let mut notices = Vec::new();
        if let Some(previous) = previous {
            let old = &previous.as_generic;
            existing.retain(|generic| !previous.owns(generic));
            existing.push(old);
            if viewpoint.concerns_others(old) || old.parameters != next.parameters {
                notices.push(viewpoint.notice(Act::Replaces, "ConfigRollout", old, &[], &[]));
            }
        }
        let effects = Forecast::new(&next, &existing, viewpoint.now).effects(&index.all_pods());
        Preview::new(&effects, notices, &viewpoint, &self.freshness)
    }
}

/// `configrollout/tuning updated, revision 5c1f09ab`
fn describe_write(previous: Option<&StoredRollout>, written: &StoredRollout) -> String {
    let verb = match previous {
        None => "created",
        Some(previous) if previous.metadata.generation == written.metadata.generation => {
            "unchanged"
        }
        Some(_) => "updated",
    };
    format!(
        "configrollout/{} {verb}, revision {}",
        written.name(),
        written.revision()
    )
}
