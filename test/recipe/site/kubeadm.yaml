# There is no image of CoreDNS to be had, and etcd is the one that Debian has.
kind: ClusterConfiguration
dns: { disabled: true }
etcd:
  local:
    imageTag: 3.5.16
    extraArgs:
      - { name: unsafe-no-fsync, value: "true" }
      # All the hosts share a few cores, and a slow member is not a dead one.
      - { name: heartbeat-interval, value: "300" }
      - { name: election-timeout, value: "3000" }
---
# The hosts share one kernel, whose settings are not theirs to change.
kind: KubeletConfiguration
oomScoreAdj: 0
failSwapOn: false
imageGCHighThresholdPercent: 100
evictionHard: { memory.available: 1Mi }
---
kind: KubeProxyConfiguration
oomScoreAdj: 0
conntrack: { maxPerCore: 0 }
