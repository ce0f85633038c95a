# kubeadm's ConfigMap is last, since the stage kubernetes goes by it.
- ansible.builtin.import_playbook: repoint-proxy.yml
- ansible.builtin.import_playbook: cluster-info.yml
