//! Behaviour, proven through a real Envoy. The tests are modules of one binary because each binary is slow to link.

mod harness;
