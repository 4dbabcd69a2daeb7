# The campaign of `make up`. Its hosts are network namespaces on this machine.
format_version: 1
title: Lab fleet

hosts: [amsterdam, boston, chennai]
ssh_config: ../ssh_config
paths: mesh
duration: 6s
window: 64KiB  # Keeps slow start from overflowing the queue, which would outweigh the paths' own loss.

schedule: "*/2 * * * *"
keep_captures: 10min
expected_rate: 20Mb/s
limits:
  disk: 2GB

analysis:
  latest_runs: 20
  export: [ns3, netem]
