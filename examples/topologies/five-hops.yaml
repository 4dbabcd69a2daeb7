# The link into hop 3 loses 5% on the way there. Hop 1 answers only one probe a second, and hop 4 none.
format_version: 1
hosts: [near, far]
routers: [r1, r2, r3, r4]
replies:
  r1: {per_s: 1}
  r4: {loss: 100%}
links:
  - {nodes: [near, r1, r2], delay: 2ms}
  - {nodes: [r2, r3], delay: 10ms, loss: 5%, two_way: false}
  - {nodes: [r3, r2], delay: 10ms, two_way: false}
  - {nodes: [r3, r4, far], delay: 2ms}
