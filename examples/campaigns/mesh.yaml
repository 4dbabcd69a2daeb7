# Four hosts, each to each, four times a day.
# Names that end in .invalid reach no machine: put your own hosts in their place.
format_version: 1
title: Site mesh

hosts:
  amsterdam: probe@amsterdam.invalid
  boston: probe@boston.invalid
  chennai: probe@chennai.invalid:2222
  denver:
    host: probe@denver.invalid
    address: data.denver.invalid  # test traffic takes another interface than SSH

paths: mesh
streams: [1, 4]
repeats: 2
duration: 30s
rate_cap: 20Mb/s

schedule: "0 */6 * * *"
keep_captures: 7d
limits:
  traffic_per_day: 50GB
  disk: 300GB

analysis:
  export: [ns3, netem]
