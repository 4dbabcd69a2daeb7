# Two senders with different round trips share a RED bottleneck.
format_version: 1
hosts: [near, far, sink1, sink2]
routers: [left, right]
links:
  - {nodes: [near, left], delay: 1ms}
  - {nodes: [far, left], delay: 21ms}
  - nodes: [left, right]
    rate: 10Mb/s
    delay: 18ms
    queue_packets: 50
    queue: {kind: red, max_probability: 0.1}
  - {nodes: [sink1, right, sink2], delay: 1ms}
traffic:
  - {source: near, destination: sink1, flows: 2}
  - {source: far, destination: sink2, flows: 2}
