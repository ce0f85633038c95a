- name: List the Nodes
  ansible.builtin.command: { argv: "{{ kubectl + ['get', 'nodes', '--output=json'] }}" }
  register: listed

- name: Note the Nodes
  ansible.builtin.set_fact:
    node_cidrs: "{{ dict(names | zip(nodes | map(attribute='spec.podCIDR', default=''))) }}"
  vars:
    nodes: "{{ (listed.stdout | from_json)['items'] }}"
    names: "{{ nodes | map(attribute='metadata.name') }}"
