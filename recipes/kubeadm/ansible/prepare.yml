# The first part of the stage kubernetes, on a cluster that runs.
- name: Write the cluster's configuration
  hosts: primary_node:unmarked
  any_errors_fatal: true
  tasks:
    - ansible.builtin.import_tasks: tasks/write-config.yml
      vars: { documents: "{{ init_documents }}" }

- name: Check the control nodes
  hosts: control:&member
  any_errors_fatal: true
  tasks:
    - ansible.builtin.import_tasks: tasks/certificate.yml

    - name: Give the Node its role again
      ansible.builtin.command: { argv: [kubeadm, init, phase, mark-control-plane, "--config={{ config_file }}"] }
      when: "'unmarked' in group_names"
