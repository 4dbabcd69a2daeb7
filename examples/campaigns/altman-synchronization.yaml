# The second design of Altman, Barman, Tuffin and Vojnović: 10 parallel sockets for 5 minutes, captured, to count the
# flows that each congestion event hits.
# Names that end in .invalid reach no machine: put your own hosts in their place.
format_version: 1
title: Synchronization of parallel sockets

hosts:
  umass: probe@umass.invalid
  berkeley: probe@berkeley.invalid
  inria: probe@inria.invalid
  stanford: probe@stanford.invalid
  cornell: probe@cornell.invalid
  greece: probe@greece.invalid

paths:
  - {source: umass, destination: berkeley}
  - {source: inria, destination: stanford}
  - {source: cornell, destination: greece}
streams: 10
congestion_control: reno
duration: 5min
window: 256KiB

limits:
  traffic: 15GB
