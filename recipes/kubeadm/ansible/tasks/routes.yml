# Not the copy module: containerd does not notice a file that is moved into its folder.
- name: Write the pod network's files, and route to the other nodes' pods
  ansible.builtin.command:
    argv:
      - sh
      - -ec
      - |
        systemctl stop pratique-routes 2>/dev/null || true
        echo "$1" >/etc/pratique/routes
        printf '%s\n' "$2" >/etc/pratique/pod-routes
        echo "$3" >/etc/systemd/system/pratique-routes.service
        sh /etc/pratique/pod-routes
        systemctl enable --now --no-block pratique-routes
        before=$(cat /etc/cni/net.d/10-pratique.conflist 2>/dev/null || true)
        echo "$4" >/etc/cni/net.d/10-pratique.conflist
        case $before in '' | *"\"$5\""*) ;; *) sh -ec "$6" ;; esac
      - sh
      - "{{ lookup('template', 'routes.j2') | trim }}"
      - "{{ lookup('file', 'pod-routes') }}"
      - "{{ lookup('file', 'pratique-routes.service') }}"
      - "{{ cni | to_json }}"
      - "{{ cni.plugins[0].ipam.subnet }}"
      - "{{ lookup('file', 'readdress-pods') }}"
    expand_argument_vars: false
  vars:
    cni:
      cniVersion: 1.0.0
      name: pratique
      plugins:
        - type: bridge
          bridge: cni0
          isDefaultGateway: true
          hairpinMode: true
          ipam: { type: host-local, subnet: "{{ hostvars[primary].node_cidrs[node_name] }}" }
        - { type: portmap, capabilities: { portMappings: true } }
