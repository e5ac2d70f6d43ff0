//! Finds the service of a `set` that names none.

use anyhow::{Result, bail};
use configurator_api::{NO_CONFIG_SERVICE, generic::PodSelector};
use configurator_config::Service;

use super::{Args, attach::ATTACH_HINT};
use crate::{
    commands::{
        attach::{Order, Session},
        doctor::explain_old_config,
    },
    live_cluster::LiveCluster,
    subject::{Known, Menu, Words, find_service},
    targets::{Reach, has_silent_pod},
};

/// The one service that has the parameters, among those that the pods report and those that agents would bring.
pub async fn infer(
    args: &Args,
    words: &Words,
    pods: &PodSelector,
    connected: &LiveCluster,
) -> Result<String> {
    let cluster = &connected.cluster;
    let known = Known::of_pods(&connected.live.index, cluster.scope());
    let parameters: Vec<&str> = words.assignments.iter().map(|(name, _)| &**name).collect();
    let reach = args.target.reach(&words.target);
    let is_any_silent = has_silent_pod(pods, &known.candidates);
    connected.live.catalogs.load(&cluster.client, None).await;
    let mut menus = known.menus(pods);
    menus.retain(|menu| menu.service != NO_CONFIG_SERVICE);

    // Without --attach, the service is what it takes to offer that.
    let may_offer = menus.is_empty() && reach != Reach::Namespace && !args.is_staged();
    let mut session = None;
    if is_any_silent && (args.attach || may_offer) {
        let order = Order {
            pods,
            reach,
            flags: &args.agent,
            service: None,
            parameters: &parameters,
        };
        match Session::plan(connected, &order).await {
            Ok(planned) => session = Some(planned),
            Err(error) if args.attach && menus.is_empty() => return Err(error),
            // The plan for one service may work where that for all does not.
            Err(_) => {}
        }
    }
    menus.extend(session.iter().flat_map(Session::new_services).map(menu_of));

    if menus.is_empty() {
        known.require_pods(pods)?;
        let scope = &known.scope;
        if is_any_silent && !args.attach {
            bail!("no selected pod {scope} reports a service\n{ATTACH_HINT}");
        }
        bail!(
            "no selected pod {scope} reports a service; `configurator doctor KIND/NAME` says why"
        );
    }
    match find_service(&parameters, &menus) {
        Ok(service) => Ok(service),
        Err(error) => Err(explain_old_config(error, pods, &known.candidates, cluster).await),
    }
}

fn menu_of(service: &Service) -> Menu<'_> {
    Menu {
        service: &service.name,
        declared: service.parameters.iter().map(|it| &it.schema).collect(),
        catalog: None,
        has_unlisted: service.offers_settings(),
    }
}
