# The workers may read Plugins, their grants and CRDs. The gateway, which faces the network, may do nothing.
apiVersion: v1
kind: Namespace
metadata:
  name: tagwarden
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: gateway, namespace: tagwarden}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: workers, namespace: tagwarden}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: tagwarden-watch}
rules:
  - apiGroups: [openfief.io]
    resources: [plugins, plugingrants]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: tagwarden-watch}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tagwarden-watch}
subjects:
  - {kind: ServiceAccount, name: workers, namespace: tagwarden}
