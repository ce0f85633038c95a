# Debian's etcd 3.5. Like the image that kubeadm pulls, it has no shell.
FROM debian:trixie-slim AS packages
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends etcd-server etcd-client \
 && install -D -t /image/usr/local/bin /usr/bin/etcd /usr/bin/etcdctl /usr/bin/etcdutl \
 && for file in $(ldd /image/usr/local/bin/* | grep -o '/[^ ]* (' | tr -d ' (' | sort -u); do install -D "$file" "/image$file"; done

FROM scratch
COPY --from=packages /image /
ENV PATH=/usr/local/bin
