- name: Clean the hosts up
  hosts: chosen:!silent
  tasks:
    - ansible.builtin.import_tasks: tasks/leave-if-foreign.yml

    - name: Stop the kubelet
      ansible.builtin.shell: "! systemctl cat kubelet >/dev/null 2>&1 || systemctl disable --now kubelet"

    - name: Remove the packages
      ansible.builtin.command:
        argv: [apt-get, purge, --yes, --allow-change-held-packages, kubeadm, kubelet, kubectl]
        removes: "{{ apt_files.source }}"
      environment: { DEBIAN_FRONTEND: noninteractive }

    - name: Remove the settings and the snapshots, and last the claim
      ansible.builtin.command:
        argv: "{{ ['rm', '-rf'] + kernel_files | list + apt_files.values() | list + [networkd_file, '/var/lib/pratique', folder] }}"
