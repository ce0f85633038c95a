- name: Take the drained nodes out of the cluster
  hosts: primary_node
  tasks:
    - ansible.builtin.import_tasks: tasks/forget.yml
      vars: { forgotten: "{{ chosen_nodes }}" }
