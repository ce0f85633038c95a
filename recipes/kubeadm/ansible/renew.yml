- name: Renew the certificates
  hosts: renewing
  any_errors_fatal: true
  tasks:
    # With a configuration of its own, kubeadm asks no API server.
    - ansible.builtin.import_tasks: tasks/write-config.yml
      vars: { documents: "{{ init_documents }}" }

    - name: Run kubeadm certs renew
      ansible.builtin.command: { argv: [kubeadm, certs, renew, all, "--config={{ config_file }}"] }

    # A kubelet renews its own, but only while that is valid. Without one, it does not even start the control plane.
    - name: Issue the kubelet's certificate
      ansible.builtin.command:
        argv:
          - sh
          - -ec
          - |
            umask 077
            cd /var/lib/kubelet/pki
            issued=$(kubeadm kubeconfig user --org=system:nodes --client-name="system:node:$1" --config="$2")
            for part in certificate key; do
              echo "$issued" | sed -n "s/^ *client-$part-data: //p" | base64 -d
            done >kubelet-client-reissued.pem
            ln -sf "$PWD/kubelet-client-reissued.pem" kubelet-client-current.pem
          - sh
          - "{{ node_name }}"
          - "{{ config_file }}"
        expand_argument_vars: false
      when: "'expired_kubelet' in group_names"

    - name: Restart the control plane
      ansible.builtin.command: "{{ folder }}/bin/stop-control-plane"

    # It may be waiting minutes before it starts a part that kept failing.
    - name: Restart the kubelet
      ansible.builtin.systemd_service: { name: kubelet, state: restarted }
      when: "'expired' in group_names"

    - name: Wait for the API server, which is ready only with etcd
      ansible.builtin.command: { argv: "{{ kubectl + ['get', '--raw=/readyz', '--request-timeout=5s'] }}" }
      register: answer
      until: answer is succeeded
      retries: 100
      delay: 3

    - name: Wait for the rest of the control plane
      ansible.builtin.command: "{{ folder }}/bin/control-plane-pids"
      register: running
      until: running.stdout_lines | length >= 4
      retries: 60
      delay: 3
