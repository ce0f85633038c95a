- name: Start the cluster
  hosts: primary_node
  tasks:
    - ansible.builtin.import_tasks: tasks/reset.yml
    - ansible.builtin.import_tasks: tasks/write-config.yml
      vars: { documents: "{{ init_documents }}" }

    - name: Run kubeadm init
      ansible.builtin.command:
        argv: [kubeadm, init, "--config={{ config_file }}", --skip-token-print]

    - ansible.builtin.import_tasks: tasks/mark-joined.yml
