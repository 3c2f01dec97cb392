//! Chancery on a real Kubernetes, installed by its chart and running under the chart's RBAC.
//!
//! `make test-cluster` runs these inside the test cluster's network, where pods and Services can be reached.

mod app;
mod availability;
mod chart;
mod commands;
mod controller;
mod examples;
mod harness;
mod monitoring;
mod proxies;
mod security;
