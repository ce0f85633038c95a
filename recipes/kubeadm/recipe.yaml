# docs/reference/kubeadm.md describes this recipe. Set the image to where you have pushed the one of the Dockerfile beside it.
apiVersion: pratique.dev/v1alpha1
kind: ClusterRecipe
metadata:
  name: kubeadm
spec:
  optionalStages: [snapshot, renew, label-nodes]
  supports:
    minVersion: v1.31
    # kubeadm's defaults. Change these if the site's kubeadm.yaml does.
    serviceNetwork: 10.96.0.0/12
    nodeCIDRMaskSize: 24
  defaults:
    image: registry.example/pratique-kubeadm:0.1.0
    env:
      - { name: STATE_NAMESPACE, value: pratique-kubeadm-state }
      # Empty for kubeadm's own.
      - { name: IMAGE_REPOSITORY, value: "" }
      # "mirror" if it has CoreDNS as coredns/coredns, as kubeadm's own does, and "flat" if as coredns.
      - { name: IMAGE_LAYOUT, value: mirror }
      # Empty if the machines have their programs already.
      - { name: PACKAGE_REPOSITORY, value: "" }
    resources:
      requests: { cpu: 100m, memory: 256Mi }
    volumes:
      - { name: module, configMap: { name: kubeadm-module, optional: true } }
      - { name: site, configMap: { name: kubeadm-site, optional: true } }
    volumeMounts:
      - { name: module, mountPath: /module, readOnly: true }
      - { name: site, mountPath: /site, readOnly: true }
  stages:
    # OpenTofu uses the grace period to finish what it has begun, and to save its state.
    infrastructure: { serviceAccountName: kubeadm-tofu, timeout: 1h, gracePeriod: 10m }
    destroy: { serviceAccountName: kubeadm-tofu, timeout: 1h, gracePeriod: 10m }
    kubernetes: { timeout: 1h }
---
# Not the namespace for Jobs, whose Secrets hold every cluster's record.
apiVersion: v1
kind: Namespace
metadata:
  name: pratique-kubeadm-state
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kubeadm-tofu
  namespace: pratique-system-jobs
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kubeadm-tofu
  namespace: pratique-kubeadm-state
rules:
  - { apiGroups: [""], resources: [secrets], verbs: [get, list, create, update] }
  # OpenTofu takes a lock to make a state, even when told to take none.
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubeadm-tofu
  namespace: pratique-kubeadm-state
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: kubeadm-tofu }
subjects:
  - { kind: ServiceAccount, name: kubeadm-tofu, namespace: pratique-system-jobs }
