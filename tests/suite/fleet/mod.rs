//! Reports, status and the operator's commands, over several sidecars.
