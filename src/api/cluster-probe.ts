export interface ProbeRequest {
  kubeconfig: string;
  /** Whether `--trust-kubeconfigs` holds for it. */
  mayBeTrusted: boolean;
  /** Stands for the last thing that was done to the cluster. An answer from before that is never given. */
  after: string;
}

export interface NodeHealth {
  name: string;
  /** The status of its condition `Ready`. */
  ready: "True" | "False" | "Unknown";
}

/** The latest health check of a cluster. No `why` quotes the server or a credential. */
export type ClusterProbe =
  | { is: "pending" }
  /** The kubeconfig is refused, or lacks a right, which says nothing of the cluster. */
  | { is: "unusable"; why: string }
  | { is: "failed"; why: string; certificateExpiresAt?: number }
  | { is: "answered"; nodes: NodeHealth[]; certificateExpiresAt?: number };
