//! Lets one of several replicas lead.
