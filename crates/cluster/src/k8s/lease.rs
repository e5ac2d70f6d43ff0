//! Leader election: lets one of several replicas work, by holding a Lease.
//!
//! Clocks are never compared between machines. A Lease has expired when this replica has itself seen it unchanged for
//! its duration. The crates for leader election compare the time in the Lease with the local clock instead.
//!
//! It needs `get`, `create` and `update` on `leases` in `coordination.k8s.io`.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::Client;
use tokio::time::{Instant, sleep, timeout_at};
use tracing::{info, warn};

use super::{error::CallError, fault::FaultSlot, kind::ApiKind, objects::Objects};

/// How long the other replicas wait for a leader that has gone silent.
const LEASE_DURATION: Duration = Duration::from_secs(15);
/// How long a leader works on without a renewal. The rest of [`LEASE_DURATION`] is for its last calls to land.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RETRY_PERIOD: Duration = Duration::from_secs(2);
const CALL_TIMEOUT: Duration = Duration::from_secs(3);

/// Runs `work` while this replica holds the Lease, until it ends or `stop` does (which gives `None`).
///
/// When the Lease is lost the work is dropped, so it must not outlive its future in a spawned task. It is started
/// afresh when the Lease is regained. At the end the Lease is released, so that another replica need not wait.
pub async fn lead<T>(
    client: Client,
    namespace: &str,
    name: &str,
    identity: &str,
    mut work: impl AsyncFnMut() -> T,
    stop: impl Future<Output = ()>,
) -> Option<T> {
    let leases = Objects::new(&client, ApiKind::of::<Lease>(), Some(namespace));
    let mut candidate = Candidate {
        leases: leases.needing("get, create, update").timeout(CALL_TIMEOUT),
        lease_name: name,
        // Two processes on one host must not take each other's Lease for their own.
        identity: format!("{identity}_{:08x}", fastrand::u32(..)),
        other_holder: None,
        fault: FaultSlot::default(),
    };
    candidate.fault.set("waiting for the Lease to be read");
    let work_while_leading = async {
        loop {
            let acquired_at = candidate.acquire().await;
            info!("leading, with the Lease {namespace}/{name}");
            tokio::select! {
                biased;
                () = candidate.renew_until_lost(acquired_at) => {}
                result = work() => return result,
            }
            warn!("lost the Lease {namespace}/{name}; standing by");
        }
    };
    let result = tokio::select! {
        biased;
        () = stop => None,
        result = work_while_leading => Some(result),
    };
    if candidate.release().await.is_err() {
        warn!(
            "cannot release the Lease {namespace}/{name}; another replica can take it after {LEASE_DURATION:?}"
        );
    }
    result
}

/// This replica, in the election.
struct Candidate<'a> {
    leases: Objects<Lease>,
    lease_name: &'a str,
    identity: String,
    other_holder: Option<ObservedLease>,
    fault: FaultSlot,
}

/// The Lease as another replica wrote it, and when this one first saw that write.
struct ObservedLease {
    spec: LeaseSpec,
    observed_at: Instant,
}

impl ObservedLease {
    fn has_expired(&self, now: Instant) -> bool {
        let duration = match self.spec.lease_duration_seconds.map(u64::try_from) {
            Some(Ok(seconds)) => Duration::from_secs(seconds),
            _ => LEASE_DURATION,
        };
        now.duration_since(self.observed_at) >= duration
    }
}

/// The outcome of one try to take or renew the Lease.
enum Claim {
    /// `at` is from before the call, and so from before any other replica can have seen its result.
    Won {
        at: Instant,
    },
    HeldByOther,
    Unknown,
}

