"""The papers' congestion controls, loaded into a running kernel as eBPF."""
