- name: Ask kubeadm for its images
  ansible.builtin.command:
    argv:
      [kubeadm, config, images, list, "--kubernetes-version={{ version }}", "--image-repository={{ image_repository }}"]
  register: images

- name: Make containerd's folder
  ansible.builtin.file: { path: /etc/containerd, state: directory, mode: "0755" }

- name: Write containerd's settings
  ansible.builtin.copy:
    dest: /etc/containerd/config.toml
    mode: "0644"
    content: |
      version = 2
      [plugins."io.containerd.grpc.v1.cri"]
      sandbox_image = {{ images.stdout_lines | select('search', '/pause:') | first | to_json }}
      # Where Kubernetes' package has the plugins. Debian's containerd would look in /usr/lib/cni.
      [plugins."io.containerd.grpc.v1.cri".cni]
      bin_dir = "/opt/cni/bin"
      [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
      runtime_type = "io.containerd.runc.v2"
      options = { SystemdCgroup = true }

- name: Restart containerd
  ansible.builtin.systemd_service: { name: containerd, state: restarted }
