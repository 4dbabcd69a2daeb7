# Kung and Wang's one-way ring at a tenth of their rate. Every node sends to n16, and ACKs go on round the ring.
# With `queue: drop-tail` the sources' shares are far from equal.
# A real-time lab can carry that. For their own, set `rate: 100Mb/s` and run `lossprint simulate` on this file.
format_version: 1
hosts: [n1, n2, n3, n4, n5, n6, n7, n8, n9, n10, n11, n12, n13, n14, n15, n16]
links:
  - nodes: [n1, n2, n3, n4, n5, n6, n7, n8, n9, n10, n11, n12, n13, n14, n15, n16, n1]
    two_way: false
    rate: 10Mb/s
    delay: 5ms
    queue_packets: 100
    queue: per-source
traffic:
  - {source: n1, destination: n16}
  - {source: n2, destination: n16}
  - {source: n3, destination: n16}
  - {source: n4, destination: n16}
  - {source: n5, destination: n16}
  - {source: n6, destination: n16}
  - {source: n7, destination: n16}
  - {source: n8, destination: n16, flows: 4}
  - {source: n9, destination: n16}
  - {source: n10, destination: n16}
  - {source: n11, destination: n16}
  - {source: n12, destination: n16}
  - {source: n13, destination: n16}
  - {source: n14, destination: n16}
  - {source: n15, destination: n16}
