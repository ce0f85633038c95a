folder: /etc/pratique
# Holds the id of the cluster that a machine belongs to. No stage changes a machine that is another's.
claim_file: "{{ folder }}/cluster"
# Written once kubeadm has succeeded. Without it, what kubeadm left is half done.
joined_file: "{{ folder }}/joined"
config_file: "{{ folder }}/kubeadm.yaml"

# The control node that commands for the whole cluster run on. The stage chooses it.
primary: "{{ groups.primary_node[0] }}"

# A control node asks its own API server, so that this works whatever has become of the endpoint.
own_server: "https://{{ node_ip }}:{{ api_port }}"
kubectl: [kubectl, --kubeconfig=/etc/kubernetes/admin.conf, "--server={{ own_server }}"]
apply: "{{ kubectl + ['apply', '--server-side', '--force-conflicts', '--field-manager=pratique-kubeadm', '--filename=-'] }}"
drain: "{{ kubectl + ['drain', '--ignore-daemonsets', '--delete-emptydir-data', '--force', '--skip-wait-for-delete-timeout=120'] }}"
etcdctl: >-
  {{ kubectl + ['exec', '--namespace=kube-system', 'etcd-' ~ node_name, '--', 'etcdctl',
                '--cacert=/etc/kubernetes/pki/etcd/ca.crt', '--cert=/etc/kubernetes/pki/etcd/healthcheck-client.crt',
                '--key=/etc/kubernetes/pki/etcd/healthcheck-client.key', '--endpoints=https://127.0.0.1:2379'] }}

api_endpoint: { advertiseAddress: "{{ node_ip }}", bindPort: "{{ api_port }}" }
patches: { directory: "{{ folder }}/patches" }

init_documents:
  - apiVersion: kubeadm.k8s.io/v1beta4
    kind: InitConfiguration
    bootstrapTokens: [{ ttl: 1m }]
    nodeRegistration: "{{ node_registration }}"
    localAPIEndpoint: "{{ api_endpoint }}"
    patches: "{{ patches }}"
  - apiVersion: kubeadm.k8s.io/v1beta4
    kind: ClusterConfiguration
    clusterName: "{{ cluster_name }}"
    kubernetesVersion: "{{ version }}"
    controlPlaneEndpoint: "{{ endpoint }}"
    imageRepository: "{{ image_repository }}"
    dns: "{{ dns }}"
    networking: { podSubnet: "{{ pod_network }}" }
    # While the endpoint moves, some nodes use the one before.
    apiServer: { certSANs: "{{ earlier_endpoint_hosts }}" }
  - { apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration }
  - { apiVersion: kubeproxy.config.k8s.io/v1alpha1, kind: KubeProxyConfiguration }

kernel_files:
  /etc/modules-load.d/pratique.conf: |
    br_netfilter
  /etc/sysctl.d/90-pratique.conf: |
    net.ipv4.ip_forward = 1
    net.bridge.bridge-nf-call-iptables = 1

networkd_file: /etc/systemd/networkd.conf.d/90-pratique.conf

apt_files:
  key: /etc/apt/keyrings/pratique-kubernetes.asc
  source: /etc/apt/sources.list.d/pratique-kubernetes.list
apt_install:
  - apt-get
  - install
  - --yes
  - --allow-change-held-packages
  - --option=DPkg::Lock::Timeout=300
  # Or a new containerd would ask about the settings that the recipe has written.
  - --option=DPkg::Options::=--force-confold

staying_nodes: "{{ (groups.control + groups.worker) | map('extract', hostvars, 'node_name') | map('regex_replace', '^', 'node/') | list }}"
