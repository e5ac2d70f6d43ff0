//! `set --steps`: checks the change as any `set` does, writes it as a ConfigRollout, and follows that.

use anyhow::Result;
use configurator_api::{
    Generic,
    object::GenericConfig,
    rollout::{DEFAULT_PRIORITY, RolloutSpec, StoredRollout},
};
use configurator_util::console::print;

use super::{command::Set, forecast::Forecast, preview::Preview, refused};
use crate::{
    commands::rollout::{NewRollout, Target, follow_new, require_controller},
    consent::{Consent, Verdict},
    notice::Act,
};

/// Keeps the default name apart from that of a plain `set` of the same parameters, which may be laid over it.
const NAME_SUFFIX: &str = "-rollout";

pub async fn set_in_steps(mut command: Set) -> Result<()> {
    if command.args.name.is_none() {
        command.key.name.push_str(NAME_SUFFIX);
    }

    let previous = command.review().await?;
    let rollout = command.new_rollout();
    let has_expiry = rollout.spec.expires_at.is_some();
    require_controller(command.cluster(), has_expiry)
        .await
        .map_err(refused)?;
    let written = rollout.write(command.cluster()).await?;
    let line = describe_write(previous.as_ref(), &written);
    if rollout.dry_run {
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
    fn new_rollout(&self) -> NewRollout<'_> {
        let spec = RolloutSpec {
            selector: (&self.request.pods.selector).into(),
            service: self.request.service.clone(),
            config: GenericConfig {
                parameters: self.request.parameters.clone(),
            },
            priority: self.request.priority,
            steps: self.args.staging.steps.clone(),
            bake: self.args.staging.bake.clone(),
            ..RolloutSpec::default()
        };
        NewRollout {
            name: &self.key.name,
            spec,
            signature: &self.signature,
            dry_run: self.args.dry_run,
        }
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
            let previous = self.new_rollout().previous(self.cluster()).await?;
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
                Verdict::LookAgain => self.connected.reload().await?,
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
