# On the primary: removes the etcd members of `forgotten`, a list of names and addresses, and then their Nodes.
- name: List etcd's members
  ansible.builtin.command: { argv: "{{ etcdctl + ['member', 'list'] }}" }
  register: members
  until: members is succeeded
  retries: 20
  delay: 3

# A member that never started has no name. etcd refuses for a few seconds after any change.
- name: Remove the etcd member
  ansible.builtin.command: { argv: "{{ etcdctl + ['member', 'remove', item[0]] }}" }
  loop: "{{ members.stdout_lines | map('split', ', ') }}"
  when: item[2] in forgotten | map(attribute='name') or item[3] | urlsplit('hostname') in forgotten | map(attribute='ip')
  register: removal
  until: removal is succeeded
  failed_when: removal.rc != 0 and 'member not found' not in removal.stderr
  retries: 10
  delay: 3

- name: Delete the Nodes
  ansible.builtin.command:
    argv: "{{ kubectl + ['delete', 'node', '--ignore-not-found'] + forgotten | map(attribute='name') | list }}"
  register: deletion
  until: deletion is succeeded
  retries: 10
  delay: 3

# The garbage collector would, a minute later. Until then no StatefulSet replaces its pod, and kubeadm tries the old etcd.
- name: Delete their pods
  ansible.builtin.command:
    argv: "{{ kubectl + ['delete', 'pods', '--all-namespaces', '--field-selector=spec.nodeName=' ~ item.name, '--force', '--wait=false'] }}"
  loop: "{{ forgotten }}"
  when: ('"' ~ item.name ~ '" deleted') in deletion.stdout
  failed_when: false