impl Candidate<'_> {
    async fn acquire(&mut self) -> Instant {
        loop {
            if let Claim::Won { at } = self.claim().await {
                return at;
            }
            sleep(RETRY_PERIOD).await;
        }
    }

    async fn renew_until_lost(&mut self, mut renewed_at: Instant) {
        loop {
            let renewal = async {
                sleep(RETRY_PERIOD).await;
                self.claim().await
            };
            match timeout_at(renewed_at + RENEW_DEADLINE, renewal).await {
                Ok(Claim::Won { at }) => renewed_at = at,
                Ok(Claim::Unknown) => {}
                Ok(Claim::HeldByOther) | Err(_) => return,
            }
        }
    }

    async fn claim(&mut self) -> Claim {
        match self.try_claim().await {
            Ok(claim) => {
                self.fault.clear();
                claim
            }
            // Another replica wrote first. The next read tells which.
            Err(error) if error.has_status(&[409]) => Claim::Unknown,
            Err(error) => {
                self.report_error(&error);
                Claim::Unknown
            }
        }
    }

    fn report_error(&mut self, error: &CallError) {
        let reason = error.reason();
        let message = format!("cannot claim the Lease {}: {reason}", self.lease_name);
        if self.fault.message().as_ref() != Some(&message) {
            warn!("{message}");
            self.fault.set(&message);
        }
    }

    async fn try_claim(&mut self) -> Result<Claim, CallError> {
        let started_at = Instant::now();
        let mut lease = self.read().await?;
        // If the Lease was deleted, its last holder may still be at work, so what was observed of it stays.
        if let Some(spec) = &lease.spec {
            self.observe(spec);
        }
        if let Some(other) = &self.other_holder
            && !other.has_expired(Instant::now())
        {
            return Ok(Claim::HeldByOther);
        }
        lease.spec = Some(held_by(&self.identity, lease.spec, Timestamp::now()));
        self.write(lease).await?;
        Ok(Claim::Won { at: started_at })
    }

    fn observe(&mut self, spec: &LeaseSpec) {
        let holder = spec.holder_identity.as_deref().unwrap_or_default();
        if holder.is_empty() || holder == self.identity {
            self.other_holder = None;
            return;
        }
        let previous = self.other_holder.as_ref().map(|other| &other.spec);
        if previous == Some(spec) {
            return;
        }
        if previous.is_none_or(|previous| previous.holder_identity != spec.holder_identity) {
            info!("standing by: {holder} holds the Lease {}", self.lease_name);
        }
        self.other_holder = Some(ObservedLease {
            spec: spec.clone(),
            observed_at: Instant::now(),
        });
    }

    async fn release(&self) -> Result<(), CallError> {
        match self.try_release().await {
            // Our own last renewal was dropped in flight, and has landed all the same.
            Err(error) if error.has_status(&[409]) => self.try_release().await,
            result => result,
        }
    }

    async fn try_release(&self) -> Result<(), CallError> {
        let mut lease = self.read().await?;
        if let Some(spec) = &mut lease.spec
            && spec.holder_identity.as_ref() == Some(&self.identity)
        {
            spec.holder_identity = None;
            self.write(lease).await?;
        }
        Ok(())
    }

    /// The Lease, or an empty one if there is none.
    async fn read(&self) -> Result<Lease, CallError> {
        let lease = self.leases.get_opt(self.lease_name).await?;
        Ok(lease.unwrap_or_default())
    }

    /// Fails with 409 if another replica has written since [`Self::read`].
    async fn write(&self, mut lease: Lease) -> Result<(), CallError> {
        if lease.metadata.resource_version.is_some() {
            self.leases.replace(self.lease_name, &lease).await?;
        } else {
            lease.metadata.name = Some(self.lease_name.to_owned());
            self.leases.create(&lease).await?;
        }
        Ok(())
    }
}

/// The Lease once `identity` has taken or renewed it.
fn held_by(identity: &str, before: Option<LeaseSpec>, now: Timestamp) -> LeaseSpec {
    let mut spec = before.unwrap_or_default();
    if spec.holder_identity.as_deref() != Some(identity) {
        spec.holder_identity = Some(identity.to_owned());
        spec.acquire_time = Some(MicroTime(now));
        spec.lease_transitions = match spec.lease_transitions {
            Some(count) => Some(count.saturating_add(1)),
            None => Some(0),
        };
    }
    spec.renew_time = Some(MicroTime(now));
    spec.lease_duration_seconds = Some(LEASE_DURATION.as_secs() as i32);
    spec
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_expires_by_our_clock_whatever_time_its_holder_wrote() {
        for written in [Timestamp::UNIX_EPOCH, Timestamp::MAX] {
            let lease = ObservedLease {
                spec: held_by("other", None, written),
                observed_at: Instant::now(),
            };
            assert!(!lease.has_expired(lease.observed_at + RENEW_DEADLINE));
            assert!(lease.has_expired(lease.observed_at + LEASE_DURATION));
        }
    }

    #[test]
    fn only_a_new_holder_counts_as_a_transition() {
        let first = held_by("a", None, Timestamp::UNIX_EPOCH);
        let renewed = held_by("a", Some(first.clone()), Timestamp::MAX);
        assert_eq!(renewed.lease_transitions, Some(0));
        assert_eq!(renewed.acquire_time, first.acquire_time);
        assert_ne!(renewed.renew_time, first.renew_time);

        let taken_over = held_by("b", Some(renewed), Timestamp::MAX);
        assert_eq!(taken_over.lease_transitions, Some(1));
    }
}
