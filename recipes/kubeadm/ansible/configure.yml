- name: Claim the machines
  hosts: control:worker:balancer
  any_errors_fatal: true
  tasks:
    # Not wait_for_connection, which would wait out a wrong key and then hide the reason.
    - name: Wait for SSH
      ansible.builtin.wait_for: { host: "{{ ansible_host }}", port: 22, search_regex: SSH-, timeout: 300 }
      delegate_to: localhost
      vars: { ansible_become: false, ansible_python_interpreter: "{{ ansible_playbook_python }}" }

    - name: Claim the machine
      ansible.builtin.command:
        argv: [sh, -s, "{{ claim_file }}", "{{ cluster_id }}"]
        stdin: "{{ lookup('file', 'claim') }}"

- name: Prepare the nodes
  hosts: control:worker
  any_errors_fatal: true
  tasks:
    - name: Install the packages
      ansible.builtin.include_tasks: tasks/packages.yml
      when: package_repository != ''

    # Once the stage "kubernetes" has begun an upgrade, a mistyped version cannot be taken back.
    - when: is_upgrade
      block:
        - name: Read kubeadm's version
          ansible.builtin.command: kubeadm version -o short
          register: installed

        - name: Check kubeadm's version
          ansible.builtin.assert:
            that: installed.stdout == version
            fail_msg: it has kubeadm {{ installed.stdout }}, and the cluster needs {{ version }}; install that, or correct spec.version
            quiet: true

    - name: Write the settings
      ansible.builtin.copy: { dest: "{{ item.key }}", content: "{{ item.value }}", mode: "0644" }
      loop: "{{ kernel_files | dict2items }}"
      loop_control: { label: "{{ item.key }}" }

    - name: Set the kernel up, and start containerd
      ansible.builtin.shell: |
        set -e
        [ -e /proc/sys/net/bridge ] || modprobe br_netfilter
        mkdir -p /etc/cni/net.d
        sysctl --load /etc/sysctl.d/90-pratique.conf
        systemctl enable --now containerd
        systemctl enable kubelet

    # It removes routes that it did not make whenever it starts, and reads this file only then.
    - name: Have systemd-networkd leave the pod network's routes alone
      ansible.builtin.command:
        argv:
          - sh
          - -ec
          - |
            mkdir -p "${1%/*}"
            printf '[Network]\nManageForeignRoutes=no\n' >"$1"
            chmod a+rX "${1%/*}" "$1"
            ! systemctl is-active --quiet systemd-networkd || systemctl restart systemd-networkd
          - sh
          - "{{ networkd_file }}"
        creates: "{{ networkd_file }}"
        expand_argument_vars: false
      when: site_network == ''

    - name: Write the site's patches
      ansible.builtin.copy:
        { dest: "{{ patches.directory }}/{{ item.name }}", content: "{{ item.text }}", mode: "0600" }
      loop: "{{ site_patches }}"
      loop_control: { label: "{{ item.name }}" }

- name: Prepare the load balancers
  hosts: balancer
  any_errors_fatal: true
  tasks:
    - name: Install HAProxy
      ansible.builtin.apt: { name: haproxy, update_cache: true, cache_valid_time: 3600, lock_timeout: 300 }
      when: package_repository != ''

    - name: Configure HAProxy
      ansible.builtin.template:
        { src: haproxy.cfg.j2, dest: /etc/haproxy/haproxy.cfg, mode: "0644", validate: haproxy -c -f %s }

    # Also with no change, in case an earlier attempt ended here. A reload drops no connection.
    - name: Reload HAProxy
      ansible.builtin.systemd_service: { name: haproxy, enabled: true, state: reloaded }
