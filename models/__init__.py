"""Turns tables into models of loss and throughput, and takes those models into simulators."""
