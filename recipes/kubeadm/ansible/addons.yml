- name: Read the nodes' ranges
  hosts: primary_node
  any_errors_fatal: true
  tasks:
    - name: Wait for each node's range
      ansible.builtin.command:
        argv: "{{ kubectl + ['wait', '--for=jsonpath={.spec.podCIDR}', '--timeout=2m'] + staying_nodes }}"
      when: site_network == ''

    - ansible.builtin.import_tasks: tasks/list-nodes.yml

- name: Install the built-in pod network
  hosts: control:worker
  any_errors_fatal: true
  tasks:
    - ansible.builtin.include_tasks: tasks/routes.yml
      when: site_network == ''

# Their pods run until the drain, and should reach those on the new nodes.
- name: Tell the leaving nodes of the new ones
  hosts: leaving:!silent
  ignore_unreachable: true
  ignore_errors: true
  tasks:
    - name: See whether it answers
      ansible.builtin.stat: { path: "{{ joined_file }}" }
      register: marker

    - ansible.builtin.include_tasks: tasks/routes.yml
      when: site_network == '' and marker.stat.exists | default(false)

- name: Apply the site's manifests
  hosts: primary_node
  vars:
    network: "{{ [{'name': 'network', 'text': site_network}] if site_network != '' else [] }}"
  tasks:
    # An object may need a CRD that comes just before it.
    - name: Apply a manifest
      ansible.builtin.command: { argv: "{{ apply }}", stdin: "{{ item.text | replace('$POD_NETWORK', pod_network) }}" }
      loop: "{{ network + site_addons }}"
      loop_control: { label: "{{ item.name }}" }
      register: applied
      until: applied is succeeded
      retries: 3
      delay: 5

    - name: Wait for the Nodes to be Ready
      ansible.builtin.command:
        argv: "{{ kubectl + ['wait', '--for=condition=Ready', '--timeout=10m'] + staying_nodes }}"
