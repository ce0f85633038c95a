# The kubelet's version changes last, so a node that shows the old one is upgraded again from the start.
- name: Upgrade one node
  hosts: upgrading
  tasks:
    # By this a failed stage tells whether etcd has been upgraded already.
    - name: Note etcd's image
      ansible.builtin.command:
        argv:
          - sh
          - -ec
          - grep -qs "^$1 " "$2" || echo "$1 $(sed -n 's/^ *image:.//p' /etc/kubernetes/manifests/etcd.yaml)" >"$2"
          - sh
          - "{{ version }}"
          - "{{ folder }}/upgrade"
        expand_argument_vars: false
      when: node_role == 'control'

    - name: Upgrade the node's configuration and control plane
      ansible.builtin.command:
        argv: "{{ ['kubeadm', 'upgrade'] + (apply_words if is_first else ['node']) + ['--patches=' ~ patches.directory] }}"
      vars:
        apply_words: "{{ ['apply', version, '--yes'] + ([] if has_coredns else [without_coredns]) }}"
        # kubeadm checks CoreDNS's version even where the site has disabled it.
        without_coredns: --ignore-preflight-errors=CoreDNSUnsupportedPlugins,CoreDNSMigration

    - name: Drain the node
      ansible.builtin.command: { argv: "{{ hostvars[primary].drain + [node_name] }}" }
      delegate_to: "{{ primary }}"
      # With nowhere else for its pods to go, a drain only makes the outage longer.
      when: not is_alone

    - when: package_repository != ''
      environment: { DEBIAN_FRONTEND: noninteractive }
      block:
        - name: Upgrade containerd
          ansible.builtin.command: { argv: "{{ apt_install + ['--only-upgrade', 'containerd'] }}" }

        - ansible.builtin.import_tasks: tasks/containerd.yml

        - name: Install the kubelet and kubectl
          ansible.builtin.command:
            argv: "{{ apt_install + ['kubelet=' ~ version[1:] ~ '-*', 'kubectl=' ~ version[1:] ~ '-*'] }}"

        - name: Hold their versions
          ansible.builtin.command: apt-mark hold kubelet kubectl

    - name: Restart the kubelet
      ansible.builtin.systemd_service: { name: kubelet, state: restarted, daemon_reload: true }

    - name: Wait for the new kubelet
      ansible.builtin.command:
        argv: "{{ hostvars[primary].kubectl + ['wait', 'node/' ~ node_name, '--timeout=1m', '--for=jsonpath={.status.nodeInfo.kubeletVersion}=' ~ version] }}"
      delegate_to: "{{ primary }}"
      register: waited
      until: waited is succeeded
      retries: 4
      delay: 10

    # A new kubelet may restart the control plane, a moment after it has reported.
    - name: Wait for the API server to stay ready
      ansible.builtin.command:
        argv: "{{ ['sh', '-ec', three_times, 'sh'] + kubectl + ['get', '--raw=/readyz', '--request-timeout=5s'] }}"
        expand_argument_vars: false
      vars: { three_times: 'for _ in 1 2 3; do sleep 3; "$@"; done' }
      when: node_role == 'control'
      register: answer
      until: answer is succeeded
      retries: 40
      delay: 2
