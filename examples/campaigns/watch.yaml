# Probes every minute and transfers four times a day. Run it with `lossprint campaign watch watch.yaml`.
title: Sites and upstreams
hosts:
  amsterdam: probe@amsterdam.invalid
  boston: probe@boston.invalid
  chennai: probe@chennai.invalid
  resolver: {host: resolver.invalid, probe_only: true}
probes:
  every: 1min
paths: mesh
duration: 20s
schedule: "0 */6 * * *"
keep_captures: 2d
