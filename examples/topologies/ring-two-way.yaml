# Kung and Wang's two-way ring at a tenth of their rate. All of these flows cross the link from n4 to n5.
# Each source gets a third of it, and n1's third is split evenly among its destinations, whatever their flows.
# A real-time lab can carry that. For their own, set `rate: 100Mb/s` and run `lossprint simulate` on this file.
format_version: 1
hosts: [n1, n2, n3, n4, n5, n6, n7, n8, n9, n10, n11, n12, n13, n14, n15, n16]
links:
  - nodes: [n1, n2, n3, n4, n5, n6, n7, n8, n9, n10, n11, n12, n13, n14, n15, n16, n1]
    rate: 10Mb/s
    delay: 5ms
    queue_packets: 100
    queue: two-level
traffic:
  - {source: n1, destination: n5, flows: 1}
  - {source: n1, destination: n6, flows: 2}
  - {source: n1, destination: n7, flows: 4}
  - {source: n2, destination: n8, flows: 1}
  - {source: n3, destination: n8, flows: 4}
