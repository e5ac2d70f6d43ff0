//! `set --attach`, and the offer of it: starts agents in the selected pods that have no sidecar.

use std::fmt::Display;

use anyhow::Result;
use configurator_util::console::print;

use super::{command::Set, refused, validate, write};
use crate::{
    commands::attach::{Order, Session},
    consent::Consent,
    output::escape::escape_for_terminal,
    targets::{Reach, has_silent_pod},
};

pub const ATTACH_HINT: &str = "To reach running pods that have no sidecar, add --attach.";

pub enum Next {
    /// The pods now have what they are going to have.
    Set,
    /// A dry run has said all that it can without the agents.
    End,
}

impl Set {
    pub async fn attach_if_wanted(&mut self) -> Result<Next> {
        let consent = Consent::new(self.args.change.yes);
        let is_offer = !self.args.attach;
        let may_offer = consent.should_ask()
            && !self.args.dry_run
            && self.reach != Reach::Namespace
            && has_silent_pod(&self.request.pods, &self.index().candidates(None));
        if is_offer && !may_offer {
            return Ok(Next::Set);
        }
        let session = match self.plan_agents().await {
            Ok(session) if session.agents_to_start() > 0 => session,
            Err(reason) if !is_offer => return Err(refused(reason)),
            // Nothing is offered that would be refused.
            _ => return Ok(Next::Set),
        };

        session.show_plan(&self.connected, self.args.dry_run || is_offer)?;
        if self.args.dry_run {
            self.conclude_dry_run().await?;
            return Ok(Next::End);
        }
        if is_offer && !session.offer()? {
            self.reload().await?;
            return Ok(Next::Set);
        }
        if !is_offer {
            let confirmed = session.confirm_if_wide(&consent, self.args.change.yes);
            confirmed.map_err(refused)?;
        }
        let timeout = self.timeout();
        let attached = session.carry_out(&mut self.connected, timeout).await;
        attached.map_err(refused)?;
        self.forget_forecast();
        Ok(Next::Set)
    }

    /// Finds every reason to touch no pod, also those for which the change itself would be refused afterwards.
    async fn plan_agents(&self) -> Result<Session> {
        let parameters: Vec<&str> = self.request.parameters.keys().map(String::as_str).collect();
        let order = Order {
            pods: &self.request.pods,
            reach: self.reach,
            flags: &self.args.agent,
            service: Some(&self.request.service),
            parameters: &parameters,
        };
        let mut session = Session::plan(&self.connected, &order).await?;
        if session.agents_to_start() == 0 {
            return Ok(session);
        }

        for service in session
            .new_services()
            .filter(|it| it.name == self.request.service)
        {
            validate::check_values(&self.request, |name| service.schema(name))?;
            let limit = service.limit_of(parameters.iter().copied());
            if let (Some(lifetime), Some(limit)) = (self.args.lifetime, limit) {
                lifetime.check(limit)?;
            }
        }
        self.load_catalogs_or_warn().await;
        let reporting = self.connected.live.selected_pods(&self.request.pods);
        validate::check_values_on_each(&self.request, &reporting)?;
        validate::against_agents_labels(&self.request, self.index(), self.cluster())?;
        validate::against_namesake(&self.request, self.previous())?;
        self.check_lifetime()?;
        if self.args.require_all {
            session.require_all()?;
        }

        let (rights, write, agents) = tokio::join!(
            self.check_rights(),
            write::create_or_replace(self, true),
            session.check(self.cluster()),
        );
        rights.and(write).and(agents)?;
        Ok(session)
    }

    /// What the pods without an agent have now cannot be read.
    async fn conclude_dry_run(&mut self) -> Result<()> {
        for (name, value) in &self.request.parameters {
            let line = format!("The agents would set {name}={value}");
            print(&format!("{}\n", escape_for_terminal(&line)))?;
        }
        let pods = self.index().all_pods();
        let mut selected = pods
            .iter()
            .filter(|pod| self.request.pods.matches(pod.name, pod.labels));
        if selected.any(|pod| pod.service(&self.request.service).is_some()) {
            self.read_anew_for_dry_run().await;
            self.preview().print()?;
        }
        self.write().await?;
        Ok(())
    }

    /// `text`, and a line that names `--attach` if that may help.
    pub fn with_attach_hint(&self, text: impl Display) -> String {
        let may_help = !self.args.attach
            && !self.args.is_staged()
            && has_silent_pod(&self.request.pods, &self.index().candidates(None));
        if may_help {
            format!("{text}\n{ATTACH_HINT}")
        } else {
            text.to_string()
        }
    }
}
