- name: Invite the new nodes
  hosts: primary_node
  any_errors_fatal: true
  vars:
    joining: "{{ groups.joining }}"
    gone: "{{ joining + groups.dead }}"
  tasks:
    # An earlier attempt may have got halfway with them, and etcd takes none while it has a dead member.
    - ansible.builtin.import_tasks: tasks/forget.yml
      vars:
        forgotten: >-
          {{ dict(gone | map('extract', hostvars, 'node_name') | zip(gone | map('extract', hostvars, 'node_ip')))
             | dict2items(key_name='name', value_name='ip') }}

    - name: Make a token
      ansible.builtin.command: kubeadm token create --ttl=1h --print-join-command
      register: invitation
      no_log: true

    - name: Share the certificate authorities
      ansible.builtin.command:
        argv: [kubeadm, init, phase, upload-certs, --upload-certs, "--config={{ config_file }}"]
      register: upload
      no_log: true
      when: joining | intersect(groups.control) | length > 0

# etcd takes one new member at a time.
- name: Join the control nodes
  hosts: control:&joining
  serial: 1
  any_errors_fatal: true
  tasks:
    - ansible.builtin.import_tasks: tasks/join.yml

- name: Join the workers
  hosts: worker:&joining
  any_errors_fatal: true
  tasks:
    - ansible.builtin.import_tasks: tasks/join.yml

- name: Finish
  hosts: primary_node
  tasks:
    - name: Withdraw the invitation
      ansible.builtin.command:
        argv: "{{ kubectl + ['delete', 'secret', '--namespace=kube-system', '--ignore-not-found', 'kubeadm-certs', 'bootstrap-token-' ~ token_id] }}"
      vars:
        token_id: "{{ invitation.stdout | regex_findall('--token (\\w+)') | first }}"
