// The sandbox's Services and pods have addresses that may be in use on the machine's real network, and what is
// installed in it may name any host. So its control plane is given no way to either.

/**
 * Sends what the API server dials inside the cluster to a socket that nothing listens on: webhooks and APIServices that
 * point at a Service, and proxies, logs and exec for pods and nodes.
 */
export const NO_CLUSTER_EGRESS = {
  apiVersion: "apiserver.k8s.io/v1beta1",
  kind: "EgressSelectorConfiguration",
  egressSelections: [
    {
      name: "cluster",
      connection: { proxyProtocol: "HTTPConnect", transport: { uds: { udsName: "sandbox-has-no-cluster-network" } } },
    },
  ],
};

/** Nothing can listen on port 0. */
const NO_PROXY_THERE = "http://127.0.0.1:0";

/** Go takes a proxy for every host but loopback, so these variables stop webhooks with any other URL. */
export const LOOPBACK_ONLY = {
  ...{ HTTPS_PROXY: NO_PROXY_THERE, HTTP_PROXY: NO_PROXY_THERE, NO_PROXY: "" },
  ...{ https_proxy: NO_PROXY_THERE, http_proxy: NO_PROXY_THERE, no_proxy: "" },
};
