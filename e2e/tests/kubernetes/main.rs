//! Chancery on a real Kubernetes, installed by its chart and running under the chart's RBAC.
//!
//! `make test-cluster` runs these inside the test cluster's network, where pods and Services can be reached. It starts
//! them all at once, and they wait for their turn: in [`harness`] for the cluster, in [`standalone`] for an API server.

mod access;
mod app;
mod availability;
mod chart;
mod commands;
mod controller;
mod examples;
mod families;
mod gitops;
mod guides;
mod harness;
mod ingress;
mod monitoring;
mod page;
mod proxies;
mod released;
mod replicas;
mod rollouts;
mod security;
mod standalone;
mod status;
mod traffic;
mod tunnel;
mod watching;
mod workloads;
