# One path with a loss model, a policer, reordering, delay spikes and cross traffic that no host can capture.
format_version: 1
hosts: [sender, receiver]
links:
  - nodes: [sender, receiver]
    two_way: false
    rate: 20Mb/s
    delay: 20ms
    queue_packets: 60
    loss: ../models/gilbert_elliott.json
    policer: {rate: 15Mb/s, bucket: 200kB}
    reordering: {probability: 0.5%, delay: 5ms}
    stalls: {period: 10s, length: 300ms}
    bursts: {rate: 15Mb/s, on: 200ms, off: 2s}
  - nodes: [receiver, sender]
    two_way: false
    rate: 2Mb/s
    delay: 20ms
    ack_loss: 1%
