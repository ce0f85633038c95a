# Stands in for a cloud. It hands out the hosts of test/recipe/hosts, and wipes one that is given back.
variable "cluster" { type = any }
variable "nodes" { type = any }
variable "hosts" { type = map(string) }
variable "load_balancers" { type = any }
variable "ssh_public_key" { type = string }
variable "credentials" { type = string }

# Which host a node or load balancer of each name gets.
variable "stock" { type = map(object({ address = string, host_key = string })) }

resource "terraform_data" "machine" {
  for_each = merge({ for name, node in var.nodes : name => node.params }, { for name, one in var.load_balancers : name => one.params })
  input    = merge(var.stock[each.key], { params = each.value, credentials = var.credentials })

  provisioner "remote-exec" {
    when = destroy
    # A cloud deletes a dead machine too.
    on_failure = continue
    connection {
      timeout     = "10s"
      host        = self.input.address
      host_key    = self.input.host_key
      user        = file("${self.input.credentials}/user")
      private_key = file("${self.input.credentials}/ssh-privatekey")
    }
    inline = [
      "set -e",
      "sudo systemctl disable --now haproxy",
      "sudo systemctl disable --now pratique-routes || true",
      "sudo rm -rf /etc/kubernetes/admin.conf /etc/pratique /etc/cni/net.d/10-pratique.conflist",
      "[ ! -e /usr/bin/kubeadm ] || sudo kubeadm reset --force --skip-phases=remove-etcd-member",
      "sudo rm -rf /var/lib/etcd /var/lib/pratique",
    ]
  }
}

output "nodes" {
  value = { for name, _ in var.nodes : name => terraform_data.machine[name].output }
}

output "load_balancers" {
  value = {
    for name, _ in var.load_balancers :
    name => { address = terraform_data.machine[name].output.address, machines = [terraform_data.machine[name].output] }
  }
}
