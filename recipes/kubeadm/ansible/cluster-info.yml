- name: Publish the endpoint
  hosts: primary_node
  tasks:
    - ansible.builtin.include_tasks: tasks/repoint.yml
      loop:
        - { namespace: kube-public, name: cluster-info, key: kubeconfig, after: "server: https://" }
        - { namespace: kube-system, name: kubeadm-config, key: ClusterConfiguration, after: "controlPlaneEndpoint: " }
      loop_control: { loop_var: map }
