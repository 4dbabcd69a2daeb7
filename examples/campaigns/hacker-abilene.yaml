# The design of Hacker, Noble and Athey: single-stream transfers over one uncongested path for two days, with every
# packet captured, to fit a loss model and replay it in ns-2. The length and spacing of the runs are our choice.
# Names that end in .invalid reach no machine: put your own hosts in their place.
format_version: 1
title: Systemic loss on one long path

hosts:
  near: probe@near.invalid
  far: probe@far.invalid

paths:
  - {source: near, destination: far}
streams: 1
congestion_control: reno
duration: 2min
window: 4MiB

# Every 15 minutes for two days.
schedule: "*/15 * * * *"
expected_rate: 25Mb/s
keep_captures: forever
limits:
  cycles: 192
  traffic: 150GB

analysis:
  export: [ns2, matrices]
  validate: ns2
