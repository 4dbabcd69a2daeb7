# The PlanetLab design of Altman, Barman, Tuffin and Vojnović: throughput against the number of parallel sockets, up
# to 20, in 10-second runs, 10 times on each path.
# Names that end in .invalid reach no machine: put your own hosts in their place.
format_version: 1
title: Throughput of parallel sockets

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
streams: [1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20]
congestion_control: reno
repeats: 10
duration: 10s
window: 256KiB

keep_captures: 0s
limits:
  traffic: 60GB
