# The stage after this one would do it too, but until then no node could use the new endpoint.
- name: Make the certificates good for the new endpoint
  hosts: control:&serving
  any_errors_fatal: true
  tasks:
    - ansible.builtin.import_tasks: tasks/certificate.yml

- name: Point the nodes to it
  hosts: control:worker
  any_errors_fatal: true
  tasks:
    - name: Wait for the new endpoint
      ansible.builtin.command:
        argv:
          [
            kubectl,
            --kubeconfig=/etc/kubernetes/kubelet.conf,
            "--server=https://{{ endpoint }}",
            get,
            --raw=/readyz,
            --request-timeout=5s,
          ]
      register: answer
      until: answer is succeeded
      retries: 20
      delay: 3

    - name: Change the kubeconfigs
      ansible.builtin.replace:
        path: /etc/kubernetes/{{ item.key }}
        regexp: "server: https://.*"
        replace: "server: {{ item.value }}"
      loop: "{{ servers[node_role] | dict2items }}"
      vars:
        servers:
          worker: { kubelet.conf: "https://{{ endpoint }}" }
          control: { kubelet.conf: "{{ own_server }}", admin.conf: "https://{{ endpoint }}" }

    - name: Restart the kubelet
      ansible.builtin.systemd_service: { name: kubelet, state: restarted }

- ansible.builtin.import_playbook: repoint-proxy.yml
