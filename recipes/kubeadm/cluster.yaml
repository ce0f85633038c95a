# Three machines that you have. docs/guides/build-a-cluster.md says what they need, and how to make the Secret site-1-ssh.
apiVersion: pratique.dev/v1alpha1
kind: KubeCluster
metadata:
  name: site-1
spec:
  recipe: kubeadm
  version: v1.34.3
  onDelete: Destroy
  register: true
  credentials: { secretName: site-1-ssh }
  pools:
    - { name: control, role: control, hosts: [192.0.2.4] }
    - name: work
      role: worker
      hosts: [192.0.2.5, 192.0.2.6]
      params:
        labels: { example.com/rack: a }
