- name: Reset the hosts
  hosts: chosen:!silent
  tasks:
    - ansible.builtin.import_tasks: tasks/leave-if-foreign.yml
    - ansible.builtin.import_tasks: tasks/reset.yml
