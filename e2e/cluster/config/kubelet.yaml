apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
clusterDNS: ["@NODE@"]
clusterDomain: cluster.local
resolvConf: ""
maxPods: 250
# The node is a guest on its machine: it manages neither the cgroup tree, nor swap, nor the disk.
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
oomScoreAdj: 0
evictionHard: {nodefs.available: 0%, imagefs.available: 0%}
imageGCHighThresholdPercent: 100
localStorageCapacityIsolation: false
# With it, the kubelet of 1.34 can take a pod that is deleted by force for one to resize, and then panics.
featureGates: {InPlacePodVerticalScaling: false}
