- vars:
    repository: "{{ package_repository | replace('$MINOR', version.split('.')[:2] | join('.')) | regex_replace('/$', '') }}"
    release: "{{ version[1:] }}-*"
  environment: { DEBIAN_FRONTEND: noninteractive }
  block:
    # Releases before Debian 12 and Ubuntu 22.04 have none.
    - name: Make the folder for keys
      ansible.builtin.file: { path: "{{ apt_files.key | dirname }}", state: directory, mode: "0755" }

    - name: Fetch the repository's key
      ansible.builtin.get_url:
        { url: "{{ repository }}/Release.key", dest: "{{ apt_files.key }}", mode: "0644", force: true }

    - name: Add the repository
      ansible.builtin.copy:
        {
          dest: "{{ apt_files.source }}",
          content: "deb [signed-by={{ apt_files.key }}] {{ repository }}/ /\n",
          mode: "0644",
        }

    - name: Read the repositories
      ansible.builtin.command: apt-get update

    - name: See whether the node has joined
      ansible.builtin.stat: { path: "{{ joined_file }}" }
      register: marker

    # On a node that has joined, the rest must wait for the control plane's upgrade.
    - name: Install kubeadm, and on a new node the rest
      ansible.builtin.command:
        argv: "{{ apt_install + ['kubeadm=' ~ release] + ([] if marker.stat.exists else rest) }}"
      vars:
        rest: [containerd, iptables, iproute2, conntrack, "kubelet={{ release }}", "kubectl={{ release }}"]

    - name: Hold their versions
      ansible.builtin.command: apt-mark hold kubeadm kubelet kubectl

    - ansible.builtin.import_tasks: containerd.yml
      when: not marker.stat.exists
