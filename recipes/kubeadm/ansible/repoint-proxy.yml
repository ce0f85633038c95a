- name: Point kube-proxy to it
  hosts: primary_node
  tasks:
    - name: Look for kube-proxy, which a site can do without
      ansible.builtin.command:
        argv: "{{ kubectl + ['get', 'configmap', 'kube-proxy', '--namespace=kube-system', '--ignore-not-found', '--output=name'] }}"
      register: proxy

    - when: proxy.stdout != ''
      block:
        - ansible.builtin.import_tasks: tasks/repoint.yml
          vars:
            map: { namespace: kube-system, name: kube-proxy, key: kubeconfig.conf, after: "server: https://" }

        # Not a rollout, which a dead node would hold up. Its rules stay in force meanwhile.
        - name: Restart kube-proxy
          ansible.builtin.command:
            argv: "{{ kubectl + ['delete', 'pods', '--namespace=kube-system', '--selector=k8s-app=kube-proxy', '--wait=false'] }}"
