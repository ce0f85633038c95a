# inspect.py [KUBECTL...]: prints what a machine is, as `Facts` of facts.ts. It changes nothing, and prints no key.
import base64
import glob
import json
import re
import subprocess
import sys

KUBERNETES = "/etc/kubernetes/"
# What `kubeadm certs renew all` renews.
CERTIFICATES = ["apiserver", "apiserver-kubelet-client", "apiserver-etcd-client", "front-proxy-client"]
CERTIFICATES += ["etcd/server", "etcd/peer", "etcd/healthcheck-client"]
KUBECONFIGS = ["admin", "super-admin", "controller-manager", "scheduler"]


def read(path):
    try:
        with open(path) as file:
            return file.read()
    except FileNotFoundError:
        return ""


def printed(*command):
    try:
        return subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL).stdout.strip()
    except FileNotFoundError:
        return ""


def first(pattern, text):
    return next(iter(re.findall(pattern, text)), "")


def certificate_in(text):
    return first(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----", text)


def embedded_in(kubeconfig):
    return base64.b64decode(first(r"client-certificate-data: (\S+)", kubeconfig)).decode()


def image_of(part):
    return first(r"\bimage: (\S+)", read(f"{KUBERNETES}manifests/{part}.yaml"))


kubectl = sys.argv[1:]
joined = bool(glob.glob("/etc/pratique/joined"))
texts = [read(f"{KUBERNETES}pki/{name}.crt") for name in CERTIFICATES]
texts += [embedded_in(read(f"{KUBERNETES}{name}.conf")) for name in KUBECONFIGS]
facts = {
    "claim": read("/etc/pratique/cluster").strip(),
    "kubeadm": printed("kubeadm", "version", "-o", "short"),
    "joined": joined,
    "begun": bool(glob.glob(f"{KUBERNETES}*.conf") + glob.glob(f"{KUBERNETES}manifests/*.yaml")),
    "serving": joined and bool(kubectl) and printed(*kubectl, "get", "--raw=/readyz", "--request-timeout=5s") == "ok",
    "images": list(filter(None, map(image_of, ["kube-apiserver", "kube-controller-manager", "kube-scheduler"]))),
    "etcdImage": image_of("etcd"),
    "upgrade": read("/etc/pratique/upgrade").split(),
    "certificates": list(filter(None, map(certificate_in, texts))),
    "kubeletCertificate": certificate_in(read("/var/lib/kubelet/pki/kubelet-client-current.pem")),
}
print(json.dumps(facts))
